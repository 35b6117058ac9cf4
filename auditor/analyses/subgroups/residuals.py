"""How a group's outcomes depart from those of all the cases with the same predictions.

Both departures are one scoring step of a regression with the common calibration as its offset. They are in
log odds for classes, and in standard deviations of the error for numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auditor.analyses.subgroups.breakdowns import safe_tally
from auditor.analyses.subgroups.search import Contrast
from auditor.probes.expectation import Reader, expectation
from auditor.stats.cases import Cases
from auditor.stats.metric import ROWS, Metric, Terms, Total
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.once import once
from auditor.study.study import Study

SHIFT_LIMIT = 0.25
LEAST_INFORMATION = 5  # about as many expected events, or twenty cases at even odds
FEWEST_ROWS = 20
NO_VARIATION = 1e-9


@dataclass(frozen=True, eq=False)
class Departures:
    level: Contrast  # positive where outcomes are higher than predicted
    slope: Contrast  # positive where they follow the predictions more steeply
    outcome: Total
    expected: Total
    at_face_value: dict[Contrast, Total]  # the same departures, from the predictions as they stand


class Parts(NamedTuple):
    """Of each case."""

    expected: np.ndarray
    residual: np.ndarray
    variance: np.ndarray
    position: np.ndarray  # of its prediction among all, as a standard normal score


def _readers(study: Study) -> tuple[Reader, Reader]:
    """The outcome as a number, and what the model says of it. Of several classes: whether the likeliest is right."""
    signal, is_multiclass = study.task.signal, study.task.name == "multiclass"
    says_nothing = study.task.classes and not study.test.example.cases.has("probability")  # on the outcome's scale
    return (
        lambda cases: 1.0 * (cases.actual == cases.predicted) if is_multiclass else cases.actual,
        lambda cases: np.zeros(len(cases)) if says_nothing else signal(cases),
    )


@once
def departures(study: Study) -> Departures:
    (outcome, stated), is_share = _readers(study), bool(study.task.classes)
    miss = Total(lambda cases: outcome(cases) - stated(cases))
    usual = expectation(study, miss.of)

    @once
    def parts(cases: Cases) -> Parts:
        band = usual.band(cases)
        expected, position = stated(cases) + usual.mean[band], usual.position[band]
        if is_share:
            expected = expected.clip(0, 1)
            return Parts(expected, outcome(cases) - expected, expected * (1 - expected), position)
        varies = usual.variance[band] > 0
        residual = np.where(varies, (outcome(cases) - expected) / np.sqrt(usual.variance[band]), 0)
        return Parts(expected, residual, 1.0 * varies, position)

    level, slope = _contrasts(parts)
    at_face_value = {level: miss, slope: Total(lambda cases: miss.of(cases) * parts(cases).position)}
    return Departures(level, slope, Total(outcome), Total(lambda cases: parts(cases).expected), at_face_value)


def _contrasts(parts: Callable[[Cases], Parts]) -> tuple[Contrast, Contrast]:
    """Of the level, and of the slope."""

    def total(of: Callable[[Parts], np.ndarray]) -> Total:
        return Total(lambda cases: of(parts(cases)))

    residual, variance = total(lambda p: p.residual), total(lambda p: p.variance)
    tilt, centre = total(lambda p: p.residual * p.position), total(lambda p: p.variance * p.position)
    squares = total(lambda p: p.variance * p.position**2)

    def variation(s: Terms) -> np.ndarray:
        about_centre = s[squares] - s[centre] ** 2 / s[variance]
        return np.where(about_centre[0] > NO_VARIATION * s[squares][0], about_centre, np.nan)

    def can_judge(sums: Sums) -> np.ndarray:
        return (_information(sums[variance], sums) >= LEAST_INFORMATION) & (sums.rows >= FEWEST_ROWS)

    level = Contrast(
        Metric("level", "", "", lambda s: s[residual] / s[variance]),
        worse=0,
        size=lambda gap, sums, rest: np.abs(gap),
        can_judge=can_judge,
        chance_variance=lambda sums: 1 / _information(sums[variance], sums),
    )
    slope = Contrast(
        Metric("slope", "", "", lambda s: (s[tilt] - s[residual] * s[centre] / s[variance]) / variation(s)),
        worse=0,
        size=lambda gap, sums, rest: np.abs(gap) * np.sqrt(variation(sums) / sums[variance])[0],
        can_judge=can_judge,
        chance_variance=lambda sums: 1 / _information(variation(sums), sums),
    )
    return level, slope


def _information(values: np.ndarray, sums: Sums) -> np.ndarray:
    """Weights must not count as extra rows."""
    return values[0] * sums[ROWS][0] / sums.squared_weights


@once
def departure_sums(study: Study, grouping: Grouping) -> Sums:
    found = departures(study)
    return safe_tally(study, grouping, [found.level.metric, found.slope.metric, found.outcome, found.expected])
