"""How closely one column, or a sum of a few, follows an outcome."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from auditor.stats.binning import crosstab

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
    usual = counts.sum(axis=(0, 1)) / counts.sum()
    right, pairs = _ranked_rightly(counts[0], counts[1], usual) + _ranked_rightly(counts[1], counts[0], usual)
    return float(over_classes(right[pairs > 0] / pairs[pairs > 0])) if pairs.any() else np.nan


@np.errstate(all="ignore")
def held_back_auc(learnt: np.ndarray, held_back: np.ndarray) -> np.ndarray:
    """The same one way only, for each class. Both tables are indexed by bin and class."""
    right, pairs = _ranked_rightly(learnt, held_back, learnt.sum(axis=0) / learnt.sum())
    return right / pairs


def _ranked_rightly(learnt: np.ndarray, judged: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Of the pairs of a class's member and another case: those that the learnt shares put in order, and all."""
    shares = (learnt + usual) / (learnt.sum(axis=1, keepdims=True) + 1)
    above = (np.sign(shares[:, None] - shares) + 1) / 2
    others = judged.sum(axis=1, keepdims=True) - judged
    return np.array([np.einsum("ik,ijk,jk->k", judged, above, others), judged.sum(axis=0) * others.sum(axis=0)])


def held_out_correlation(bins: np.ndarray, size: int, half: np.ndarray, outcome: np.ndarray) -> float:
    """The root of the R² of predicting each half from the other half's mean outcome in the same bin."""
    sums, rows = (crosstab((half, bins), (2, size), each) for each in (outcome, None))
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
