"""Sets one group against another: sums regrouped, ratios with intervals, and p-values that hold in the far tail."""

from typing import Any

import numpy as np
from scipy.special import stdtr

from auditor.stats.estimates import Estimates, correlation
from auditor.stats.sums import Sums

TINY = 1e-300  # a divisor that leaves 0 as it is


def together(sums: Sums) -> Sums:
    """All the groups as one."""
    return sums.regrouped(lambda values: values.sum(axis=-1, keepdims=True))


def pooled(sums: Sums, host: np.ndarray) -> Sums:
    """Move each group's cases into the group that `host` names for it."""
    guests = np.flatnonzero(host != np.arange(len(host)))

    def move(values: np.ndarray) -> np.ndarray:
        moved = values.copy()
        np.add.at(moved.T, host[guests], values.T[guests])
        moved[..., guests] = 0
        return moved

    return sums.regrouped(move) if len(guests) else sums


@np.errstate(all="ignore")
def ratio(first: Estimates, second: Estimates) -> Estimates:
    """First over second, for estimates that are not negative. NaN where the second is 0.

    The interval is recovered from the two intervals and their correlation (Donner and Zou's method), so that
    0 of 5 over anything still has a width.
    """
    rho = correlation(first.draws[1:], second.draws[1:])
    a, b = first.value, second.value

    def end(reach_a: np.ndarray, reach_b: np.ndarray, side: int) -> np.ndarray:
        """The root of (a - r b)² = reach_a² + r² reach_b² - 2 r rho reach_a reach_b."""
        middle, square, constant = a * b - rho * reach_a * reach_b, b**2 - reach_b**2, a**2 - reach_a**2
        far = middle + np.sqrt(np.maximum(middle**2 - square * constant, 0))
        if side < 0:
            return np.where(constant > 0, constant / far, 0.0)
        return np.where(square > 0, far / square, np.inf)

    draws = np.where(b > 0, first.draws / second.draws, np.nan)
    low = np.minimum(end(a - first.low, second.high - b, -1), draws[0])
    high = np.maximum(end(first.high - a, b - second.low, 1), draws[0])
    return Estimates(draws, low, high, np.minimum(first.dof, second.dof), first.confidence)


@np.errstate(all="ignore")
def cautious_p_value(gap: Estimates, least_error: Any = 0.0) -> np.ndarray:
    """The larger of the p-values from a difference's interval and from the spread of its replicates.

    Corrected for many groups, a p-value is read far out in its tail. There the interval overstates the evidence
    of 3 in 20 against a rare rate, and the spread that of 0 in 20 against a common one. `least_error` is the
    standard error that chance alone would give, where theory says it.
    """
    return np.maximum(gap.p_value(), 2 * stdtr(gap.dof, -in_errors(gap, least_error)))


def in_errors(gap: Estimates, least_error: Any = 0.0) -> np.ndarray:
    """The size of a difference, in standard deviations of its replicates or, if that is larger, in `least_error`."""
    return np.abs(gap.value) / np.maximum(gap.draws[1:].std(axis=0), least_error).clip(min=TINY)
