"""The one measure of error that this section reports, whatever the task."""

from dataclasses import replace

from auditor.analysis import needs
from auditor.stats.metric import POSITIVE, Metric, Total, mean_of, share_of
from auditor.study.memoize import memoize
from auditor.study.study import Study


@memoize
def error_metric(study: Study) -> Metric:
    """The share of wrong decisions where there are decisions, and else the mean of the task's loss."""
    needs.cases(study, "actual")
    cases, task = study.test.example.cases, study.task
    if task.classes and cases.has("predicted"):
        return share_of(Total(lambda cases: cases.actual != cases.predicted), "error rate")
    if task.traits.has_lists:  # a long list must not count for more than a short one
        headline = needs.headline(study)
        return replace(headline, label="shortfall in NDCG", formula=lambda s: 1 - headline(s))
    label = "error in rank" if task.classes else "scaled error" if cases.has("scale") else "absolute error"
    return mean_of(Total(task.loss), f"mean {label}", bounds=POSITIVE)


def signed_error(study: Study) -> Total:
    """Of a number. A forecast's is scaled like its loss, or else the largest series would decide every pattern."""
    return Total(study.task.signed_loss)
