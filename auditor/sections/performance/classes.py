"""The confusion matrix and, for several classes, each one's own measures."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.measures import measures
from auditor.analysis.overall import metrics_of_class, overall_sums
from auditor.analysis.registry import Evidence, analysis
from auditor.sections.performance.results import Confusion
from auditor.stats.binning import crosstab
from auditor.stats.metrics import binary
from auditor.study.rows import Rows
from auditor.study.study import Study

PAIRED = (binary.recall, binary.precision)
MANY_CLASSES = 200  # past this, only the paired metrics are kept for each class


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
    """Each class against the rest, filed under the group {target: class}."""
    needs.trait(study, study.traits.has_output_per_class)
    classes, rows = study.task.classes, []
    for index, name in enumerate(classes):
        own = metrics_of_class(study, index)
        paired = [own[metric] for metric in PAIRED if metric in own]
        kept = own.values() if len(classes) <= MANY_CLASSES else paired
        rows += measures(overall_sums(study), kept, paired=paired, group={study.card.columns.target: name})
    return Evidence(None, rows)
