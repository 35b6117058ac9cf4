"""The check that probabilities can be taken at face value."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit

from auditor import wording
from auditor.analyses.calibration.reliability import reliability
from auditor.analyses.calibration.tested import p_outside
from auditor.analyses.registry import Inconclusive, check
from auditor.record.amounts import in_people
from auditor.record.record import Record
from auditor.record.rows import MODEL, Finding
from auditor.record.sections.calibration import TOP_LABEL, ProbabilityDiagram, Reliability, Tested
from auditor.stats.calibration import jeffreys
from auditor.stats.significance import EVIDENCE, holm, rows_to_settle

MISPLACED = 0.2  # times the limit: the share of the rarer outcome that the gaps must add up to
BAND_FLOOR = 0.4  # times the limit and the rarer outcome's share: a gap that is tolerated in any band
ONE_SIDED = 0.8  # the share of the gaps that is left when they are set off against each other, for a wrong level


class Fault(NamedTuple):
    """One way in which a diagram could be wrong."""

    diagram: ProbabilityDiagram
    what: Literal["level", "spread", "shape"]
    estimate: Tested
    tolerated: tuple[float, float]  # the evidence must exclude these values
    material: tuple[float, float]  # and the estimate must be outside these
    cases: float | None = None  # of a band

    def p_value(self, confidence: float) -> float:
        """The interval alone overrates a few events where fewer were expected, so the Jeffreys test must agree."""
        p_value = p_outside(self.estimate, *self.tolerated, confidence)
        if self.cases is None or self.estimate.value is None:
            return p_value
        rate = np.array(self.estimate.value)
        below = float(jeffreys(rate, np.array(self.cases), rate.clip(*self.tolerated)))
        return max(p_value, 2 * min(below, 1 - below))

    @property
    def is_large(self) -> bool:
        value = self.estimate.value
        return value is not None and not self.material[0] <= value <= self.material[1]


@check(
    "miscalibration",
    "Can the probabilities be taken at face value?",
    reads=reliability,
    limit=0.25,
    related=("prevalence-shift", "overfitting", "subgroup-miscalibration"),
)
def miscalibration(found: Reliability, record: Record, limit: float) -> list[Finding]:
    """Compares the probabilities with how often the outcome happened: overall, in their spread, and in bands.

    At the default limit of 0.25, the finding is medium when the odds are off by a factor of 1.25 overall, the
    calibration slope is outside 0.8 to 1.25, or one band's odds are off by a factor of 1.56. Every fitted model is a
    little off, so the evidence must also rule out an error of half that size, and the gaps must add up to 5% of the
    rarer outcome. With several classes, each class and the likeliest class are tested.
    """
    faults = [fault for diagram in found.diagrams for fault in _faults(diagram, limit)]
    p_values = holm(np.array([fault.p_value(record.provenance.confidence) for fault in faults]))
    large = [(f, p) for f, p in zip(faults, p_values, strict=True) if f.is_large and _matters(f.diagram, limit)]
    if shown := [fault for fault, p in large if p < EVIDENCE]:
        return [_finding(record, shown)]
    _require_precision(record, found.diagrams[0], limit, [fault for fault, _ in large if fault.what != "shape"])
    return []


def _rarer(diagram: ProbabilityDiagram) -> float:
    observed = diagram.observed or 0
    return min(observed, 1 - observed)


def _matters(diagram: ProbabilityDiagram, limit: float) -> bool:
    """A model that is nearly always certain, and right, can have any slope and mislead nobody."""
    gap = np.average([abs(band.gap) for band in diagram.bands], weights=[band.n for band in diagram.bands])
    return bool(gap >= MISPLACED * limit * _rarer(diagram))


def _faults(diagram: ProbabilityDiagram, limit: float) -> Iterator[Fault]:
    shift = np.log1p(limit)
    yield Fault(diagram, "level", diagram.intercept, (-shift / 2, shift / 2), (-shift, shift))
    half, whole = np.exp([shift / 2, shift])
    yield Fault(diagram, "spread", diagram.slope, (1 / half, half), (1 / whole, whole))
    floor = BAND_FLOOR * limit * _rarer(diagram)

    def around(predicted: float, times: int) -> tuple[float, float]:
        low, high = expit(logit(predicted) + times * shift * np.array([-1, 1]))
        return min(low, predicted - times * floor), max(high, predicted + times * floor)

    for band, cases in zip(diagram.bands, diagram.effective_n, strict=True):
        predicted = band.predicted or 0
        yield Fault(diagram, "shape", band.observed, around(predicted, 1), around(predicted, 2), cases)


def _require_precision(record: Record, diagram: ProbabilityDiagram, limit: float, suspected: list[Fault]) -> None:
    """A pass needs intervals that are narrow enough to have shown an error."""
    estimates = (diagram.intercept, diagram.slope)
    reaches = [(each.high - each.low) / 2 for each in estimates if each.high is not None and each.low is not None]
    if not reaches:
        raise Inconclusive("Calibration cannot be estimated. The test set needs more cases of every outcome.")
    rows, shift = record.study.sets["test"].rows, np.log1p(limit)
    if suspected or max(reaches) > shift:
        widest = max([*reaches, *((f.estimate.high or 0) - (f.estimate.value or 0) for f in suspected)])
        needed = max(rows_to_settle(rows, widest, shift / (3 if suspected else 1)) or 0, 2 * rows)
        doubt = (
            "The probabilities look off, but chance could explain it" if suspected else "A material error could hide"
        )
        raise Inconclusive(f"{doubt} in {rows:,} {record.terms.cases}. About {wording.about(needed)} would settle it.")


def _finding(record: Record, shown: list[Fault]) -> Finding:
    """One finding, told through the diagram that is furthest off."""
    worst = max((fault.diagram for fault in shown), key=lambda diagram: diagram.ece.value or 0)
    kinds = {fault.what for fault in shown if fault.diagram is worst}
    slope, ratio = worst.slope.value or 0, worst.observed_expected.value or 0
    states, numbers = [], []
    # Where the spread is wrong the intercept moves too, even if the totals agree.
    gaps = [band.gap * band.n for band in worst.bands]
    if ("level" in kinds and "spread" not in kinds) or abs(sum(gaps)) > ONE_SIDED * sum(map(abs, gaps)):
        states.append("too low" if ratio > 1 else "too high")
        numbers.append(
            f"Overall it predicts {wording.percent(worst.predicted)}, and {wording.percent(worst.observed)} was seen."
        )
    if "spread" in kinds:
        states.append("too extreme" if slope < 1 else "too cautious")
        numbers.append(f"The calibration slope is {wording.estimate(worst.slope)}, where 1 is right.")
    whose = {MODEL: "", TOP_LABEL: " of the likeliest class"}.get(worst.label, f" of “{worst.label}”")
    others = dict.fromkeys(f.diagram.label for f in shown if f.diagram.label not in (worst.label, TOP_LABEL))
    also = [f"Those of {wording.in_quotes(others)} are off too."] if others else []
    return Finding(
        severity="medium",
        title=f"The probabilities{whose} are {' and '.join(states) or 'wrong over part of their range'}",
        message=" ".join(
            [in_people(record, worst), *numbers, *also, "A threshold or a budget that is set from them will be off."]
        ),
        advice="Do not quote the probabilities as risks. Recalibrate them on recent cases that the model was not "
        "trained on, and then set the threshold again.",
    )
