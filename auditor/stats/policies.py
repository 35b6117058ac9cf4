"""Choosing whom to act on, and where the best choice changes."""

import numpy as np

from auditor.stats.binning import from_each_upwards
from auditor.stats.distribution import Distribution


def cut_for_top(scores: Distribution, weight: float) -> tuple[float, float]:
    """The score above which this much weight lies, and the share of the cases tied there that it takes."""
    up_to = scores.up_to(scores.weight)
    passed = up_to[-1] - weight
    cell = min(int(np.searchsorted(up_to, passed)), len(up_to) - 1)
    return scores.value[cell], float(np.clip((up_to[cell] - passed) / scores.weight[cell], 0, 1))


def acted_on(score: np.ndarray, cut: float, share_of_ties: float) -> np.ndarray:
    """The decisions at such a cut. Cases that tie there are each acted on in part."""
    return (score > cut) + share_of_ties * (score == cut)


def best_cut(score: np.ndarray, gain: np.ndarray) -> float:
    """The threshold at which the flagged cases gain most in all; infinite where it is best to flag none.

    It is the roundest number that lies between the two scores that it parts.
    """
    values, cell = np.unique(score, return_inverse=True)
    totals = from_each_upwards(np.bincount(cell, gain))
    if totals[best := int(totals.argmax())] <= 0:
        return np.inf
    lowest = values[best]
    below = values[best - 1] if best else lowest - (np.ptp(values) or 1) / 100
    rounded = (float(f"{(below + lowest) / 2:.{digits}g}") for digits in range(1, 17))
    return next((each for each in rounded if below < each <= lowest), float(lowest))


def best_shift(errors: np.ndarray, over: np.ndarray, under: np.ndarray) -> float:
    """What to add to every prediction for the least cost: at fixed prices, the under / (over + under) quantile."""
    order = np.argsort(errors)
    place = np.searchsorted(np.cumsum((over + under)[order]), under.sum())
    return float(errors[order[min(place, len(order) - 1)]])


def crossings(values: np.ndarray, slopes: np.ndarray, best: int) -> list[tuple[float, int]]:
    """Given straight lines: the nearest step down and the nearest step up at which another overtakes the best."""
    steeper = slopes - slopes[best]
    steps = np.divide(values[best] - values, steeper, out=np.full(len(values), np.nan), where=np.abs(steeper) > 1e-12)
    sides = ([(step, i) for i, step in enumerate(steps) if sign * step > 0] for sign in (-1, 1))
    return [min(side, key=lambda each: abs(each[0])) for side in sides if side]
