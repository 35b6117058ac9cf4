"""Every metric on the whole test set, the confusion matrix, and one-vs-rest metrics for each class."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.measures import measures
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.scored_sets import metrics_of_class, overall_sums
from auditor.sections.performance.results import Confusion, Overall, Unmeasured
from auditor.stats.binning import crosstab
from auditor.stats.metrics import binary
from auditor.study.rows import Rows
from auditor.study.study import Study

PAIRED = (binary.recall, binary.precision)  # their replicates are stored for each class, for paired tests in a diff
MANY_CLASSES = 200  # past this, only the paired metrics are kept for each class


@analysis("performance.overall", "Overall measures")
def overall(study: Study) -> Evidence[Overall]:
    cases, metrics = study.test.example.cases, study.metrics
    lacking = {metric.name: lacks[0] for metric in study.task.metrics if (lacks := metric.lacks(cases))}
    unmeasured = [Unmeasured(metric=name, reason=needs.remedy(part)) for name, part in lacking.items()]
    is_binned = study.test.partitions > 1 and study.traits.has_positive_class and cases.has("actual", "score")
    bound = study.test.map_reduce().auc_error_bound() if is_binned else None
    return Evidence(
        Overall(unmeasured=unmeasured, auc_error_bound=bound), measures(overall_sums(study), metrics, paired=metrics)
    )


@analysis("performance.confusion", "Confusion matrix")
def confusion(study: Study) -> Evidence[Confusion]:
    needs.trait(study, study.traits.has_classes)
    needs.cases(study, "actual", "predicted")
    size = len(study.task.classes)

    def count(rows: Rows) -> np.ndarray:
        return crosstab((rows.cases.actual, rows.cases.predicted), (size, size))

    return Evidence(Confusion(counts=study.test.fold(count).tolist()))


@analysis("performance.by_class", "Measures for each class")
def by_class(study: Study) -> Evidence[None]:
    """Measure each class one-vs-rest, and store the results under the group {target: class}."""
    needs.trait(study, study.traits.has_output_per_class)
    classes, rows = study.task.classes, []
    for index, name in enumerate(classes):
        own = metrics_of_class(study, index)
        paired = [own[metric] for metric in PAIRED if metric in own]
        kept = own.values() if len(classes) <= MANY_CLASSES else paired
        rows += measures(overall_sums(study), kept, paired=paired, group={study.card.columns.target: name})
    return Evidence(None, rows)
