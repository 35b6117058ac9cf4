"""Measures of how well one column, or a few, predict an outcome."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from auditor.stats.binning import crosstab

MAX_TERMS = 6
MAX_CANDIDATES = 100
ROWS_PER_TERM = 10
RIDGE_PENALTY = 10.0  # the L2 penalty, in rows; it shrinks sparse bins towards the mean


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """Return mid-ranks scaled to between 0 and 1. Ties share their mean rank."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(values))[place]


def cross_validated_auc(counts: np.ndarray, over_classes: Callable = np.mean) -> float:
    """Return the two-fold cross-validated one-vs-rest ROC AUC of predicting the class from the bin.

    `counts` is indexed by fold, bin and class.
    """
    prior = counts.sum(axis=(0, 1)) / counts.sum()
    concordant, pairs = _concordant_pairs(counts[0], counts[1], prior) + _concordant_pairs(counts[1], counts[0], prior)
    return float(over_classes(concordant[pairs > 0] / pairs[pairs > 0])) if pairs.any() else np.nan


@np.errstate(all="ignore")
def holdout_auc(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Return each class's one-vs-rest ROC AUC on a single split. Both counts are indexed by bin and class."""
    concordant, pairs = _concordant_pairs(train, test, train.sum(axis=0) / train.sum())
    return concordant / pairs


def _concordant_pairs(train: np.ndarray, test: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return each class's concordant pairs and total pairs in `test`, scoring bins by smoothed rates in `train`."""
    shares = (train + prior) / (train.sum(axis=1, keepdims=True) + 1)
    above = (np.sign(shares[:, None] - shares) + 1) / 2
    others = test.sum(axis=1, keepdims=True) - test
    return np.array([np.einsum("ik,ijk,jk->k", test, above, others), test.sum(axis=0) * others.sum(axis=0)])


def cross_validated_correlation(bins: np.ndarray, size: int, half: np.ndarray, outcome: np.ndarray) -> float:
    """Return the square root of the two-fold cross-validated R² of predicting the outcome by its bin's mean."""
    sums, rows = (crosstab((half, bins), (2, size), each) for each in (outcome, None))
    means = np.where(rows > 0, sums / np.maximum(rows, 1), outcome.mean())
    return float(np.sqrt(np.maximum(1 - np.mean((outcome - means[1 - half, bins]) ** 2) / outcome.var(), 0)))


class LinearFit(NamedTuple):
    columns: np.ndarray
    weights: np.ndarray
    fitted: np.ndarray
    outcome: np.ndarray  # of the complete cases


def nested_linear_fits(x: np.ndarray, outcome: np.ndarray) -> list[LinearFit]:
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


@dataclass(frozen=True, eq=False)
class OneHotDesign:
    """The one-hot design matrix of binned features. One solve fits any number of targets."""

    matrix: np.ndarray
    owner: np.ndarray  # the feature of each column

    @classmethod
    def of(cls, codes: list[np.ndarray], sizes: list[int]) -> Self:
        matrix = np.zeros((len(codes[0]), sum(sizes)), np.float32)
        for start, each in zip(np.cumsum(sizes) - sizes, codes, strict=True):
            matrix[np.arange(len(each)), start + each.astype(np.intp)] = 1
        return cls(matrix, np.repeat(np.arange(len(sizes)), sizes))

    def fit(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the ridge coefficients fitted on `rows`, with one column per target."""
        x, y = self.matrix[rows], targets[rows] - targets[rows].mean(axis=0)
        gram = (x.T @ x).astype(float) + RIDGE_PENALTY * np.eye(x.shape[1])
        return np.linalg.solve(gram, x.T @ y.astype(np.float32)).astype(np.float32)


def auc_range(score: np.ndarray, actual: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Return the lowest and highest ROC AUC over all imputations of the outcomes that are NaN.

    The AUC is a rank sum of the events. For a given number of events it is extreme when the unknown cases with the
    highest, or the lowest, scores are the events, so only those imputations are tried.
    """
    _, place = np.unique(score, return_inverse=True)
    tied = np.bincount(place, weight)
    rank_sum = weight * (tied.cumsum() - tied / 2)[place]
    unknown = np.flatnonzero(np.isnan(actual))
    rising, ends = unknown[np.argsort(score[unknown], kind="stable")], []
    for order in (rising, rising[::-1]):
        events, ranks = (each[actual == 1].sum() + np.append(0, each[order].cumsum()) for each in (weight, rank_sum))
        pairs = events * (weight.sum() - events)
        ends.append((ranks - events**2 / 2)[pairs > 1e-9] / pairs[pairs > 1e-9])
    return float(ends[0].min()), float(ends[1].max())
