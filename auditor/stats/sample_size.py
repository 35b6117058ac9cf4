"""Sample sizes for validating a binary model (Riley et al. 2021, doi 10.1002/sim.9025).

Each function gives the size at which a 95% interval has the stated width.
"""

import numpy as np

Z = 1.96
WIDTHS = {"roc_auc": 0.1, "observed_expected": 0.2, "calibration_slope": 0.2}


def for_observed_expected(prevalence: float, width: float) -> float:
    log_error = np.arcsinh(width / 2) / Z
    return (1 - prevalence) / (prevalence * log_error**2)


def for_auc(prevalence: float, auc: float, width: float) -> float:
    """Solve Newcombe's variance of the AUC, (a + b·n) / n², for n."""
    spread = auc * (1 - auc) / (prevalence * (1 - prevalence))
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    a, b, variance = spread * (1 - shape), spread * shape / 2, (width / (2 * Z)) ** 2
    return (b + np.sqrt(b * b + 4 * a * variance)) / (2 * variance)


def for_slope(log_odds: np.ndarray, weights: np.ndarray, width: float) -> float:
    """Use the Fisher information of the calibration slope, assuming that the model is calibrated."""
    information = weights / weights.sum() / (2 + 2 * np.cosh(log_odds))
    centred = log_odds - np.average(log_odds, weights=information)
    return (2 * Z / width) ** 2 / (information @ centred**2)
