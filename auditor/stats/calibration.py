"""Calibration statistics: smoothing, the Brier decomposition, the Jeffreys test and the conformal quantile."""

import numpy as np
from scipy.special import betainc

from auditor import environment
from auditor.stats.distribution import Distribution


def local_linear_smooth(x: np.ndarray, weight: np.ndarray, values: np.ndarray, span: float) -> np.ndarray:
    """Return the local linear regression of each row of `values` on ascending `x`, evaluated at `x`.

    The kernel is Gaussian in the weighted rank of `x`, with standard deviation `span`.
    """
    rank = (np.cumsum(weight) - weight / 2) / weight.sum()
    kernel = weight * np.exp(-0.5 * ((rank[:, None] - rank) / span) ** 2)
    kernel /= kernel.sum(axis=1, keepdims=True)
    centre = kernel @ x
    offsets = x - centre[:, None]
    variance = (kernel * offsets**2).sum(axis=1)
    lever = np.divide(x - centre, variance, out=np.zeros(len(x)), where=variance > 0)
    return values @ (kernel * (1 + lever[:, None] * offsets)).T


def brier_decomposition(d: Distribution) -> tuple[float, float, float]:
    """Return miscalibration, discrimination and uncertainty (the CORP decomposition, Dimitriadis et al. 2021)."""
    with environment.IMPORT_LOCK:
        from scipy.optimize import isotonic_regression

    def score(probability: np.ndarray | float) -> float:
        return float((d.events * (1 - probability) ** 2 + d.others * probability**2).sum() / d.weight.sum())

    recalibrated = score(isotonic_regression(d.events / d.weight, weights=d.weight).x)
    uncertainty = score(d.events.sum() / d.weight.sum())
    return score(d.value) - recalibrated, uncertainty - recalibrated, uncertainty


def jeffreys(observed: np.ndarray | float, cases: np.ndarray | float, predicted: np.ndarray | float) -> np.ndarray:
    """Return the Jeffreys test's p-value: the posterior probability that the true rate is at most the predicted one."""
    return betainc(observed * cases + 0.5, (1 - observed) * cases + 0.5, predicted)


def conformal_quantile(scores: np.ndarray, weights: np.ndarray, level: float) -> float:
    """Return the split-conformal quantile: with n equal weights, the ⌈(n + 1) level⌉-th smallest score."""
    order = np.argsort(scores)
    up_to = np.cumsum(weights[order])
    new_case = (weights**2).sum() / up_to[-1]
    place = np.searchsorted(up_to, level * (up_to[-1] + new_case) * (1 - 1e-12))
    return float(scores[order[place]]) if place < len(scores) else np.inf
