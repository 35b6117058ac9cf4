"""How closely one column, or a sum of a few, follows an outcome."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MOST_TERMS = 6
CANDIDATES = 100
ROWS_A_TERM = 10


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """From 0 to 1; equal values share one."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(values))[place]


def held_out_auc(counts: np.ndarray, over_classes: Callable = np.mean) -> float:
    """The ROC AUC, class against rest, of ranking each half's bins by the other half's outcomes.

    `counts` is indexed by half, bin and class.
    """
    others = counts.sum(axis=2, keepdims=True) - counts
    usual = counts.sum(axis=(0, 1)) / counts.sum()
    rates = ((counts + usual) / (counts + others + 1))[::-1]
    above = (np.sign(rates[:, :, None] - rates[:, None]) + 1) / 2
    pairs = (counts.sum(axis=1) * others.sum(axis=1)).sum(axis=0)
    right = np.einsum("hik,hjk,hijk->k", counts, others, above)
    return float(over_classes(right[pairs > 0] / pairs[pairs > 0])) if pairs.any() else np.nan


def held_out_correlation(bins: np.ndarray, size: int, half: np.ndarray, outcome: np.ndarray) -> float:
    """The root of the R² of predicting each half from the other half's mean outcome in the same bin."""
    cell = half * size + bins
    sums, rows = (np.bincount(cell, each, 2 * size).reshape(2, size) for each in (outcome, None))
    means = np.where(rows > 0, sums / np.maximum(rows, 1), outcome.mean())
    return float(np.sqrt(np.maximum(1 - np.mean((outcome - means[1 - half, bins]) ** 2) / outcome.var(), 0)))


class Combination(NamedTuple):
    columns: np.ndarray
    weights: np.ndarray
    fitted: np.ndarray
    outcome: np.ndarray  # of the rows that have all of the columns


def combinations(x: np.ndarray, outcome: np.ndarray) -> list[Combination]:
    """Least-squares fits on the one, two, three... columns that weigh most in a fit on all of them."""
    centred = np.nan_to_num((x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0), posinf=0, neginf=0)
    y = outcome - outcome.mean()
    kept = np.argsort(-np.abs(y @ centred), kind="stable")[: min(CANDIDATES, len(y) // ROWS_A_TERM)]
    if not len(kept):
        return []
    gram, moments = centred[:, kept].T @ centred[:, kept], y @ centred[:, kept]
    order = kept[np.argsort(-np.abs(np.linalg.lstsq(gram, moments, rcond=1e-12)[0]), kind="stable")]
    found = []
    for columns in (order[:count] for count in range(1, min(MOST_TERMS, len(order)) + 1)):
        whole = ~np.isnan(x[:, columns]).any(axis=1)
        if whole.sum() < max(ROWS_A_TERM * (1 + len(columns)), len(y) / 2):
            break
        terms, target = x[whole][:, columns], outcome[whole]
        terms = terms - terms.mean(axis=0)
        weights = np.linalg.lstsq(terms, target - target.mean(), rcond=None)[0]
        found.append(Combination(columns, weights, terms @ weights + target.mean(), target))
    return found


def auc(score: np.ndarray, is_event: np.ndarray) -> float:
    ranks = mid_ranks(score)
    return float(0.5 + ranks[is_event].mean() - ranks[~is_event].mean())
