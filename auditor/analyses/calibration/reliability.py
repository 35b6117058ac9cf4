"""Whether things happen as often as the probabilities say."""

import numpy as np

from auditor.analyses import needs
from auditor.analyses.calibration.diagram import BANDS, diagram, in_bands, smooth_line
from auditor.analyses.calibration.tested import effective_cases, tested
from auditor.analyses.measures import interval, measures
from auditor.analyses.registry import Evidence, analysis
from auditor.analyses.views import as_given, of_class
from auditor.record.rows import MODEL
from auditor.record.sections.calibration import TOP_LABEL, BrierParts, ProbabilityDiagram, Reliability
from auditor.stats.calibration import brier_parts
from auditor.stats.cases import Cases
from auditor.stats.metric import ROWS, UNIT, Total
from auditor.stats.metrics import binary
from auditor.stats.sums import Sums
from auditor.study.rows import Rows, View
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

MOST_CLASSES = 15
METRICS = (binary.calibration_intercept, binary.calibration_slope, binary.observed_expected, binary.ece, binary.brier)
VARIANCE = Total(lambda c: c.weights * c.probability * (1 - c.probability))  # of the events, were the model right


@analysis("Calibration of probabilities")
def reliability(study: Study) -> Evidence[Reliability]:
    needs.task(study, "binary", "multiclass")
    needs.cases(study, "actual", "probability")
    is_binary = study.task.name == "binary"
    views = [(MODEL, as_given)] if is_binary else [(TOP_LABEL, _top_label), *_commonest_classes(study)]
    overall = [study.test.tally(METRICS, view=view) for _, view in views]
    return Evidence(
        Reliability(
            diagrams=[_diagram(study, *each, sums) for each, sums in zip(views, overall, strict=True)],
            classes_left_out=max(len(study.task.classes) - MOST_CLASSES, 0),
        ),
        measures(overall[0], METRICS, paired=METRICS) if is_binary else (),
        [curve for label, view in views for curve in smooth_line(study, view, label, UNIT)],
    )


def _top_label(rows: Rows) -> Cases:
    cases = rows.cases
    confidence = cases.probability.max(axis=1)
    is_right = 1.0 * (cases.probability.argmax(axis=1) == cases.actual)
    return cases.replace(actual=is_right, probability=confidence, score=confidence)


def _commonest_classes(study: Study) -> list[tuple[str, View]]:

    classes = study.task.classes
    counts = np.bincount(study.test.sample(SEARCH_ROWS).cases.actual.astype(np.intp), minlength=len(classes))
    return [(classes[index], of_class(index)) for index in sorted(np.argsort(-counts, kind="stable")[:MOST_CLASSES])]


def _diagram(study: Study, label: str, view: View, overall: Sums) -> ProbabilityDiagram:
    bands = in_bands(study, view, BANDS, binary.prevalence, VARIANCE, finer_top=True)
    of_ece = np.bincount(np.arange(len(bands.rows)).clip(max=BANDS - 1), bands[VARIANCE][0])  # its top band is whole
    (distribution,) = study.test.cases_fold(view=view).distributions([binary.ECE.over])
    miscalibration, discrimination, uncertainty = brier_parts(distribution)
    return ProbabilityDiagram(
        label=label,
        **diagram(study, view, bands, binary.prevalence),
        effective_n=effective_cases(study, bands, bands.measure(binary.prevalence)).tolist(),
        intercept=tested(overall.measure(binary.calibration_intercept)),
        slope=tested(overall.measure(binary.calibration_slope)),
        observed_expected=interval(overall.measure(binary.observed_expected)),
        ece=interval(overall.measure(binary.ece)),
        ece_by_chance=np.sqrt(2 / np.pi * of_ece).sum() / bands[ROWS][0].sum(),
        brier=interval(overall.measure(binary.brier)),
        brier_parts=BrierParts(miscalibration=miscalibration, discrimination=discrimination, uncertainty=uncertainty),
    )
