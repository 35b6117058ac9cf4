"""The one measure of error that this section reports, whatever the task."""

from auditor.analyses import needs
from auditor.stats.metric import POSITIVE, ROWS, UNIT, Metric, Total
from auditor.study.once import once
from auditor.study.study import Study


@once
def error_metric(study: Study) -> Metric:
    """The share of wrong decisions where there are decisions, and else the mean of the task's loss."""
    needs.cases(study, "actual")
    cases, task = study.test.example.cases, study.task
    if task.classes and cases.has("predicted"):
        wrong = Total(lambda cases: cases.actual != cases.predicted)
        return Metric("error", "error rate", "", lambda s: s[wrong] / s[ROWS], bounds=UNIT, is_share=True)
    labels = {"binary": "error in rank", "ranking": "shortfall in NDCG"}
    label = "scaled error" if cases.has("scale") else labels.get(task.name, "absolute error")
    loss = Total(task.loss)
    return Metric("error", f"mean {label}", "", lambda s: s[loss] / s[ROWS], bounds=POSITIVE)
