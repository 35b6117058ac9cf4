"""Compares two results on one metric, and weighs the evidence for a difference."""

import numpy as np

from auditor import wording
from auditor.analysis.measures import interval
from auditor.record.base import Contrast
from auditor.record.record import Record
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import Metric
from auditor.stats.significance import ALPHA
from auditor.study.study import Study


def comparison_metric(study: Study) -> Metric | None:
    """Return the metric for comparing models and sets: ROC AUC, which needs no threshold, or else the headline."""
    return next((metric for metric in study.metrics if metric.name == "roc_auc"), study.headline)


def distance_from_perfect(metric: Metric, value: float | None) -> float:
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


def is_significant(p_value: float | None) -> bool:
    return p_value is not None and p_value < ALPHA


def describe_size_needed(record: Record, rows: float) -> str:
    """Describe a sample size: in cases or, where whole queries or series are resampled, as a multiple of those."""
    if not record.traits.has_exchangeable_rows:
        return f"{wording.about(max(rows / record.study.sets['test'].rows, 2))} times as many {record.study.unit}"
    return f"{wording.about(rows)} {record.terms.cases}"
