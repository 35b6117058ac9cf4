"""Measures of how well one column, or a few, predict an outcome."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from auditor.stats.binning import crosstab

MAX_TERMS = 6
MAX_CANDIDATES = 100
ROWS_PER_TERM = 10


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """Return mid-ranks scaled to between 0 and 1. Ties share their mean rank."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(values))[place]


def held_out_auc(counts: np.ndarray, over_classes: Callable = np.mean) -> float:
    """Return the two-fold cross-validated one-vs-rest ROC AUC of predicting the class from the bin.

    `counts` is indexed by fold, bin and class.
    """
    prior = counts.sum(axis=(0, 1)) / counts.sum()
    concordant, pairs = _concordant_pairs(counts[0], counts[1], prior) + _concordant_pairs(counts[1], counts[0], prior)
    return float(over_classes(concordant[pairs > 0] / pairs[pairs > 0])) if pairs.any() else np.nan


@np.errstate(all="ignore")
def held_back_auc(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Return each class's one-vs-rest ROC AUC on a single split. Both counts are indexed by bin and class."""
    concordant, pairs = _concordant_pairs(train, test, train.sum(axis=0) / train.sum())
    return concordant / pairs


def _concordant_pairs(train: np.ndarray, test: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return each class's concordant pairs and total pairs in `test`, scoring bins by smoothed rates in `train`."""
    shares = (train + prior) / (train.sum(axis=1, keepdims=True) + 1)
    above = (np.sign(shares[:, None] - shares) + 1) / 2
    others = test.sum(axis=1, keepdims=True) - test
    return np.array([np.einsum("ik,ijk,jk->k", test, above, others), test.sum(axis=0) * others.sum(axis=0)])


def held_out_correlation(bins: np.ndarray, size: int, half: np.ndarray, outcome: np.ndarray) -> float:
    """Return the square root of the two-fold cross-validated R² of predicting the outcome by its bin's mean."""
    sums, rows = (crosstab((half, bins), (2, size), each) for each in (outcome, None))
    means = np.where(rows > 0, sums / np.maximum(rows, 1), outcome.mean())
    return float(np.sqrt(np.maximum(1 - np.mean((outcome - means[1 - half, bins]) ** 2) / outcome.var(), 0)))


class LinearFit(NamedTuple):
    columns: np.ndarray
    weights: np.ndarray
    fitted: np.ndarray
    outcome: np.ndarray  # of the complete cases


def combinations(x: np.ndarray, outcome: np.ndarray) -> list[LinearFit]:
    """Return least-squares fits on the top 1, 2, 3... columns, ranked by standardised coefficient in a joint fit."""
    centred = np.nan_to_num((x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0), posinf=0, neginf=0)
    y = outcome - outcome.mean()
    kept = np.argsort(-np.abs(y @ centred), kind="stable")[: min(MAX_CANDIDATES, len(y) // ROWS_PER_TERM)]
    if not len(kept):
        return []
    gram, moments = centred[:, kept].T @ centred[:, kept], y @ centred[:, kept]
    order = kept[np.argsort(-np.abs(np.linalg.lstsq(gram, moments, rcond=1e-12)[0]), kind="stable")]
    found = []
    for columns in (order[:count] for count in range(1, min(MAX_TERMS, len(order)) + 1)):
        is_complete = ~np.isnan(x[:, columns]).any(axis=1)
        if is_complete.sum() < max(ROWS_PER_TERM * (1 + len(columns)), len(y) / 2):
            break
        terms, target = x[is_complete][:, columns], outcome[is_complete]
        terms = terms - terms.mean(axis=0)
        weights = np.linalg.lstsq(terms, target - target.mean(), rcond=None)[0]
        found.append(LinearFit(columns, weights, terms @ weights + target.mean(), target))
    return found


def auc(score: np.ndarray, is_event: np.ndarray) -> float:
    """Return the unweighted ROC AUC, from the Mann-Whitney rank sum."""
    ranks = mid_ranks(score)
    return float(0.5 + ranks[is_event].mean() - ranks[~is_event].mean())
