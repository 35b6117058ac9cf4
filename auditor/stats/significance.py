"""Significance tests and corrections for multiple testing."""

from collections.abc import Callable

import numpy as np
from scipy.special import bdtr, ndtri

from auditor.stats import fitted
from auditor.stats.cases import Cases
from auditor.stats.estimates import NORMAL_DOF, Estimates
from auditor.stats.merging import MapReduce, ValueReader

ALPHA = 0.005  # for a statistical finding, after correction; the level proposed by Benjamin et al. (2018)
MAX_ROWS_NEEDED = 1e12


def holm(p_values: np.ndarray) -> np.ndarray:
    """Return Holm-adjusted p-values. NaN marks a comparison that was not made, and stays NaN."""
    flat = np.asarray(p_values, float).ravel()
    made = np.count_nonzero(~np.isnan(flat))
    order = np.argsort(flat)[:made]
    corrected = np.full(flat.shape, np.nan)
    corrected[order] = np.maximum.accumulate(flat[order] * np.arange(made, 0, -1)).clip(max=1)
    return corrected.reshape(np.shape(p_values))


def bonferroni(p_value: float, tried: int) -> float:
    """Return the Bonferroni-adjusted p-value. NaN stays NaN."""
    return float(np.minimum(p_value * tried, 1))


def rows_for_half_width(rows: float, reach: float, distance: float) -> int | None:
    """Return the sample size at which an interval's half-width would shrink from `reach` to `distance`."""
    if not (distance > 0 and np.isfinite(reach)):
        return None
    return int(min(np.ceil(rows * (reach / distance) ** 2), MAX_ROWS_NEEDED))


def mcnemar(only_first_right: int, only_second_right: int) -> float:
    """Return the exact two-sided p-value of McNemar's test, for independent, unweighted cases."""
    fewer, differing = min(only_first_right, only_second_right), only_first_right + only_second_right
    return min(1.0, 2 * float(bdtr(fewer, differing, 0.5))) if differing else 1.0


@np.errstate(all="ignore")
def delong(fold: MapReduce, confidence: float) -> Estimates:
    """Return the ROC AUC of `score` minus that of `extra["rival"]` (DeLong 1988), for independent, unweighted cases."""

    overs: list[ValueReader] = [lambda c: (c.score, c.actual), lambda c: (c.extra["rival"], c.actual)]
    both = fold.distributions(overs)
    solutions = [fitted.roc_auc(distribution) for distribution in both]

    def squares(cases: Cases, group: np.ndarray) -> np.ndarray:
        cells = [each.locate(over(cases)[0], group) for each, over in zip(both, overs, strict=True)]
        first, second = (
            np.where(cases.actual, solution.of_event[cell], solution.of_other[cell])
            for solution, cell in zip(solutions, cells, strict=True)
        )
        return np.bincount(cases.actual.astype(np.intp), (first - second) ** 2, 2)

    sizes = np.array([both[0].others.sum(), both[0].events.sum()])
    reach = ndtri((1 + confidence) / 2) * np.sqrt((fold(squares) * sizes / (sizes - 1)).sum())
    value = solutions[0].value - solutions[1].value
    return Estimates(value[None], value - reach, value + reach, np.array([NORMAL_DOF]), confidence)


def permutation_blocks(units: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return row indices as matrices with one line per unit, for a permutation test that moves whole units.

    Only units of equal size can be swapped, so each is subsampled to a power of two.
    """
    order = np.lexsort((rng.random(len(units)), units))
    _, starts, sizes = np.unique(units[order], return_index=True, return_counts=True)
    kept = 2 ** np.log2(sizes).astype(int)
    return [order[starts[kept == size, None] + np.arange(size)] for size in np.unique(kept)]


def permutation_p_value(
    predicted: np.ndarray,
    actual: np.ndarray,
    blocks: list[np.ndarray],
    agreement: Callable[[np.ndarray, np.ndarray], np.ndarray],
    shuffles: int,
    rng: np.random.Generator,
) -> float:
    """Return the one-sided permutation p-value of the total `agreement` between predictions and outcomes."""
    totals = np.zeros(1 + shuffles)
    for rows in blocks:
        x, y = predicted[rows], actual[rows]
        totals += [agreement(x, y).sum(), *(agreement(x, y[rng.permutation(len(y))]).sum() for _ in range(shuffles))]
    return float(np.mean(totals >= totals[0] - 1e-12 * abs(totals[0])))
