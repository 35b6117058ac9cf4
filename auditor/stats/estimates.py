"""Estimates with their intervals, and the differences between them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

from auditor.stats.metric import ANY, Bounds

AT_A_BOUND = 1e-9
NO_DISTANCE = 1e-12  # what rounding leaves between equal values
SAME_VALUE = 1e-9  # relative: what the rounding of long running sums leaves between equal measures
NORMAL = 1e9  # degrees of freedom at which Student's t is the normal distribution


@dataclass(frozen=True, eq=False)
class Estimates:
    """One estimate for each group; NaN where there is none."""

    draws: np.ndarray  # a column a group: the exact value in the first row, replicates in the others
    low: np.ndarray
    high: np.ndarray
    dof: np.ndarray  # degrees of freedom
    confidence: float

    @property
    def value(self) -> np.ndarray:
        return self.draws[0]

    @property
    def reach(self) -> np.ndarray:
        """Half the width of the interval."""
        return (self.high - self.low) / 2

    @property
    def error(self) -> np.ndarray:
        """The standard error that the interval implies."""
        return self.reach / critical(self.dof, self.confidence)

    def __getitem__(self, groups: Any) -> "Estimates":
        """Some of the groups. Picking one keeps it as a column."""
        at = np.atleast_1d(np.arange(len(self.low))[groups])
        return Estimates(self.draws[:, at], self.low[at], self.high[at], self.dof[at], self.confidence)

    def p_value(self, null: Any = 0.0) -> np.ndarray:
        """Two-sided, against a stated value. It is under 1 - confidence exactly when the interval excludes that."""
        distance = np.abs(self.value - null)
        reach = np.where(self.value > null, self.value - self.low, self.high - self.value)
        with np.errstate(all="ignore"):
            reaches = np.where(distance < NO_DISTANCE, 0.0, distance / reach)
        return 2 * stdtr(self.dof, -reaches * critical(self.dof, self.confidence))


class Support(NamedTuple):
    """What each group's estimate rests on."""

    units: np.ndarray  # the effective number of resampled units
    cases: np.ndarray  # how many independent, unweighted cases are worth as much, at the least
    independent: np.ndarray  # whether the cases are such
    widening: float = 1.0  # of the standard error, where the units are not independent either


def critical(dof: Any, confidence: float) -> np.ndarray:
    return stdtrit(dof, (1 + confidence) / 2)


def wilson(share: Any, count: Any, quantile: Any) -> tuple[np.ndarray, np.ndarray]:
    pull = quantile**2 / count
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return ((share + pull / 2 - reach) / (1 + pull)).clip(0, 1), ((share + pull / 2 + reach) / (1 + pull)).clip(0, 1)


@np.errstate(all="ignore")
def estimate(
    draws: np.ndarray,
    support: Support,
    confidence: float,
    bounds: Bounds = ANY,
    is_share: bool = False,
    upward_bias: float = 0.0,
) -> Estimates:
    """Intervals from the spread of the replicates, on a scale that keeps them inside the bounds."""
    draws = np.where(np.isfinite(draws), draws, np.nan)
    draws.clip(*bounds, out=draws)
    value, units, width = draws[0], support.units, bounds[1] - bounds[0]
    variance = draws[1:].var(axis=0)
    # Replicates that differ only by rounding, as those of a perfect AUC do, must not seem to follow any others.
    is_fixed = np.sqrt(variance) < NO_DISTANCE * (width if np.isfinite(width) else np.abs(value))
    draws[1:, is_fixed], variance[is_fixed] = value[is_fixed], 0
    # Exponential weights understate a mean's variance by (n - 1) / (n + 1). One unit alone shows no spread.
    dof = np.where(units > 1.5, np.maximum(units - 1, 1), np.nan)
    error = support.widening * np.sqrt(variance * (units + 1) / dof)
    low, high = _inside(bounds, value, critical(dof, confidence) * error)
    low = np.maximum(low - upward_bias * error, bounds[0])

    if np.isfinite(width):
        part = (value - bounds[0]) / width
        at_a_bound = np.minimum(part, 1 - part) < AT_A_BOUND
        by_count = at_a_bound | (is_share & (support.independent | ~(error > AT_A_BOUND)))
        count = np.where(by_count, support.cases, part * (1 - part) / error**2)
        dof = np.where(by_count, NORMAL, dof)
        ends = wilson(part, count, np.where(by_count, ndtri((1 + confidence) / 2), critical(dof, confidence)))
        low, high = np.where(by_count | is_share, bounds[0] + width * np.array(ends), (low, high))
    return Estimates(draws, np.minimum(low, value), np.maximum(high, value), dof, confidence)


@np.errstate(all="ignore")
def widened_for_bounds(mean: Estimates, parts: np.ndarray, cases: np.ndarray) -> Estimates:
    """Widen the interval of a mean over classes for those at 0 or 1, whose replicates show no spread.

    `parts` and `cases` have a row a class. Each such class adds the reach of its Wilson interval in quadrature
    (Zou and Donner's MOVER), so a class that is right in 1 case of 1 does not pass for certain.
    """
    classes = np.isfinite(parts).sum(axis=0)
    at_a_bound = (np.minimum(parts, 1 - parts) < AT_A_BOUND) & (cases > 0)
    # A rule that always decides one class has a mean recall of exactly 1 / classes, in any sample.
    at_a_bound &= ~((mean.reach == 0) & np.isclose(mean.value * classes, 1))
    ends = wilson(parts, cases, ndtri((1 + mean.confidence) / 2))
    down, up = (np.sqrt(np.sum((end - parts) ** 2, axis=0, where=at_a_bound)) / classes for end in ends)
    low = mean.value - np.hypot(mean.value - mean.low, down)
    high = mean.value + np.hypot(mean.high - mean.value, up)
    return replace(mean, low=low.clip(min=0), high=high.clip(max=1))


def _inside(bounds: Bounds, value: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Value ± reach, taken on the logit scale between two bounds and on the log scale beside one."""
    (floor, ceiling), both_ways = bounds, np.array([-reach, reach])
    above, below = value - floor, ceiling - value
    if np.isfinite(floor) and np.isfinite(ceiling):
        width = ceiling - floor
        ends = floor + width * expit(logit(above / width) + both_ways * width / (above * below))
    elif np.isfinite(floor):
        ends = floor + above * np.exp(both_ways / above)
    elif np.isfinite(ceiling):
        ends = ceiling - below * np.exp(-both_ways / below)
    else:
        ends = value + both_ways
    low, high = np.where(reach == 0, value, ends)
    return low, high


@np.errstate(all="ignore")
def difference(first: Estimates, second: Estimates, *, independent: bool = False) -> Estimates:
    """First minus second, paired through their replicates unless they are known to be `independent`.

    The interval combines the two intervals and their correlation (Newcombe's method), so it stays honest
    where one of them is lopsided, as for 0 of 5.
    """
    a, b = (each.draws[: min(len(first.draws), len(second.draws))] for each in (first, second))
    together = np.zeros(a.shape[1]) if independent else correlation(a[1:], b[1:])

    dof = np.minimum(first.dof, second.dof)
    # Two measures that move as one also lean as one, and that cancels. Counts keep the lean as a guard for few cases.
    as_one = np.where(dof < NORMAL, together.clip(min=0) ** 2, 0)

    def combined(own: np.ndarray, opposite: np.ndarray, alongside: np.ndarray) -> np.ndarray:
        other = opposite + as_one * (alongside - opposite)
        return np.sqrt((own - other) ** 2 + 2 * (1 - together) * own * other)

    draws, (down, up) = a - b, (second.value - second.low, second.high - second.value)
    nearer_end = np.minimum(first.value - first.low, first.high - first.value)  # the other may be almost infinite
    draws[np.abs(draws) <= SAME_VALUE * np.fmax(np.abs(a), nearer_end)] = 0
    low = draws[0] - combined(first.value - first.low, up, down)
    high = draws[0] + combined(first.high - first.value, down, up)
    return Estimates(draws, low, high, dof, first.confidence)


@np.errstate(all="ignore")
def correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of each pair of columns of replicates; 0 where one does not vary."""
    a, b = first - first.mean(axis=0), second - second.mean(axis=0)
    found = np.nan_to_num((a * b).sum(axis=0) / np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0)))
    return np.where(found > 1 - NO_DISTANCE, 1, found.clip(min=-1))  # a root would magnify the rounding
