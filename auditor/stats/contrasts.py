"""Comparisons between groups and between periods: pooling, ratios, conservative p-values and change points."""

from typing import Any

import numpy as np
from scipy.special import stdtr

from auditor.stats.estimates import Estimates, correlation
from auditor.stats.sums import Sums

TINY = 1e-300  # a floor for divisors, so that 0 / 0 is 0


def together(sums: Sums) -> Sums:
    """Return the sums of all groups pooled into one."""
    return sums.regrouped(lambda values: values.sum(axis=-1, keepdims=True))


def pooled(sums: Sums, host: np.ndarray) -> Sums:
    """Return the sums with each group `i` merged into group `host[i]`."""
    merged = np.flatnonzero(host != np.arange(len(host)))

    def move(values: np.ndarray) -> np.ndarray:
        moved = values.copy()
        np.add.at(moved.T, host[merged], values.T[merged])
        moved[..., merged] = 0
        return moved

    return sums.regrouped(move) if len(merged) else sums


@np.errstate(all="ignore")
def ratio(first: Estimates, second: Estimates) -> Estimates:
    """Return first / second for non-negative estimates; NaN where the second is 0.

    The interval is recovered from the two intervals and their correlation (Donner and Zou's MOVER), so that a
    numerator of 0 in 5 still gives it a width.
    """
    rho = correlation(first.draws[1:], second.draws[1:])
    a, b = first.value, second.value

    def end(margin_a: np.ndarray, margin_b: np.ndarray, side: int) -> np.ndarray:
        """Solve (a - r b)² = margin_a² + r² margin_b² - 2 r rho margin_a margin_b for r."""
        middle, square, constant = a * b - rho * margin_a * margin_b, b**2 - margin_b**2, a**2 - margin_a**2
        far = middle + np.sqrt(np.maximum(middle**2 - square * constant, 0))
        if side < 0:
            return np.where(constant > 0, constant / far, 0.0)
        return np.where(square > 0, far / square, np.inf)

    draws = np.where(b > 0, first.draws / second.draws, np.nan)
    low = np.minimum(end(a - first.low, second.high - b, -1), draws[0])
    high = np.maximum(end(first.high - a, b - second.low, 1), draws[0])
    return Estimates(draws, low, high, np.minimum(first.dof, second.dof), first.confidence)


@np.errstate(all="ignore")
def cautious_p_value(gap: Estimates, min_error: Any = 0.0) -> np.ndarray:
    """Return the larger of a difference's p-values from its interval and from its bootstrap standard error.

    After correction for many groups, the far tail decides. There the interval overstates the evidence of 3 in 20
    against a rare rate, and the bootstrap that of 0 in 20 against a common one. `min_error` is the standard error
    under the null hypothesis, where it is known.
    """
    return np.maximum(gap.p_value(), 2 * stdtr(gap.dof, -z_score(gap, min_error)))


def z_score(gap: Estimates, min_error: Any = 0.0) -> np.ndarray:
    """Return the absolute z-score of a difference, with `min_error` as a floor on its standard error."""
    return np.abs(gap.value) / np.maximum(gap.draws[1:].std(axis=0), min_error).clip(min=TINY)
