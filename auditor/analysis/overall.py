"""The sums of every metric over the whole test set."""

from auditor.stats.metric import Metric
from auditor.stats.metrics.multiclass import of_class
from auditor.stats.sums import Sums
from auditor.study.memoize import memoize
from auditor.study.study import Study


@memoize
def overall_sums(study: Study) -> Sums:
    """Return the test set's sums for `study.metrics` and for the one-against-rest metrics of each class."""
    of_classes = (own for index in range(len(study.task.classes)) for own in metrics_of_class(study, index).values())
    return study.test.tally([*study.metrics, *of_classes])


def metrics_of_class(study: Study, index: int) -> dict[Metric, Metric]:
    """Map each binary metric that can be measured to its one-against-rest form for a class."""
    cases = study.test.example.cases
    return {each: own for each in study.task.class_metrics if not (own := of_class(each, index)).lacks(cases)}
