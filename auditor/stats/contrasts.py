"""Comparisons between groups and between periods: pooling, ratios, conservative p-values and change points."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr

from auditor.stats.estimates import Estimates, correlation, difference
from auditor.stats.metric import Metric
from auditor.stats.significance import bonferroni
from auditor.stats.sums import ResampledSums

TINY = 1e-300  # a floor for divisors, so that 0 / 0 is 0


def pool_all(sums: ResampledSums) -> ResampledSums:
    """Return the sums of all groups pooled into one."""
    return sums.regrouped(lambda values: values.sum(axis=-1, keepdims=True))


def pool_into(sums: ResampledSums, host: np.ndarray) -> ResampledSums:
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
def conservative_p_value(gap: Estimates, min_error: Any = 0.0) -> np.ndarray:
    """Return the larger of a difference's p-values from its interval and from its bootstrap standard error.

    After correction for many groups, the far tail decides. There the interval overstates the evidence of 3 in 20
    against a rare rate, and the bootstrap that of 0 in 20 against a common one. `min_error` is the standard error
    under the null hypothesis, where it is known.
    """
    return np.maximum(gap.p_value(), 2 * stdtr(gap.dof, -z_score(gap, min_error)))


def z_score(gap: Estimates, min_error: Any = 0.0) -> np.ndarray:
    """Return the absolute z-score of a difference, with `min_error` as a floor on its standard error."""
    return np.abs(gap.value) / np.maximum(gap.draws[1:].std(axis=0), min_error).clip(min=TINY)


class ChangePoint(NamedTuple):
    first_after: int  # the first step after the change
    before: Estimates
    after: Estimates
    gap: Estimates
    p_value: float  # corrected for the points tried


@np.errstate(all="ignore")
def change_point(steps: ResampledSums, metric: Metric) -> ChangePoint | None:
    """Return the most significant single change point among consecutive steps; None if no split can be measured."""
    size = len(steps.rows)
    is_before = 1.0 * (np.arange(size)[:, None] < np.arange(1, size))
    before = steps.regrouped(lambda values: values @ is_before).measure(metric)
    after = steps.regrouped(lambda values: values @ (1 - is_before)).measure(metric)
    gap, each, counts = difference(after, before), steps.measure(metric), steps.count(metric)

    # A short segment can have a low variance by chance, so its standard error is at least the pooled one.
    known = np.isfinite(each.value) & (counts > 0)
    variance = np.nansum((each.draws[1:].var(axis=0) * counts**2)[known]) / counts[known].sum()
    error = np.sqrt(variance * (1 / (counts @ is_before) + 1 / (counts @ (1 - is_before))))
    error = np.maximum(error, gap.draws[1:].std(axis=0))
    z_scores = np.where(np.isfinite(gap.low), z_score(gap, error), np.nan)
    if np.isnan(z_scores).all():
        return None
    cut = int(np.nanargmax(z_scores))

    # Allow for period effects, such as the weather, which are not a lasting change.
    level = np.where(is_before[:, cut], before.value[cut], after.value[cut])
    overdispersion = ((each.value - level) ** 2 * counts)[known].sum() / variance / max(known.sum() - 2, 1)
    p_value = conservative_p_value(gap[cut], error[cut] * np.sqrt(np.fmax(overdispersion, 1)))[0]
    return ChangePoint(cut + 1, before[cut], after[cut], gap[cut], bonferroni(p_value, size - 1))
