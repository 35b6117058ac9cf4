"""How a group's outcomes depart from its own predictions, and from those of all the cases with like predictions.

A departure is one scoring step of a regression on the predictions as an offset: of its intercept (the level) or of its
slope. It is in log odds for classes, and in standard deviations of the error for numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auditor.probes.expectation import Reader, expectation
from auditor.sections.subgroups.breakdowns import safe_tally
from auditor.sections.subgroups.search import Contrast
from auditor.stats.cases import Cases
from auditor.stats.metric import ROWS, Metric, Terms, Total
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.study import Study

LEAST_INFORMATION = 5  # about as many expected events, or twenty cases at even odds
FEWEST_ROWS = 20
NO_VARIATION = 1e-9


@dataclass(frozen=True, eq=False)
class Departure:
    """One way in which predictions can be off."""

    own: Metric  # from the group's own predictions; 0 where they are right
    error: Callable[[Sums], np.ndarray]  # the standard error of `own`, if they are right
    # Between groups at like predictions, so that a fault of the whole model does not pass for a gap.
    between: Contrast


@dataclass(frozen=True, eq=False)
class Departures:
    level: Departure  # positive where outcomes are higher than predicted
    slope: Departure  # positive where they follow the predictions more steeply
    outcome: Total
    predicted: Total  # for a score that is no probability: the mean outcome of all the cases with like scores
    at_face_value: bool  # whether the predictions are on the outcome's scale


class Parts(NamedTuple):
    """Of each case."""

    predicted: np.ndarray
    residual: np.ndarray  # from `predicted`
    common_residual: np.ndarray  # from the mean outcome at like predictions
    variance: np.ndarray
    position: np.ndarray  # of its prediction among all, as a standard normal score


def _outcome(study: Study) -> Reader:
    """The outcome as a number. Of several classes: whether the likeliest is right."""
    if study.traits.has_output_per_class:
        return lambda cases: 1.0 * (cases.actual == cases.predicted)
    return lambda cases: cases.actual


@memoize
def departures(study: Study) -> Departures:
    outcome, is_share = _outcome(study), bool(study.task.classes)
    at_face_value = not is_share or study.test.example.cases.has("probability")
    stated: Reader = study.task.signal if at_face_value else lambda cases: np.zeros(len(cases))
    usual = expectation(study, lambda cases: outcome(cases) - stated(cases))

    @memoize
    def parts(cases: Cases) -> Parts:
        band = usual.band(cases)
        common = stated(cases) + usual.mean[band]
        if is_share:
            common = common.clip(0, 1)
            scale, variance = np.ones(len(cases)), common * (1 - common)
        else:
            variance = 1.0 * (usual.variance[band] > 0)
            scale = np.where(variance, usual.variance[band] ** -0.5, 0)
        predicted = stated(cases) if at_face_value else common
        residuals = (scale * (outcome(cases) - each) for each in (predicted, common))
        return Parts(predicted, next(residuals), next(residuals), variance, usual.position[band])

    def total(of: Callable[[Parts], np.ndarray]) -> Total:
        return Total(lambda cases: of(parts(cases)))

    level, slope = _level_and_slope(total)
    return Departures(level, slope, Total(outcome), total(lambda p: p.predicted), at_face_value)


def _level_and_slope(total: Callable[[Callable[[Parts], np.ndarray]], Total]) -> tuple[Departure, Departure]:
    variance, centre = total(lambda p: p.variance), total(lambda p: p.variance * p.position)
    squares = total(lambda p: p.variance * p.position**2)

    def variation(s: Terms) -> np.ndarray:
        about_centre = s[squares] - s[centre] ** 2 / s[variance]
        return np.where(about_centre[0] > NO_VARIATION * s[squares][0], about_centre, np.nan)

    def metrics(of: Callable[[Parts], np.ndarray]) -> tuple[Metric, Metric]:
        residual, tilt = total(of), total(lambda p: of(p) * p.position)
        return (
            Metric("level", "", "", lambda s: s[residual] / s[variance]),
            Metric("slope", "", "", lambda s: (s[tilt] - s[residual] * s[centre] / s[variance]) / variation(s)),
        )

    def departure(own: Metric, common: Metric, spread: Callable[[Terms], np.ndarray]) -> Departure:
        def null_variance(sums: Sums) -> np.ndarray:
            return 1 / _information(spread(sums), sums)

        between = Contrast(
            common,
            worse=0,
            # The typical shift in a case's prediction, for a slope as for a level.
            size=lambda gap, sums, others: np.abs(gap) * np.sqrt(spread(sums) / sums[variance])[0],
            can_judge=lambda sums: (
                (_information(sums[variance], sums) >= LEAST_INFORMATION) & (sums.rows >= FEWEST_ROWS)
            ),
            null_variance=lambda sums, others: null_variance(sums) + null_variance(others),
        )
        return Departure(own, lambda sums: np.sqrt(null_variance(sums)), between)

    (level, slope), (common_level, common_slope) = metrics(lambda p: p.residual), metrics(lambda p: p.common_residual)
    return departure(level, common_level, lambda s: s[variance]), departure(slope, common_slope, variation)


def _information(values: np.ndarray, sums: Sums) -> np.ndarray:
    """Weights must not count as extra rows."""
    return values[0] * sums[ROWS][0] / sums.squared_weights


@memoize
def departure_sums(study: Study, grouping: Grouping) -> Sums:
    found = departures(study)
    metrics = [metric for each in (found.level, found.slope) for metric in (each.own, each.between.metric)]
    return safe_tally(study, grouping, [*metrics, found.outcome, found.predicted])
