"""Tells a weak spot of a regression from noise that widens gradually along a feature, as it does in sound data."""

import numpy as np
from scipy.special import chdtrc

from auditor.sections.errors.conditions import Sliceable
from auditor.stats.significance import ALPHA
from auditor.study.rows import Rows

SYSTEMATIC = 0.1  # the share of a slice's squared error that a straight line must remove, to show a fault of the model
HARDLY_LARGER = 1.15
FEWEST_IN_BAND = 20


def is_scatter(rows: Rows, inside: np.ndarray, conditions: list[tuple[Sliceable, int]]) -> bool:
    """The slice's errors lean no way, and are hardly larger than elsewhere or the far end of a gradual change."""
    cases = rows.cases
    errors, predicted = cases.actual - cases.predicted, cases.predicted[inside]
    line = np.column_stack([np.ones(len(predicted)), predicted - predicted.mean()])
    removed = line @ np.linalg.lstsq(line, errors[inside])[0]
    if removed @ removed >= SYSTEMATIC * errors[inside] @ errors[inside]:
        return False
    sizes = np.abs(errors)
    return bool(sizes[inside].mean() <= HARDLY_LARGER * sizes[~inside].mean()) or any(
        _varies_elsewhere(sizes, each.bins(rows), each.conditions[index])
        for each, index in conditions
        if each.is_ordered
    )


def _varies_elsewhere(sizes: np.ndarray, bands: np.ndarray, held: np.ndarray) -> bool:
    """Whether errors differ among the bands away from the slice. Those next to it may hold a part of it."""
    if held[-1]:  # blanks have no neighbours
        return False
    rows = np.bincount(bands, minlength=len(held))[:-1]
    away = np.flatnonzero((np.convolve(held[:-1], [1, 1, 1])[1:-1] == 0) & (rows >= FEWEST_IN_BAND))
    if len(away) < 2:
        return False
    means, pooled = np.bincount(bands, sizes)[away] / rows[away], sizes[np.isin(bands, away)]
    between = rows[away] @ (means - pooled.mean()) ** 2
    return bool(pooled.var() and chdtrc(len(away) - 1, between / pooled.var()) < ALPHA)
