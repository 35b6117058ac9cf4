"""Stores an estimate so that a check can test it against whatever limit is in force."""

import numpy as np

from auditor.analyses.measures import interval
from auditor.record.sections.calibration import Tested
from auditor.stats.estimates import Estimates


def tested(estimates: Estimates, group: int = 0) -> Tested:
    return Tested(**interval(estimates, group).model_dump(), freedom=estimates.freedom[group])


def p_outside(estimate: Tested, low: float, high: float, confidence: float) -> float:
    """The p-value of a true value between `low` and `high`; NaN where there is no interval."""
    value, below, above, freedom = np.array([[estimate.value, estimate.low, estimate.high, estimate.freedom]], float).T
    return float(Estimates(value[None], below, above, freedom, confidence).p_value(value.clip(low, high))[0])
