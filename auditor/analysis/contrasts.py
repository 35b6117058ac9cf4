"""Two results on one metric: which is better, by how much, and how surely."""

import numpy as np

from auditor.analysis.measures import interval
from auditor.record.contrast import Contrast
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import Metric
from auditor.study.study import Study


def yardstick(study: Study) -> Metric | None:
    """The metric on which models and sets are compared: one that no choice of threshold affects, if there is one."""
    return next((metric for metric in study.metrics if metric.name == "roc_auc"), study.headline)


def shortfall(metric: Metric, value: float | None) -> float:
    """How far a result is from a perfect one."""
    return np.nan if value is None else 1 - value if metric.better == "higher" else value


def contrast(metric: Metric, first: Estimates, second: Estimates) -> Contrast:
    gap = difference(first, second)
    if metric.better == "higher":
        gain = gap.value[0]
    else:
        gain = -gap.value[0] / max(first.value[0], second.value[0], np.finfo(float).tiny)
    return Contrast(first=interval(first), second=interval(second), gain=gain, p_value=gap.p_value()[0])
