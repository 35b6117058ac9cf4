"""How far two distributions over the same bins lie apart."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from auditor.stats.estimates import critical
from auditor.stats.metric import ROWS
from auditor.stats.sums import Sums

SMALLEST_SHARE = 1e-4  # stands in for an empty bin, whose logarithm has no value


class Stability(NamedTuple):
    value: float
    low: float
    high: float
    by_chance: float
    p_value: float


def psi(before: np.ndarray, after: np.ndarray, floor: float = SMALLEST_SHARE) -> np.ndarray:
    """The population stability index of shares, along the last axis."""
    before, after = np.maximum(before, floor), np.maximum(after, floor)
    return ((after - before) * np.log(after / before)).sum(axis=-1)


def stability(before: Sums, after: Sums) -> Stability:
    """The PSI of two tallies by bin, with the part of it that is chance.

    The test is a chi-square on the shares, whose mean and degrees of freedom are matched to the replicates
    (Rao and Scott's second-order correction). So it allows for weights and for entities that repeat.
    """
    used = (before[ROWS][0] > 0) | (after[ROWS][0] > 0)
    if used.sum() < 2:
        return Stability(0.0, 0.0, 0.0, 0.0, 1.0)
    p, q = before.shares()[:, used], after.shares()[:, used]
    rows = np.array([before.rows.sum(), after.rows.sum()])
    dof = max(min(before.resampler.buckets, after.resampler.buckets, rows.min()) - 1, 1)
    understated = (dof + 2) / dof  # by exponential weights

    gaps = (q - p) / np.sqrt((p[0] + q[0]) / 2)
    covariance = np.cov(gaps[1:], rowvar=False) * understated
    by_chance = max(np.trace(covariance), (used.sum() - 1) * (1 / rows).sum())
    spread = (covariance**2).sum()
    degrees = np.trace(covariance) ** 2 / spread if spread > 0 else 1.0
    p_value = fdtrc(degrees, dof * degrees, (gaps[0] ** 2).sum() / by_chance)

    draws = psi(p, q, max(SMALLEST_SHARE, 0.5 / rows.min()))
    quantile, excess = critical(dof, before.resampler.confidence), max(draws[0] - by_chance, 0)
    reach = quantile * draws[1:].std() * np.sqrt(understated)
    # Near 0 the replicates vary too little. The root of a PSI has about the same error at any size.
    on_roots = (np.sqrt(excess) + quantile * np.sqrt(by_chance / (used.sum() - 1))) ** 2
    return Stability(draws[0], max(excess - reach, 0), max(excess + reach, on_roots, draws[0]), by_chance, p_value)


def wasserstein(edges: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
    """The area between two cumulative distributions, from each bin's weight (first row) and weighted sum (second).

    It is exact unless the two cross inside a bin, where it falls a little short.
    """
    weight, total = after / after[0].sum() - before / before[0].sum()
    area_up_to = edges * np.cumsum(weight)[:-1] - np.cumsum(total)[:-1]
    return float(np.abs(np.diff([0, *area_up_to, -total.sum()])).sum())
