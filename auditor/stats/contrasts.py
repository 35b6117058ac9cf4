"""Comparisons between groups and between periods: pooling, ratios, change points and distribution shift."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtr

from auditor.stats.estimates import Estimates, correlation, critical_value, difference
from auditor.stats.metric import ROWS, Metric
from auditor.stats.significance import bonferroni
from auditor.stats.sums import ResampledSums

TINY = 1e-300  # a floor for divisors, so that 0 / 0 is 0
MIN_SHARE = 1e-4  # stands in for an empty bin, whose logarithm has no value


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


class Stability(NamedTuple):
    value: float
    low: float
    high: float
    by_chance: float  # the PSI expected with no shift
    p_value: float


def psi(before: np.ndarray, after: np.ndarray, floor: float = MIN_SHARE) -> np.ndarray:
    """Return the population stability index of two arrays of shares, along the last axis."""
    before, after = np.maximum(before, floor), np.maximum(after, floor)
    return ((after - before) * np.log(after / before)).sum(axis=-1)


def psi_test(before: ResampledSums, after: ResampledSums) -> Stability:
    """Return the PSI of two tallies by bin, with its interval, its null expectation and a p-value.

    The test is a chi-square on the shares, whose mean and degrees of freedom are matched to the replicates
    (Rao and Scott's second-order correction). So it allows for weights and for entities that repeat.
    """
    used = (before[ROWS][0] > 0) | (after[ROWS][0] > 0)
    if used.sum() < 2:
        return Stability(0.0, 0.0, 0.0, 0.0, 1.0)
    p, q = before.shares()[:, used], after.shares()[:, used]
    rows = np.array([before.rows.sum(), after.rows.sum()])
    dof = max(min(before.resampler.buckets, after.resampler.buckets, rows.min()) - 1, 1)
    variance_correction = (dof + 2) / dof  # exponential weights understate the variance

    gaps = (q - p) / np.sqrt((p[0] + q[0]) / 2)
    covariance = np.cov(gaps[1:], rowvar=False) * variance_correction
    by_chance = max(np.trace(covariance), (used.sum() - 1) * (1 / rows).sum())
    spread = (covariance**2).sum()
    degrees = np.trace(covariance) ** 2 / spread if spread > 0 else 1.0
    p_value = fdtrc(degrees, dof * degrees, (gaps[0] ** 2).sum() / by_chance)

    draws = psi(p, q, max(MIN_SHARE, 0.5 / rows.min()))
    quantile, excess = critical_value(dof, before.resampler.confidence), max(draws[0] - by_chance, 0)
    margin = quantile * draws[1:].std() * np.sqrt(variance_correction)
    # Near 0 the replicates vary too little. The root of a PSI has about the same error at any size.
    high_on_root_scale = (np.sqrt(excess) + quantile * np.sqrt(by_chance / (used.sum() - 1))) ** 2
    return Stability(
        draws[0], max(excess - margin, 0), max(excess + margin, high_on_root_scale, draws[0]), by_chance, p_value
    )


def wasserstein(edges: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
    """Return the Wasserstein-1 distance, from each bin's weight (row 0) and weighted sum (row 1).

    It is exact unless the two CDFs cross inside a bin, where it is slightly too low.
    """
    weight, total = after / after[0].sum() - before / before[0].sum()
    area_up_to = edges * np.cumsum(weight)[:-1] - np.cumsum(total)[:-1]
    return float(np.abs(np.diff([0, *area_up_to, -total.sum()])).sum())
