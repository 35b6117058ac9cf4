"""Widens the intervals from blocks of time, where errors persist from one block into the next."""

import numpy as np

MOST_PERSISTENCE = 0.95  # at 1 the errors have no mean to estimate
EVIDENT = 2  # standard errors of a correlation; a smaller one widens nothing


def widening(time: np.ndarray, errors: np.ndarray, blocks: int) -> float:
    """The true standard error of the mean error, over the one that independent blocks would give.

    It takes the mean errors at successive times for a first-order autoregression.
    """
    _, period = np.unique(time, return_inverse=True)
    by_period = np.bincount(period, errors) / np.bincount(period)
    centred, periods = by_period - by_period.mean(), len(by_period)
    if blocks < 2 or not centred[1:] @ centred[:-1] > EVIDENT / np.sqrt(periods) * (centred @ centred):
        return 1.0
    seen = centred[1:] @ centred[:-1] / (centred @ centred)
    persistence = min(seen + (1 + 3 * seen) / periods, MOST_PERSISTENCE)  # a short series understates it
    of_all, of_a_block = (_variance_of_mean(persistence, length) for length in (periods, periods / blocks))
    return float(np.sqrt(of_all * (blocks - 1) / (of_a_block - of_all)))


def _variance_of_mean(rho: float, length: float) -> float:
    """Of so many successive values, each of variance 1 and with a correlation of `rho` with the one before."""
    return ((1 + rho) / (1 - rho) - 2 * rho * (1 - rho**length) / (length * (1 - rho) ** 2)) / length
