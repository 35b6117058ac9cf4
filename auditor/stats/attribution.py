"""Shapley values and LIME. A coalition is a mask of the inputs that keep the explained case's values."""

from math import comb

import numpy as np

MAX_EXACT_PLAYERS = 6  # players; with more, every coalition would cost more calls than sampling does
KERNEL_WIDTH = 0.75  # times the root of the number of players, as in LIME


def coalitions(players: int, backgrounds: int, rng: np.random.Generator) -> np.ndarray:
    """Return the masks to score for each background case.

    These are all coalitions or, with many players, the prefixes of a random permutation and of its reverse.
    """
    if players <= MAX_EXACT_PLAYERS:
        every = (np.arange(2**players)[:, None] >> np.arange(players)) & 1 == 1
        return np.broadcast_to(every, (backgrounds, *every.shape))
    place = rng.random((backgrounds, players)).argsort(axis=1)
    forwards = place[:, None, :] < np.arange(players + 1)[:, None]
    return np.concatenate([forwards, ~forwards[:, 1:-1]], axis=1)


def shapley(masks: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return Shapley values by background case and player. A row sums to the case's output minus the background's."""
    players = masks.shape[2]
    if players <= MAX_EXACT_PLAYERS:
        weights = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
        size = masks[0].sum(axis=1, keepdims=True)
        return values @ np.where(masks[0], weights[size - 1], -weights[size.clip(max=players - 1)])
    forwards = values[:, : players + 1]
    backwards = np.column_stack([forwards[:, -1], values[:, players + 1 :], forwards[:, 0]])
    joins_at = (~masks[:, : players + 1]).sum(axis=1) - 1
    return np.take_along_axis((np.diff(forwards) - np.diff(backwards)) / 2, joins_at, axis=1)


def lime_fit(masks: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the coefficients and R² of LIME's kernel-weighted linear fit (Ribeiro et al. 2016)."""
    weights = np.exp(-(~masks).sum(axis=1) / (KERNEL_WIDTH**2 * masks.shape[1]))
    design, root = np.column_stack([np.ones(len(masks)), masks]), np.sqrt(weights)
    solution = np.linalg.lstsq(design * root[:, None], values * root)[0]
    variation = weights @ (values - np.average(values, weights=weights)) ** 2
    return solution[1:], float(1 - weights @ (values - design @ solution) ** 2 / variation) if variation else np.nan


def attribution_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return the Pearson correlation of two attributions; NaN if there are too few, or one is constant."""
    if len(first) < 3 or not (np.ptp(first) > 0 and np.ptp(second) > 0):
        return np.nan
    return float(np.corrcoef(first, second)[0, 1])
