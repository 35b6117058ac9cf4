"""The reliability diagrams and calibration metrics of predicted probabilities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from auditor.analysis import needs
from auditor.analysis.measures import interval, measures
from auditor.analysis.overall import metrics_of_class, overall_sums
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.scored_sets import labelled_monitoring
from auditor.analysis.views import as_given, of_class
from auditor.record.rows import MODEL
from auditor.sections.calibration.diagram import BANDS, MAX_CLASSES, band_sums, diagram_fields, smoothed_curve
from auditor.sections.calibration.equivalence import effective_sample_size, interval_with_dof
from auditor.sections.calibration.results import TOP_LABEL, BrierParts, ProbabilityDiagram, Reliability
from auditor.stats.calibration import brier_parts
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metric import ROWS, UNIT, Metric, Total
from auditor.stats.metrics import binary
from auditor.study.dataset import Dataset
from auditor.study.memoize import memoize
from auditor.study.rows import Rows, View
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

METRICS = (binary.calibration_intercept, binary.calibration_slope, binary.observed_expected, binary.ece, binary.brier)
VARIANCE = Total(lambda c: c.weights * c.probability * (1 - c.probability))  # of the events, under calibration


class DiagramSubject(NamedTuple):
    """A probability that gets a diagram: the model's, one class's, or that of the likeliest class."""

    label: str
    view: View
    measure: Callable[[Metric], Estimates]  # over the whole set


@analysis("calibration.reliability", "Calibration of probabilities")
def reliability(study: Study) -> Evidence[Reliability]:
    needs.trait(study, study.traits.has_classes)
    needs.cases(study, "actual", "probability")
    is_binary, overall = study.traits.has_positive_class, overall_sums(study)
    subjects = [DiagramSubject(MODEL, as_given, overall.measure)] if is_binary else _multiclass_subjects(study)
    rows, monitored = measures(overall, METRICS, paired=METRICS) if is_binary else [], []
    if monitoring := labelled_monitoring(study, "probability"):
        for subject in subjects:
            sums = monitoring.tally(METRICS, view=subject.view)
            monitored.append(_diagram(monitoring, subject._replace(measure=sums.measure)))
            rows += measures(sums, METRICS, paired=METRICS, dataset="monitoring") if is_binary else []
    found = Reliability(
        diagrams=[_diagram(study.test, subject) for subject in subjects],
        classes_left_out=max(len(study.task.classes) - MAX_CLASSES, 0),
        monitoring=monitored,
    )
    curves = [curve for subject in subjects for curve in smoothed_curve(study.test, subject.view, subject.label, UNIT)]
    return Evidence(found, rows, curves)


def _multiclass_subjects(study: Study) -> list[DiagramSubject]:
    """Return the top-label subject, then one against the rest for each of the most frequent classes."""
    classes, overall = study.task.classes, overall_sums(study)
    counts = np.bincount(study.test.sample(SEARCH_ROWS).cases.actual.astype(np.intp), minlength=len(classes))

    def one_class(index: int) -> DiagramSubject:
        class_metrics = metrics_of_class(study, index)
        return DiagramSubject(classes[index], of_class(index), lambda metric: overall.measure(class_metrics[metric]))

    top_label = DiagramSubject(TOP_LABEL, _top_label, study.test.tally(METRICS, view=_top_label).measure)
    return [top_label, *map(one_class, sorted(np.argsort(-counts, kind="stable")[:MAX_CLASSES].tolist()))]


@memoize
def _top_label(rows: Rows) -> Cases:
    """Return binary cases: the highest probability, and whether its class was the true one."""
    cases = rows.cases
    confidence = cases.probability.max(axis=1)
    is_correct = 1.0 * (cases.probability.argmax(axis=1) == cases.actual)
    return cases.replace(actual=is_correct, probability=confidence, score=confidence)


def _diagram(dataset: Dataset, subject: DiagramSubject) -> ProbabilityDiagram:
    label, view, measure = subject
    bands = band_sums(dataset, view, BANDS, binary.prevalence, VARIANCE, split_top=True)
    # The ECE does not subdivide its top band.
    variances = np.bincount(np.arange(len(bands.rows)).clip(max=BANDS - 1), bands[VARIANCE][0])
    (distribution,) = dataset.cases_fold(view=view).distributions([binary.by_output])
    miscalibration, discrimination, uncertainty = brier_parts(distribution)
    return ProbabilityDiagram(
        label=label,
        **diagram_fields(dataset, view, bands, binary.prevalence),
        effective_n=effective_sample_size(dataset, bands, bands.measure(binary.prevalence)).tolist(),
        intercept=interval_with_dof(measure(binary.calibration_intercept)),
        slope=interval_with_dof(measure(binary.calibration_slope)),
        observed_expected=interval(measure(binary.observed_expected)),
        ece=interval(measure(binary.ece)),
        ece_by_chance=np.sqrt(2 / np.pi * variances).sum() / bands[ROWS][0].sum(),
        brier=interval(measure(binary.brier)),
        brier_parts=BrierParts(miscalibration=miscalibration, discrimination=discrimination, uncertainty=uncertainty),
    )
