"""The confusion matrix and, for several classes, each one's own measures."""

import numpy as np

from auditor.analyses import needs
from auditor.analyses.measures import measures
from auditor.analyses.registry import Evidence, analysis
from auditor.record.sections.performance import Confusion
from auditor.stats.metrics import binary, multiclass
from auditor.study.rows import Rows
from auditor.study.study import Study

PAIRED = (binary.recall, binary.precision)
MANY_CLASSES = 200  # past this, only the paired metrics are kept for each class


@analysis("Confusion matrix")
def confusion(study: Study) -> Evidence[Confusion]:
    needs.task(study, "binary", "multiclass")
    needs.cases(study, "actual", "predicted")
    size = len(study.task.classes)

    def count(rows: Rows) -> np.ndarray:
        return np.bincount((rows.cases.actual * size + rows.cases.predicted).astype(np.intp), minlength=size**2)

    return Evidence(Confusion(counts=study.test.fold(count).reshape(size, size).tolist()))


@analysis("Measures for each class")
def by_class(study: Study) -> Evidence[None]:
    """Each class against the rest, filed under the group {target: class}."""
    needs.task(study, "multiclass")
    classes, cases = study.task.classes, study.test.example.cases
    kept = study.task.class_metrics if len(classes) <= MANY_CLASSES else PAIRED
    metrics = [
        [own for metric in kept if not (own := multiclass.of_class(metric, index)).lacks(cases)]
        for index in range(len(classes))
    ]
    sums = study.test.tally(metric for own in metrics for metric in own)
    rows = []
    for index, name in enumerate(classes):
        paired = [multiclass.of_class(metric, index) for metric in PAIRED]
        rows += measures(sums, metrics[index], paired=paired, group={study.card.columns.target: name})
    return Evidence(None, rows)
