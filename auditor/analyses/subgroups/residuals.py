"""How a group's outcomes depart from those of all the cases with the same predictions.

Both departures are one scoring step of a regression with the common calibration as its offset. They are in
log odds for classes, and in standard deviations of the error for numbers.
"""

from dataclasses import dataclass

import numpy as np

from auditor.analyses.subgroups.search import Contrast
from auditor.probes.expectation import Reader, expectation
from auditor.stats.cases import Cases
from auditor.stats.contrasts import pooled
from auditor.stats.metric import ROWS, Metric, Terms, Total
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.once import once
from auditor.study.study import Study

SHIFT_LIMIT = 0.25
LEAST_INFORMATION = 5  # about as many expected events, or twenty cases at even odds
FEWEST_ROWS = 20


@dataclass(frozen=True, eq=False)
class Departures:
    level: Contrast  # positive where outcomes are higher than predicted
    slope: Contrast  # positive where they follow the predictions more steeply
    outcome: Total
    expected: Total
    at_face_value: dict[Contrast, Total]  # the same departures, from the predictions as they stand


def readers(study: Study) -> tuple[Reader, Reader]:
    """The outcome as a number, and what the model says of it. Of several classes: whether the likeliest is right."""
    if study.task.name == "multiclass":
        return lambda cases: 1.0 * (cases.actual == cases.predicted), _stated(study.task.signal)
    return lambda cases: cases.actual, _stated(study.task.signal) if study.task.classes else study.task.signal


def _stated(signal: Reader) -> Reader:
    return lambda cases: signal(cases) if cases.has("probability") else np.zeros(len(cases))


@once
def departures(study: Study) -> Departures:
    (outcome, stated), is_share = readers(study), bool(study.task.classes)
    usual = expectation(study, lambda cases: outcome(cases) - stated(cases))

    @once
    def parts(cases: Cases) -> dict[str, np.ndarray]:
        band = usual.band(cases)
        expected, position = stated(cases) + usual.mean[band], usual.position[band]
        if is_share:
            expected = expected.clip(0, 1)
            residual, variance = outcome(cases) - expected, expected * (1 - expected)
        else:
            variance = 1.0 * (usual.variance[band] > 0)
            residual = np.where(variance, (outcome(cases) - expected) / np.sqrt(usual.variance[band]), 0)
        weighted = {"tilt": residual * position, "centre": variance * position, "squares": variance * position**2}
        return {"expected": expected, "residual": residual, "variance": variance, **weighted}

    def term(name: str) -> Total:
        return Total(lambda cases: parts(cases)[name])

    residual, variance, tilt, centre, squares = map(term, ("residual", "variance", "tilt", "centre", "squares"))

    def variation(s: Terms) -> np.ndarray:
        about_centre = s[squares] - s[centre] ** 2 / s[variance]
        return np.where(about_centre[0] > 1e-9 * s[squares][0], about_centre, np.nan)

    def slope(s: Terms) -> np.ndarray:
        return (s[tilt] - s[residual] * s[centre] / s[variance]) / variation(s)

    def information(values: np.ndarray, sums: Sums) -> np.ndarray:
        """Weights must not count as extra rows."""
        return values[0] * sums[ROWS][0] / sums.squared_weights

    def can_judge(sums: Sums) -> np.ndarray:
        return (information(sums[variance], sums) >= LEAST_INFORMATION) & (sums.rows >= FEWEST_ROWS)

    level, steepness = (
        Contrast(
            Metric("level", "", "", lambda s: s[residual] / s[variance]),
            worse=0,
            size=lambda gap, sums, rest: np.abs(gap),
            can_judge=can_judge,
            chance_variance=lambda sums: 1 / information(sums[variance], sums),
        ),
        Contrast(
            Metric("slope", "", "", slope),
            worse=0,
            size=lambda gap, sums, rest: np.abs(gap) * np.sqrt(variation(sums) / sums[variance])[0],
            can_judge=can_judge,
            chance_variance=lambda sums: 1 / information(variation(sums), sums),
        ),
    )
    miss = Total(lambda cases: outcome(cases) - stated(cases))
    tilted_miss = Total(lambda cases: miss.of(cases) * usual.position[usual.band(cases)])
    return Departures(level, steepness, Total(outcome), term("expected"), {level: miss, steepness: tilted_miss})


@once
def departure_sums(study: Study, grouping: Grouping) -> Sums:
    found = departures(study)
    wanted: list[Metric | Total] = [found.level.metric, found.slope.metric, found.outcome, found.expected]
    return pooled(study.test.tally(wanted, grouping), grouping.host)
