"""Estimates with confidence intervals, and the differences between them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

from auditor.stats.metric import UNBOUNDED_RANGE, Bounds

BOUND_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12  # floating-point error between equal values
RELATIVE_TOLERANCE = 1e-9  # floating-point error of long cumulative sums
NORMAL_DOF = 1e9  # degrees of freedom at which Student's t is the normal distribution


@dataclass(frozen=True, eq=False)
class Estimates:
    """One estimate for each group; NaN where there is none."""

    draws: np.ndarray  # one column per group: the point estimate in row 0, then bootstrap replicates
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
        return self.reach / critical_value(self.dof, self.confidence)

    def __getitem__(self, groups: Any) -> "Estimates":
        """Select groups. A single group keeps its axis."""
        at = np.atleast_1d(np.arange(len(self.low))[groups])
        return Estimates(self.draws[:, at], self.low[at], self.high[at], self.dof[at], self.confidence)

    def p_value(self, null: Any = 0.0) -> np.ndarray:
        """Return the two-sided p-value against `null`, by inverting the interval."""
        distance = np.abs(self.value - null)
        reach = np.where(self.value > null, self.value - self.low, self.high - self.value)
        with np.errstate(all="ignore"):
            in_margins = np.where(distance < ABSOLUTE_TOLERANCE, 0.0, distance / reach)
        return 2 * stdtr(self.dof, -in_margins * critical_value(self.dof, self.confidence))


class EffectiveSize(NamedTuple):
    """The effective sample size behind each group's estimate."""

    units: np.ndarray  # the effective number of resampled units
    cases: np.ndarray  # a lower bound on the equivalent number of independent, unweighted cases
    independent: np.ndarray  # whether the cases are in fact independent and unweighted
    widening: float = 1.0  # a factor on the standard error, for autocorrelated units


def critical_value(dof: Any, confidence: float) -> np.ndarray:
    """Return the two-sided critical value of Student's t."""
    return stdtrit(dof, (1 + confidence) / 2)


def wilson(share: Any, count: Any, quantile: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the Wilson score interval of a proportion, at the critical value `quantile`."""
    shrinkage = quantile**2 / count
    reach = np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4)
    return ((share + shrinkage / 2 - reach) / (1 + shrinkage)).clip(0, 1), (
        (share + shrinkage / 2 + reach) / (1 + shrinkage)
    ).clip(0, 1)


@np.errstate(all="ignore")
def estimate(
    draws: np.ndarray,
    support: EffectiveSize,
    confidence: float,
    bounds: Bounds = UNBOUNDED_RANGE,
    is_share: bool = False,
    upward_bias: float = 0.0,
) -> Estimates:
    """Return bootstrap t intervals, on a scale that respects the bounds. Proportions get Wilson's interval."""
    draws = np.where(np.isfinite(draws), draws, np.nan)
    draws.clip(*bounds, out=draws)
    value, units, width = draws[0], support.units, bounds[1] - bounds[0]
    variance = draws[1:].var(axis=0)
    # Replicates that differ only by rounding, as those of a perfect AUC do, must not seem correlated with others.
    is_constant = np.sqrt(variance) < ABSOLUTE_TOLERANCE * (width if np.isfinite(width) else np.abs(value))
    draws[1:, is_constant], variance[is_constant] = value[is_constant], 0
    # Exponential weights understate a mean's variance by (n - 1) / (n + 1). One unit alone shows no spread.
    dof = np.where(units > 1.5, np.maximum(units - 1, 1), np.nan)
    error = support.widening * np.sqrt(variance * (units + 1) / dof)
    low, high = _bounded_interval(bounds, value, critical_value(dof, confidence) * error)
    low = np.maximum(low - upward_bias * error, bounds[0])

    if np.isfinite(width):
        part = (value - bounds[0]) / width
        at_a_bound = np.minimum(part, 1 - part) < BOUND_TOLERANCE
        by_count = at_a_bound | (is_share & (support.independent | ~(error > BOUND_TOLERANCE)))
        count = np.where(by_count, support.cases, part * (1 - part) / error**2)
        dof = np.where(by_count, NORMAL_DOF, dof)
        ends = wilson(part, count, np.where(by_count, ndtri((1 + confidence) / 2), critical_value(dof, confidence)))
        low, high = np.where(by_count | is_share, bounds[0] + width * np.array(ends), (low, high))
    return Estimates(draws, np.minimum(low, value), np.maximum(high, value), dof, confidence)


@np.errstate(all="ignore")
def widen_macro_average(mean: Estimates, parts: np.ndarray, cases: np.ndarray) -> Estimates:
    """Widen the interval of a macro average for classes at 0 or 1, whose replicates have no variance.

    `parts` and `cases` have one row per class. Each such class adds its Wilson margin in quadrature (Zou and
    Donner's MOVER), so that 1 correct case of 1 is not taken as certain.
    """
    classes = np.isfinite(parts).sum(axis=0)
    at_a_bound = (np.minimum(parts, 1 - parts) < BOUND_TOLERANCE) & (cases > 0)
    # A rule that always decides one class has a mean recall of exactly 1 / classes, in any sample.
    at_a_bound &= ~((mean.reach == 0) & np.isclose(mean.value * classes, 1))
    ends = wilson(parts, cases, ndtri((1 + mean.confidence) / 2))
    down, up = (np.sqrt(np.sum((end - parts) ** 2, axis=0, where=at_a_bound)) / classes for end in ends)
    low = mean.value - np.hypot(mean.value - mean.low, down)
    high = mean.value + np.hypot(mean.high - mean.value, up)
    return replace(mean, low=low.clip(min=0), high=high.clip(max=1))


def _bounded_interval(bounds: Bounds, value: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return value ± reach, on the logit scale between two bounds and on the log scale with one."""
    (floor, ceiling), offsets = bounds, np.array([-reach, reach])
    above, below = value - floor, ceiling - value
    if np.isfinite(floor) and np.isfinite(ceiling):
        width = ceiling - floor
        ends = floor + width * expit(logit(above / width) + offsets * width / (above * below))
    elif np.isfinite(floor):
        ends = floor + above * np.exp(offsets / above)
    elif np.isfinite(ceiling):
        ends = ceiling - below * np.exp(-offsets / below)
    else:
        ends = value + offsets
    low, high = np.where(reach == 0, value, ends)
    return low, high


@np.errstate(all="ignore")
def difference(first: Estimates, second: Estimates, *, independent: bool = False) -> Estimates:
    """Return first - second, paired through their replicates unless they are `independent`.

    The interval combines the two intervals and their correlation (Newcombe's method), so it keeps its coverage
    where one of them is asymmetric, as for 0 of 5.
    """
    a, b = (each.draws[: min(len(first.draws), len(second.draws))] for each in (first, second))
    rho = np.zeros(a.shape[1]) if independent else correlation(a[1:], b[1:])

    dof = np.minimum(first.dof, second.dof)
    # Highly correlated estimates share their skew, which cancels. Wilson intervals keep it, to guard small counts.
    skew_cancelled = np.where(dof < NORMAL_DOF, rho.clip(min=0) ** 2, 0)

    def combined(own: np.ndarray, opposite: np.ndarray, alongside: np.ndarray) -> np.ndarray:
        other = opposite + skew_cancelled * (alongside - opposite)
        return np.sqrt((own - other) ** 2 + 2 * (1 - rho) * own * other)

    draws, (down, up) = a - b, (second.value - second.low, second.high - second.value)
    shorter_margin = np.minimum(first.value - first.low, first.high - first.value)  # the other may be almost infinite
    draws[np.abs(draws) <= RELATIVE_TOLERANCE * np.fmax(np.abs(a), shorter_margin)] = 0
    low = draws[0] - combined(first.value - first.low, up, down)
    high = draws[0] + combined(first.high - first.value, down, up)
    return Estimates(draws, low, high, dof, first.confidence)


@np.errstate(all="ignore")
def correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the Pearson correlation of each pair of columns; 0 where one is constant."""
    a, b = first - first.mean(axis=0), second - second.mean(axis=0)
    found = np.nan_to_num((a * b).sum(axis=0) / np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0)))
    return np.where(found > 1 - ABSOLUTE_TOLERANCE, 1, found.clip(min=-1))  # a root would magnify the rounding
