"""Standardised differences between two samples, which do not grow with their sizes."""

import numpy as np


def standardised_difference(means: np.ndarray, sds: np.ndarray) -> float:
    """Return the first mean less the second, over the root of their mean variance (Austin 2009)."""
    gap, spread = means[0] - means[1], np.sqrt(np.mean(np.square(sds)))
    return float(gap / spread) if spread else np.nan if gap else 0.0


def standardised_difference_of_shares(first: np.ndarray, second: np.ndarray) -> float:
    """Return the Mahalanobis distance of two sets of shares (Yang and Dalton 2012); NaN if they have no overlap."""
    if not (first * second).any():
        return np.nan
    gap, covariance = first - second, sum(np.diag(each) - np.outer(each, each) for each in (first, second)) / 2
    return float(np.sqrt(max(gap @ np.linalg.pinv(covariance, 1e-12, hermitian=True) @ gap, 0)))
