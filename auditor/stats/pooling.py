"""Random-effects meta-analysis of one metric over several sites."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, expit, logit, ndtr, ndtri

from auditor.stats.estimates import BOUND_TOLERANCE, critical_value
from auditor.stats.metric import Bounds

MIN_SITES = 2
MIN_SITES_FOR_RANGE = 3  # from two, the spread of sites has one degree of freedom
QUANTILES = 400  # of the between-site variance, over which the prediction interval is integrated
BISECTIONS = 60


class RandomEffects(NamedTuple):
    mean: float
    low: float
    high: float
    new_low: float  # the prediction interval for the true value at a new site; NaN from too few sites
    new_high: float
    between_variance: float  # τ², on the scale of pooling
    i_squared: float
    p_value: float  # of Cochran's Q, against sites that are alike


def random_effects(effects: np.ndarray, variances: np.ndarray, confidence: float) -> RandomEffects:
    """Pool independent estimates under a normal model of their true values.

    The between-site variance is Paule and Mandel's. The mean has the Hartung-Knapp interval, never narrower than that
    of a common effect. The prediction interval averages over the confidence distribution of the variance that the
    Q-profile gives: plugging in its estimate covers too seldom, since that is often 0 by chance.
    """
    dof = len(effects) - 1

    def fitted(between: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the mean, its variance and the generalised Q, at each between-site variance."""
        weights = 1 / (variances + between[:, None])
        mean = weights @ effects / weights.sum(axis=1)
        return mean, 1 / weights.sum(axis=1), (weights * (effects - mean[:, None]) ** 2).sum(axis=1)

    wanted = np.array([dof, *chdtri(dof, (np.arange(QUANTILES) + 0.5) / QUANTILES)])
    between = _bisect(lambda at: fitted(at)[2] > wanted, np.zeros(len(wanted)), dof * effects.var(ddof=1) / wanted)
    mean, variance, _ = fitted(between)
    reach, q = critical_value(dof, confidence) * np.sqrt(variance[0]), fitted(np.zeros(1))[2][0]

    new = np.full(2, np.nan)
    if len(effects) >= MIN_SITES_FOR_RANGE:
        spread, tails = np.sqrt(between + variance)[1:], np.array([1 - confidence, 1 + confidence]) / 2
        ends = mean[1:] + ndtri(tails)[:, None] * spread
        new = _bisect(lambda at: ndtr((at[:, None] - mean[1:]) / spread).mean(axis=1) < tails, ends.min(1), ends.max(1))
    low, high = mean[0] - reach, mean[0] + reach
    new_low, new_high = np.minimum(new[0], low), np.maximum(new[1], high)
    return RandomEffects(mean[0], low, high, new_low, new_high, between[0], 1 - dof / max(q, dof), chdtrc(dof, q))


def _bisect(is_too_low: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray) -> np.ndarray:
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        below = is_too_low(middle)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return low


@np.errstate(all="ignore")
def effects_of(
    value: np.ndarray, low: np.ndarray, high: np.ndarray, bounds: Bounds, confidence: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return estimates on the scale of pooling, with the variances that their intervals imply; NaN where unusable.

    An estimate on a bound, such as a recall of 1, moves to the middle of its interval: leaving it out would bias the
    mean.
    """
    on_floor, on_ceiling = (np.abs(value - bound) < BOUND_TOLERANCE for bound in bounds)
    effects, low, high = (
        unbounded(each, bounds) for each in (np.where(on_floor | on_ceiling, (low + high) / 2, value), low, high)
    )
    reach = np.select([on_floor, on_ceiling], [high - effects, effects - low], (high - low) / 2)
    is_usable = np.isfinite(effects) & np.isfinite(reach) & (reach > 0)
    return np.where(is_usable, effects, np.nan), (reach / ndtri((1 + confidence) / 2)) ** 2


def unbounded(values: np.ndarray, bounds: Bounds) -> np.ndarray:
    """Return values on the scale of pooling: the logit between two bounds, and the logarithm beside one."""
    floor, ceiling = bounds
    if np.isfinite(floor):
        return logit((values - floor) / (ceiling - floor)) if np.isfinite(ceiling) else np.log(values - floor)
    return -np.log(ceiling - values) if np.isfinite(ceiling) else values


def bounded(values: np.ndarray, bounds: Bounds) -> np.ndarray:
    """Invert `unbounded`."""
    floor, ceiling = bounds
    if np.isfinite(floor):
        return floor + ((ceiling - floor) * expit(values) if np.isfinite(ceiling) else np.exp(values))
    return ceiling - np.exp(-values) if np.isfinite(ceiling) else values
