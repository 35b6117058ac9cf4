"""Compares two results on one metric, and weighs the evidence for a difference."""

import numpy as np

from auditor.analysis.measures import interval
from auditor.record.contrast import Contrast
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import Metric
from auditor.study.study import Study


def yardstick(study: Study) -> Metric | None:
    """Return the metric for comparing models and sets: ROC AUC, which needs no threshold, or else the headline."""
    return next((metric for metric in study.metrics if metric.name == "roc_auc"), study.headline)


def shortfall(metric: Metric, value: float | None) -> float:
    """Return the distance of a result from a perfect one; NaN if it is unknown."""
    return np.nan if value is None else 1 - value if metric.sign > 0 else value


def contrast(metric: Metric, first: Estimates, second: Estimates) -> Contrast:
    """Return the gain of `first` over `second` with its p-value. For an error metric the gain is relative."""
    gap = difference(first, second)
    if metric.sign > 0:
        gain = gap.value[0]
    else:
        gain = -gap.value[0] / max(first.value[0], second.value[0], np.finfo(float).tiny)
    return Contrast(first=interval(first), second=interval(second), gain=gain, p_value=gap.p_value()[0])
