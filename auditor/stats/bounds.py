"""Measures of how well one column, or a few, predict an outcome."""

import numpy as np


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
