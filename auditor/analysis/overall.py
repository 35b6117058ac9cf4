"""Every metric's sums over the whole test set, which are tallied once for all sections."""

from auditor.stats.metric import Metric
from auditor.stats.metrics.multiclass import of_class
from auditor.stats.sums import Sums
from auditor.study.memoize import memoize
from auditor.study.study import Study


@memoize
def overall_sums(study: Study) -> Sums:
    """For `study.metrics`, and for each class's own metrics, whose terms the means over the classes need anyway."""
    of_classes = (own for index in range(len(study.task.classes)) for own in metrics_of_class(study, index).values())
    return study.test.tally([*study.metrics, *of_classes])


def metrics_of_class(study: Study, index: int) -> dict[Metric, Metric]:
    """For each binary metric that can be measured, that of one of several classes against the rest."""
    cases = study.test.example.cases
    return {each: own for each in study.task.class_metrics if not (own := of_class(each, index)).lacks(cases)}
