"""The check that probabilities can be taken at face value."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from auditor import wording
from auditor.analysis.registry import Inconclusive, check
from auditor.record.amounts import in_people, percents
from auditor.record.record import Record
from auditor.record.rows import MODEL, Basis, Finding, Severity
from auditor.record.tags import Tag
from auditor.sections.calibration.judging import TOLERATED, Deviation, in_each_set
from auditor.sections.calibration.reliability import reliability
from auditor.sections.calibration.results import TOP_LABEL, ProbabilityDiagram, Reliability, Tested
from auditor.sections.calibration.tested import p_outside
from auditor.stats.calibration import jeffreys
from auditor.stats.significance import ALPHA, holm, rows_to_settle

MISPLACED = 0.2  # times the limit: the share of the rarer outcome that the gaps must add up to
BAND_FLOOR = 0.4  # times the limit and the rarer outcome's share: a gap that is tolerated in any band
ONE_SIDED = 0.8  # the share of the gaps that is left when they are set off against each other, for a wrong level


class Test(NamedTuple):
    """One way in which a diagram could be wrong."""

    diagram: ProbabilityDiagram
    kind: str  # level, spread or shape
    is_large: bool
    p_value: float  # of an error that is tolerated; uncorrected


@check(
    "miscalibration",
    "Can the probabilities be taken at face value?",
    reads=reliability,
    limit=0.25,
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
    return in_each_set(partial(_judged, record, limit), found.diagrams, found.monitoring or None)


def _judged(record: Record, limit: float, diagrams: list[ProbabilityDiagram], role: str) -> Finding | None:
    """The totals are corrected apart, so that the many tests of slopes and bands cannot dilute their evidence."""
    confidence, weighty = record.provenance.confidence, [each for each in diagrams if _matters(each, limit)]

    def test(diagram: ProbabilityDiagram, kind: str, deviation: Deviation) -> Test:
        return Test(diagram, kind, deviation.is_large, deviation.p_value(confidence))

    of_totals = [test(each, "level", _level(each, limit)) for each in diagrams]
    others = [test(each, "spread", _spread(each, limit)) for each in diagrams]
    others += [band for each in diagrams for band in _band_tests(each, limit, confidence)]
    shown: dict[str, set[str]] = {}
    for family in (of_totals, others):
        for each, p_value in zip(family, holm(np.array([each.p_value for each in family])), strict=True):
            if p_value < ALPHA and each.is_large and each.diagram in weighty:
                shown.setdefault(each.diagram.label, set()).add(each.kind)
    if shown:
        severity: Severity = "low" if _is_slightly_modest(diagrams, limit) else "medium"
        return _finding(record, [each for each in diagrams if each.label in shown], shown, severity)
    _require_power(record, diagrams[0], weighty, limit, record.study.sets[role].rows)
    return None


def _level(diagram: ProbabilityDiagram, limit: float) -> Deviation:
    return Deviation(diagram.intercept, np.log1p(limit))


def _spread(diagram: ProbabilityDiagram, limit: float) -> Deviation:
    return Deviation(diagram.slope, np.log1p(limit), is_ratio=True)


def _rarer(diagram: ProbabilityDiagram) -> float:
    return np.nan if diagram.observed is None else min(diagram.observed, 1 - diagram.observed)


def _matters(diagram: ProbabilityDiagram, limit: float) -> bool:
    """A model that is nearly always certain, and right, can have any slope and mislead nobody."""
    gap = np.average([abs(band.gap) for band in diagram.bands], weights=[band.n for band in diagram.bands])
    return not gap < MISPLACED * limit * _rarer(diagram)


def _is_slightly_modest(diagrams: list[ProbabilityDiagram], limit: float) -> bool:
    """Return whether a classifier is right a little more often than it claims, and has every class's total right.

    Near certainty a few points are a large factor in the odds. That misleads only where errors are understated.
    """
    top, *classes = diagrams
    if top.label != TOP_LABEL or top.ece.value is None or top.observed is None or top.predicted is None:
        return False
    totals = (Deviation(Tested(**dict(each.observed_expected)), np.log1p(limit), is_ratio=True) for each in classes)
    is_modest = top.observed - top.predicted > ONE_SIDED * top.ece.value
    return is_modest and top.ece.value < MISPLACED * limit and not any(each.is_large for each in totals)


def _band_tests(diagram: ProbabilityDiagram, limit: float, confidence: float) -> list[Test]:
    shift, floor = 2 * np.log1p(limit), 2 * BAND_FLOOR * limit * _rarer(diagram)

    def around(predicted: float, times: float) -> tuple[float, float]:
        low, high = expit(logit(predicted) + times * shift * np.array([-1, 1]))
        return min(low, predicted - times * floor), max(high, predicted + times * floor)

    tests = []
    for band, effective in zip(diagram.bands, diagram.effective_n, strict=True):
        predicted, rate, cases = np.array([band.predicted, band.observed.value, effective], float)
        (low, high), tolerated = around(predicted, 1), around(predicted, TOLERATED)
        # The interval alone overrates a few events where fewer were expected, so the Jeffreys test must agree.
        below = float(jeffreys(rate, cases, rate.clip(*tolerated)))
        p_value = max(p_outside(band.observed, *tolerated, confidence), 2 * min(below, 1 - below))
        tests.append(Test(diagram, "shape", bool(rate < low or rate > high), p_value))
    return tests


def _require_power(
    record: Record, first: ProbabilityDiagram, weighty: list[ProbabilityDiagram], limit: float, rows: int
) -> None:
    """Raise Inconclusive unless the intervals rule out a material error."""

    def estimated(diagram: ProbabilityDiagram) -> list[Deviation]:
        return [each for each in (_level(diagram, limit), _spread(diagram, limit)) if np.isfinite(each.reach)]

    if not (own := estimated(first)):
        raise Inconclusive("Calibration cannot be estimated. It needs more cases of every outcome.")
    suspected = [each for diagram in weighty for each in estimated(diagram) if each.is_large]
    vague = [each for each in own if (not each.is_ruled_out if first in weighty else each.reach > each.material)]
    if suspected or vague:
        widest = max(each.reach for each in (*own, *suspected))
        needed = max(rows_to_settle(rows, widest, np.log1p(limit) / (3 if suspected else 1)) or 0, 2 * rows)
        doubt = (
            "The probabilities look off, but chance could explain it" if suspected else "A material error could hide"
        )
        raise Inconclusive(f"{doubt} in {rows:,} {record.terms.cases}. About {wording.about(needed)} would settle it.")


def _finding(
    record: Record, off: list[ProbabilityDiagram], kinds_by_label: dict[str, set[str]], severity: Severity
) -> Finding:
    """One finding, told through the diagram that is furthest off."""
    worst = max(off, key=lambda diagram: diagram.ece.value or 0)
    kinds, states, numbers, metrics = kinds_by_label[worst.label], [], [], []
    assert worst.observed is not None and worst.predicted is not None
    # Where the spread is wrong the intercept moves too, even if the totals agree.
    gaps = [band.gap * band.n for band in worst.bands]
    if ("level" in kinds and "spread" not in kinds) or abs(sum(gaps)) > ONE_SIDED * sum(map(abs, gaps)):
        states.append("too low" if worst.observed > worst.predicted else "too high")
        ratio = f": observed over expected is {wording.estimate(worst.observed_expected)}" * bool(worst.observed)
        predicted, observed = percents(worst)
        numbers.append(f"Overall it predicts {predicted}, and {observed} was seen{ratio}.")
        metrics.append("observed_expected")
    if "spread" in kinds and (slope := worst.slope.value) is not None:
        states.append("too extreme" if slope < 1 else "too cautious")
        numbers.append(f"The calibration slope is {wording.estimate(worst.slope)}, where 1 is right.")
        metrics.append("calibration_slope")
    whose = {MODEL: "", TOP_LABEL: " of the likeliest class"}.get(worst.label, f" of “{worst.label}”")
    others = [each.label for each in off if each.label not in (worst.label, TOP_LABEL)]
    also = [f"Those of {wording.in_quotes(others)} are off too."] if others else []
    return Finding(
        severity=severity,
        title=f"The probabilities{whose} are {' and '.join(states) or 'wrong over part of their range'}",
        message=" ".join(
            [in_people(record, worst), *numbers, *also, "A threshold or a budget that is set from them will be off."]
        ),
        advice="Do not quote the probabilities as risks. Recalibrate them on recent cases that the model was not "
        "trained on, and then set the threshold again.",
        basis=[Basis(metric=name) for name in metrics or ["ece"]] if worst.label == MODEL else [],
    )
