"""Distances between two distributions over the same bins."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from auditor.stats.estimates import critical_value
from auditor.stats.metric import ROWS
from auditor.stats.sums import ResampledSums

MIN_SHARE = 1e-4  # stands in for an empty bin, whose logarithm has no value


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
