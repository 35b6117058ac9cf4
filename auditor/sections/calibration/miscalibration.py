"""The calibration of predicted probabilities: reliability diagrams, their metrics, and the check on them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import interval, measures
from auditor.analysis.registry import Evidence, Inconclusive, analysis, check
from auditor.analysis.scored_sets import labelled_monitoring, metrics_of_class, overall_sums
from auditor.analysis.views import as_given, of_class, top_label
from auditor.record.record import Record
from auditor.record.rows import MODEL, Basis, Finding, Severity
from auditor.record.tags import Tag
from auditor.sections.calibration import thresholds
from auditor.sections.calibration.diagram import BANDS, MAX_CLASSES, band_sums, reliability_diagram, smoothed_curve
from auditor.sections.calibration.equivalence import (
    Deviation,
    effective_sample_size,
    interval_with_dof,
    judge_each_set,
    p_value_within,
    rows_needed,
)
from auditor.sections.calibration.results import TOP_LABEL, BrierParts, IntervalWithDof, ProbabilityDiagram, Reliability
from auditor.sections.calibration.sentences import share_texts, widest_gap_sentence
from auditor.stats.calibration import brier_decomposition, jeffreys
from auditor.stats.estimates import Estimates
from auditor.stats.metric import ROWS, UNIT, Metric, Total
from auditor.stats.metrics import binary
from auditor.stats.significance import ALPHA, holm
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.rows import View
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

    likeliest = DiagramSubject(TOP_LABEL, top_label, study.test.tally(METRICS, view=top_label).measure)
    return [likeliest, *map(one_class, sorted(np.argsort(-counts, kind="stable")[:MAX_CLASSES].tolist()))]


def _diagram(dataset: Dataset, subject: DiagramSubject) -> ProbabilityDiagram:
    label, view, measure = subject
    bands = band_sums(dataset, view, BANDS, binary.prevalence, VARIANCE, split_top=True)
    # The ECE does not subdivide its top band.
    variances = np.bincount(np.arange(len(bands.rows)).clip(max=BANDS - 1), bands[VARIANCE][0])
    (distribution,) = dataset.map_reduce(view=view).distributions([binary.by_output])
    miscalibration, discrimination, uncertainty = brier_decomposition(distribution)
    return ProbabilityDiagram(
        **dict(reliability_diagram(dataset, view, label, bands, binary.prevalence)),
        effective_n=effective_sample_size(dataset, bands, bands.measure(binary.prevalence).draws).tolist(),
        intercept=interval_with_dof(measure(binary.calibration_intercept)),
        slope=interval_with_dof(measure(binary.calibration_slope)),
        observed_expected=interval(measure(binary.observed_expected)),
        ece=interval(measure(binary.ece)),
        ece_by_chance=np.sqrt(2 / np.pi * variances).sum() / bands[ROWS][0].sum(),
        brier=interval(measure(binary.brier)),
        brier_parts=BrierParts(miscalibration=miscalibration, discrimination=discrimination, uncertainty=uncertainty),
    )


class CalibrationTest(NamedTuple):
    """The test of one aspect of one reliability diagram."""

    diagram: ProbabilityDiagram
    kind: str  # intercept, slope or band
    is_large: bool
    p_value: float  # against a tolerable error; uncorrected


@check(
    "miscalibration",
    "Can the probabilities be taken at face value?",
    reads=reliability,
    limit=thresholds.MISCALIBRATION_LIMIT,
    related=[Tag.LATER_RESULTS],
    tags=[Tag.CALIBRATION, Tag.PROBABILITIES],
)
def miscalibration(found: Reliability, record: Record, limit: float) -> list[Finding]:
    """Compares the probabilities with how often the outcome happened: overall, in their spread, and in bands.

    At the default limit of 0.25, the finding is medium when the odds are off by a factor of 1.25 overall, the
    calibration slope is outside 0.8 to 1.25, or one band's odds are off by a factor of 1.56. Every fitted model is a
    little off, so the evidence must also rule out an error of half that size, and the gaps must add up to 5% of the
    rarer outcome. A pass must rule out a factor of 1.4, overall and in the slope. With several classes, each class and
    the likeliest class are tested, and the finding is low if the model is merely right more often than it claims, by
    under 5 points. A monitoring set with outcomes is judged in the same way.
    """
    return judge_each_set(partial(_judge_set, record, limit), found.diagrams, found.monitoring or None)


def _judge_set(record: Record, limit: float, diagrams: list[ProbabilityDiagram], role: str) -> Finding | None:
    """Return the finding for one set, if any.

    The intercepts are a family of their own in Holm's correction, so the many tests of slopes and bands cannot dilute
    their evidence.
    """
    confidence = record.provenance.confidence
    material = [each for each in diagrams if _has_material_gap(each, limit)]

    def test(diagram: ProbabilityDiagram, kind: str, deviation: Deviation) -> CalibrationTest:
        return CalibrationTest(diagram, kind, deviation.is_large, deviation.p_value(confidence))

    intercept_tests = [test(each, "intercept", _intercept(each, limit)) for each in diagrams]
    others = [test(each, "slope", _slope(each, limit)) for each in diagrams]
    others += [band for each in diagrams for band in _band_tests(each, limit, confidence)]
    failed: dict[str, set[str]] = {}
    for family in (intercept_tests, others):
        for each, p_value in zip(family, holm(np.array([each.p_value for each in family])), strict=True):
            if p_value < ALPHA and each.is_large and each.diagram in material:
                failed.setdefault(each.diagram.label, set()).add(each.kind)
    if failed:
        severity: Severity = "low" if _is_slightly_underconfident(diagrams, limit) else "medium"
        return _finding(record, [each for each in diagrams if each.label in failed], failed, severity)
    _require_power(record, diagrams[0], material, limit, record.study.sets[role].rows)
    return None


def _intercept(diagram: ProbabilityDiagram, limit: float) -> Deviation:
    return Deviation(diagram.intercept, np.log1p(limit))


def _slope(diagram: ProbabilityDiagram, limit: float) -> Deviation:
    return Deviation(diagram.slope, np.log1p(limit), is_ratio=True)


def _minority_share(diagram: ProbabilityDiagram) -> float:
    return np.nan if diagram.observed is None else min(diagram.observed, 1 - diagram.observed)


def _has_material_gap(diagram: ProbabilityDiagram, limit: float) -> bool:
    """Return whether the mean gap matters. A model that is nearly always certain, and right, can have any slope."""
    gap = np.average([abs(band.gap) for band in diagram.bands], weights=[band.n for band in diagram.bands])
    return not gap < thresholds.MIN_MEAN_GAP * limit * _minority_share(diagram)


def _is_slightly_underconfident(diagrams: list[ProbabilityDiagram], limit: float) -> bool:
    """Return whether a classifier is right a little more often than it claims, and has every class's total right.

    Near certainty a few points are a large factor in the odds. That misleads only where errors are understated.
    """
    top, *classes = diagrams
    if top.label != TOP_LABEL or top.ece.value is None or top.observed is None or top.predicted is None:
        return False
    ratios = (IntervalWithDof(**dict(each.observed_expected)) for each in classes)
    is_total_wrong = any(Deviation(ratio, np.log1p(limit), is_ratio=True).is_large for ratio in ratios)
    is_underconfident = top.observed - top.predicted > thresholds.ONE_SIDED_SHARE * top.ece.value
    return is_underconfident and top.ece.value < thresholds.MIN_MEAN_GAP * limit and not is_total_wrong


def _band_tests(diagram: ProbabilityDiagram, limit: float, confidence: float) -> list[CalibrationTest]:
    """Test each band's observed rate against a tolerated range of odds around its prediction."""
    shift, floor = 2 * np.log1p(limit), 2 * thresholds.BAND_GAP_FLOOR * limit * _minority_share(diagram)

    def allowed_range(predicted: float, multiple: float) -> tuple[float, float]:
        low, high = expit(logit(predicted) + multiple * shift * np.array([-1, 1]))
        return min(low, predicted - multiple * floor), max(high, predicted + multiple * floor)

    tests = []
    for band, effective in zip(diagram.bands, diagram.effective_n, strict=True):
        predicted, rate, cases = np.array([band.predicted, band.observed.value, effective], float)
        (low, high), tolerated = allowed_range(predicted, 1), allowed_range(predicted, thresholds.TOLERATED)
        # The interval alone overrates a few events where fewer were expected, so the Jeffreys test must agree.
        below = float(jeffreys(rate, cases, rate.clip(*tolerated)))
        p_value = max(p_value_within(band.observed, *tolerated, confidence), 2 * min(below, 1 - below))
        tests.append(CalibrationTest(diagram, "band", bool(rate < low or rate > high), p_value))
    return tests


def _require_power(
    record: Record, first: ProbabilityDiagram, material: list[ProbabilityDiagram], limit: float, rows: int
) -> None:
    """Raise Inconclusive unless the intervals rule out a material error."""

    def estimated(diagram: ProbabilityDiagram) -> list[Deviation]:
        return [each for each in (_intercept(diagram, limit), _slope(diagram, limit)) if np.isfinite(each.half_width)]

    if not (deviations := estimated(first)):
        raise Inconclusive("Calibration cannot be estimated. It needs more cases of every outcome.")
    suspected = [each for diagram in material for each in estimated(diagram) if each.is_large]
    imprecise = [
        each for each in deviations if (not each.is_ruled_out if first in material else each.half_width > each.material)
    ]
    if suspected or imprecise:
        widest = max(each.half_width for each in (*deviations, *suspected))
        needed = rows_needed(rows, widest, np.log1p(limit) / (3 if suspected else 1))
        doubt = "A material error could hide"
        if suspected:
            doubt = "The probabilities look off, but chance could explain it"
        raise Inconclusive(f"{doubt} in {record.cases(rows)}. About {wording.about(needed)} would settle it.")


def _finding(
    record: Record, miscalibrated: list[ProbabilityDiagram], kinds_by_label: dict[str, set[str]], severity: Severity
) -> Finding:
    """Return one finding, with the numbers of the diagram that has the largest ECE."""
    worst = max(miscalibrated, key=lambda diagram: -np.inf if diagram.ece.value is None else diagram.ece.value)
    kinds, states, numbers, metrics = kinds_by_label[worst.label], [], [], []
    assert worst.observed is not None and worst.predicted is not None
    # Where the slope is wrong the intercept moves too, even if the totals agree.
    gaps = [band.gap * band.n for band in worst.bands]
    is_one_sided = abs(sum(gaps)) > thresholds.ONE_SIDED_SHARE * sum(map(abs, gaps))
    if is_one_sided or ("intercept" in kinds and "slope" not in kinds):
        states.append("too low" if worst.observed > worst.predicted else "too high")
        ratio = f": observed over expected is {wording.estimate(worst.observed_expected)}" * bool(worst.observed)
        predicted, observed = share_texts(worst)
        numbers.append(f"Overall it predicts {predicted}, and {observed} was seen{ratio}.")
        metrics.append("observed_expected")
    if "slope" in kinds and (slope := worst.slope.value) is not None:
        states.append("too extreme" if slope < 1 else "too cautious")
        numbers.append(f"The calibration slope is {wording.estimate(worst.slope)}, where 1 is right.")
        metrics.append("calibration_slope")
    whose = {MODEL: "", TOP_LABEL: " of the likeliest class"}.get(worst.label, f" of “{worst.label}”")
    others = [each.label for each in miscalibrated if each.label not in (worst.label, TOP_LABEL)]
    also = f"Those of {wording.in_quotes(others)} are off too." if others else ""
    consequence = "A threshold or a budget that is set from them will be off."
    return Finding(
        severity=severity,
        title=f"The probabilities{whose} are {' and '.join(states) or 'wrong over part of their range'}",
        message=wording.paragraph(widest_gap_sentence(record, worst), *numbers, also, consequence),
        advice="Do not quote the probabilities as risks. Have them recalibrated on recent cases that the model "
        "was not trained on, and then set any threshold again.",
        basis=[Basis(metric=name) for name in metrics or ["ece"]] if worst.label == MODEL else [],
    )
