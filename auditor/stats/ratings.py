"""Statistics of a rating system, as the ECB's instructions for reporting validation results define them."""

from math import log, nan

import numpy as np
from scipy.special import stdtr


@np.errstate(all="ignore")
def shortfall_p(shortfall: np.ndarray | float, error: np.ndarray | float, cases: np.ndarray | float) -> np.ndarray:
    """Return the one-sided t-test's p-value for a mean of outcome minus estimate: small if the estimate is too low."""
    return stdtr(np.subtract(cases, 1), np.where(shortfall == 0, 0, np.divide(-shortfall, error)))


def herfindahl(sizes: np.ndarray) -> float:
    """Return the sum of the squared shares: 1/K for K equal grades, and 1 for a single one."""
    return float((sizes**2).sum() / sizes.sum() ** 2) if sizes.sum() > 0 else nan


def log_herfindahl(sizes: np.ndarray) -> float:
    """Return the ECB's form of the index, 1 + log((CV² + 1) / K) / log K: 0 for equal grades, 1 for a single one."""
    return 1 + log(herfindahl(sizes)) / log(len(sizes)) if len(sizes) > 1 else nan


def bandwidths(moves: np.ndarray) -> tuple[float, float]:
    """Return the upper and the lower matrix-weighted bandwidth, or NaN for a side without moves.

    `moves[i, j]` counts the cases that went from grade i to grade j. A bandwidth is the distance that they moved, over
    the distance from their grades to the further end of the scale.
    """
    start, end = np.indices(moves.shape)
    moved, furthest = np.abs(end - start) * moves, np.maximum(start, len(moves) - 1 - start) * moves
    upper, lower = (
        moved[side].sum() / furthest[side].sum() if moves[side].any() else nan for side in (end > start, end < start)
    )
    return float(upper), float(lower)
