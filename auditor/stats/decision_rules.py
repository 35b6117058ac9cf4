"""Decision rules: capacity cut-offs, optimal thresholds and break-even points."""

import numpy as np

from auditor.stats.binning import reverse_cumsum
from auditor.stats.distribution import Distribution


def top_weight_threshold(scores: Distribution, weight: float) -> tuple[float, float]:
    """Return the threshold that selects this much weight, and the share of the cases tied there that is selected."""
    up_to = scores.up_to(scores.weight)
    passed = up_to[-1] - weight
    cell = min(int(np.searchsorted(up_to, passed)), len(up_to) - 1)
    return scores.value[cell], float(np.clip((up_to[cell] - passed) / scores.weight[cell], 0, 1))


def fractional_decisions(score: np.ndarray, cut: float, share_of_ties: float) -> np.ndarray:
    """Return the decisions at a threshold, with tied cases selected fractionally."""
    return (score > cut) + share_of_ties * (score == cut)


def best_threshold(score: np.ndarray, gain: np.ndarray) -> float:
    """Return the threshold that maximises the flagged cases' total gain; infinite if it is best to flag none.

    Of the equivalent thresholds between two adjacent scores, it is one with few digits.
    """
    values, cell = np.unique(score, return_inverse=True)
    totals = reverse_cumsum(np.bincount(cell, gain))
    if totals[best := int(totals.argmax())] <= 0:
        return np.inf
    lowest = values[best]
    below = values[best - 1] if best else lowest - (np.ptp(values) or 1) / 100
    rounded = (float(f"{(below + lowest) / 2:.{digits}g}") for digits in range(1, 17))
    return next((each for each in rounded if below < each <= lowest), float(lowest))


def best_offset(errors: np.ndarray, over: np.ndarray, under: np.ndarray) -> float:
    """Return the offset to all predictions that minimises cost: the newsvendor quantile of the errors."""
    order = np.argsort(errors)
    place = np.searchsorted(np.cumsum((over + under)[order]), under.sum())
    return float(errors[order[min(place, len(order) - 1)]])


def crossings(values: np.ndarray, slopes: np.ndarray, best: int) -> list[tuple[float, int]]:
    """Return the nearest negative and positive x at which another line overtakes line `best`, each with its index."""
    steeper = slopes - slopes[best]
    steps = np.divide(values[best] - values, steeper, out=np.full(len(values), np.nan), where=np.abs(steeper) > 1e-12)
    sides = ([(step, i) for i, step in enumerate(steps) if sign * step > 0] for sign in (-1, 1))
    return [min(side, key=lambda each: abs(each[0])) for side in sides if side]
