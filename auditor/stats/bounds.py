"""The range of a result when some outcomes are unknown."""

import numpy as np


def auc_range(score: np.ndarray, actual: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The least and the greatest ROC AUC over every way of filling in the outcomes that are NaN.

    The AUC is a sum of the events' ranks. For a given number of events, it is extreme when the unknown cases with the
    highest, or the lowest, scores are the events; so only those fillings are tried.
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
