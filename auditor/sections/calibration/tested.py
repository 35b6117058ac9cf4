"""Stores an estimate so that a check can test it against whatever limit is in force."""

import numpy as np

from auditor.analysis.measures import interval
from auditor.sections.calibration.results import Tested
from auditor.stats.estimates import Estimates
from auditor.stats.sums import Sums
from auditor.study.dataset import Dataset


def tested(estimates: Estimates, group: int = 0) -> Tested:
    return Tested(**dict(interval(estimates, group)), freedom=estimates.dof[group])


def p_outside(estimate: Tested, low: float, high: float, confidence: float) -> float:
    """The p-value of a true value between `low` and `high`; NaN where there is no interval."""
    value, below, above, dof = np.array([[estimate.value, estimate.low, estimate.high, estimate.freedom]], float).T
    return float(Estimates(value[None], below, above, dof, confidence).p_value(value.clip(low, high))[0])


def effective_cases(dataset: Dataset, sums: Sums, observed: Estimates) -> np.ndarray:
    """The Jeffreys test counts independent cases. Weights and repeated entities are worth fewer."""
    variance, repeats = observed.value * (1 - observed.value), dataset.resampler.rows_per_unit
    if repeats == 1 and not dataset.example.cases.has("weight"):
        return sums.rows
    return np.where(variance > 0, np.minimum(variance / observed.draws[1:].var(axis=0), sums.rows), sums.rows / repeats)
