"""The worst and the best result that the blank outcomes allow."""

import numpy as np

from auditor.analysis.overall import overall_sums
from auditor.analysis.resampling import measured
from auditor.sections.validation.results import Bound
from auditor.stats.bounds import auc_range
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.study.rows import Rows
from auditor.study.study import Study

# But for the AUC, one way of filling in the blanks is the best, or the worst, for all of these at once.
BOUNDED = {
    "binary": ("roc_auc", "accuracy", "recall", "precision"),
    "multiclass": ("accuracy",),
    "regression": ("mae", "rmse"),
}
USUAL_RANGE = (0.01, 0.99)  # of the outcomes seen; a number has no worst case without one


def bounds_of(study: Study, rows: Rows) -> list[Bound]:
    """`rows` are a sample of those with and without an outcome."""
    cases, blank, bounds = rows.cases, np.isnan(rows.cases.actual), []
    metrics = study.task.measurable(cases, BOUNDED[study.task.name])
    seen = overall_sums(study)

    def filled(fill: np.ndarray, metric: Metric) -> float:
        return measured(cases.replace(actual=np.where(blank, fill, cases.actual)), rows.resampler, metric).value[0]

    for metric in metrics:
        if metric.name == "roc_auc":
            worst, best = auc_range(cases.score, cases.actual, cases.weights)
        else:
            worst, best = filled(_most_wrong(study, cases), metric), filled(cases.predicted, metric)
        bounds.append(Bound(metric=metric.name, seen=seen.measure(metric).value[0], worst=worst, best=best))
    return bounds


def _most_wrong(study: Study, cases: Cases) -> np.ndarray:
    """For each case, the outcome that would suit its prediction least."""
    if study.task.classes:
        return (cases.predicted + 1) % len(study.task.classes)
    low, high = map(float, np.nanquantile(cases.actual, USUAL_RANGE))
    return np.where(cases.predicted > (low + high) / 2, low, high)
