"""Which metrics each fairness criterion compares, and how large a gap in one is.

All sizes are on one scale, that of a gap in ROC AUC, so that one limit serves every metric.
"""

import numpy as np

from auditor.card.fairness import CRITERIA, Criterion
from auditor.stats.metric import POSITIVE, Metric
from auditor.study.once import once
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

GAP_LIMIT = 0.05
RATE_SCALE = 2  # so that rates may differ by 0.10
RELATIVE_SCALE = 5  # and errors by 25%, which is also the four-fifths rule for selection rates
RATES = ("recall", "fpr", "precision", "selection_rate")
SELECTION = ("selection_rate", "exposure")


def criteria_of(study: Study) -> dict[Criterion, list[Metric]]:
    """Those that the test set has the input for."""
    cases, named = study.test.example.cases, CRITERIA[study.task.name]
    found = {criterion: study.task.measurable(cases, names) for criterion, names in named.items()}
    return {criterion: metrics for criterion, metrics in found.items() if len(metrics) == len(named[criterion])}


def gap_limit(study: Study) -> float:
    return study.card.limits.get("subgroup-gap", GAP_LIMIT)


@np.errstate(all="ignore")
def size_of(study: Study, metric: Metric, gap: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Of a gap from the value `other`, whatever its sign. At most 1."""
    relative = np.abs(gap) / np.maximum(np.minimum(other, other + gap), 0) / RELATIVE_SCALE
    if metric.name in SELECTION:
        size = np.fmax(np.abs(gap) / RATE_SCALE, relative)
    elif metric.name in RATES:
        size = np.abs(gap) / RATE_SCALE
    elif metric.bounds == POSITIVE:
        size = relative
    elif metric.in_outcome_units:
        size = np.abs(gap) / _spread(study) / RELATIVE_SCALE
    else:
        size = np.abs(gap)
    return np.minimum(size, 1)


@once
def _spread(study: Study) -> float:
    return float(study.task.signal(study.test.sample(SEARCH_ROWS).cases).std())
