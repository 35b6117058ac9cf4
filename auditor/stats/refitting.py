"""Statistics for cross-validation and bootstrap refits."""

import numpy as np
from scipy.special import stdtr

from auditor.stats.estimates import critical_value

IN_BAG_SHARE = 0.632  # the share of cases that a bootstrap sample holds


@np.errstate(all="ignore")
def corrected_t(differences: np.ndarray, test_to_train: float, confidence: float) -> tuple[float, float, float]:
    """Return the mean difference over folds, its interval's half-width and a two-sided p-value.

    This is the corrected resampled t-test (Nadeau and Bengio 2003), which allows for overlapping training sets.
    """
    mean, dof = differences.mean(), len(differences) - 1
    error = np.sqrt(differences.var(ddof=1) * (1 / len(differences) + test_to_train))
    p_value = 2 * stdtr(dof, -abs(mean) / error) if mean else 1.0
    return mean, float(critical_value(dof, confidence) * error), p_value


def point_632(apparent: float, out_of_bag: float) -> float:
    """Return Efron's .632 estimate from the apparent and the out-of-bag score."""
    return (1 - IN_BAG_SHARE) * apparent + IN_BAG_SHARE * out_of_bag


@np.errstate(all="ignore")
def bias_and_variance(case: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Decompose the mean squared error of repeated predictions into squared bias plus noise, and variance.

    `case` numbers the case of each error, and indexes `weights`. Cases that were predicted once are left out.
    """
    count, total, squares = (np.bincount(case, each, len(weights)) for each in (None, errors, errors**2))
    variance, repeated = (squares - total**2 / count) / (count - 1), count > 1
    weights = weights[repeated] / weights[repeated].sum()
    return float(weights @ (squares / count - variance)[repeated]), float(weights @ variance[repeated])
