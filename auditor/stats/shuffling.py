"""A permutation test of predictions against outcomes, in which the rows of a unit move together."""

from collections.abc import Callable

import numpy as np


def blocks_of(units: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return row indices as matrices with one line per unit, for a permutation test that moves whole units.

    Only units of equal size can be swapped, so each is subsampled to a power of two.
    """
    order = np.lexsort((rng.random(len(units)), units))
    _, starts, sizes = np.unique(units[order], return_index=True, return_counts=True)
    kept = 2 ** np.log2(sizes).astype(int)
    return [order[starts[kept == size, None] + np.arange(size)] for size in np.unique(kept)]


def p_value(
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
