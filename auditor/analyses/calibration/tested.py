"""Stores an estimate so that a check can test it against whatever limit is in force."""

import numpy as np

from auditor.analyses.measures import interval
from auditor.analyses.resampling import are_independent
from auditor.record.sections.calibration import Tested
from auditor.stats.estimates import Estimates
from auditor.stats.sums import Sums
from auditor.study.study import Study


def tested(estimates: Estimates, group: int = 0) -> Tested:
    return Tested(**dict(interval(estimates, group)), freedom=estimates.freedom[group])


def p_outside(estimate: Tested, low: float, high: float, confidence: float) -> float:
    """The p-value of a true value between `low` and `high`; NaN where there is no interval."""
    value, below, above, freedom = np.array([[estimate.value, estimate.low, estimate.high, estimate.freedom]], float).T
    return float(Estimates(value[None], below, above, freedom, confidence).p_value(value.clip(low, high))[0])


def effective_cases(study: Study, sums: Sums, observed: Estimates) -> np.ndarray:
    """The Jeffreys test counts independent cases. Weights and repeated entities are worth fewer."""
    if are_independent(study):
        return sums.rows
    variance, repeats = observed.value * (1 - observed.value), study.test.resampler.rows_per_unit
    return np.where(variance > 0, np.minimum(variance / observed.draws[1:].var(axis=0), sums.rows), sums.rows / repeats)
