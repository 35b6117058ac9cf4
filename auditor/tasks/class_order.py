"""Holds a classifier's outputs against known outcomes, to see which output goes with which class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtri

ALPHA = 0.001  # the chance that outputs which know nothing are called backwards, over all classes (Bonferroni)


@dataclass(frozen=True)
class Agreement:
    """The Mann-Whitney z of each output (rows) for each class against the rest (columns)."""

    z: np.ndarray

    @classmethod
    def of(cls, outputs: np.ndarray, actual: np.ndarray, classes: int) -> Self:
        """`outputs` has a column for each output, and `actual` holds class indices. Rows with a NaN are left out."""
        known = ~np.isnan(actual) & ~np.isnan(outputs).any(axis=1)
        if known.sum() < 2:
            return cls(np.zeros((outputs.shape[1], classes)))
        ranks = pd.DataFrame(outputs[known]).rank().to_numpy()
        members = 1.0 * (actual[known, None] == np.arange(classes))
        return cls(_standardised(ranks).T @ _standardised(members) * np.sqrt(known.sum() - 1))

    @property
    def _critical(self) -> float:
        return float(-ndtri(ALPHA / len(self.z)))

    def contradicts(self, order: Sequence[int]) -> bool:
        """Whether some output is clearly lower for the class that `order` gives it than for the others."""
        return bool(self.z[np.arange(len(order)), order].min() < -self._critical)

    @property
    def clear_order(self) -> list[int] | None:
        """The class of each output, if all but at most one are clearly higher for it. The last has no choice."""
        outputs, order = linear_sum_assignment(self.z, maximize=True)
        unclear = (self.z[outputs, order] <= self._critical).sum()
        return order.tolist() if len(order) == len(self.z) and unclear <= 1 else None


def _standardised(columns: np.ndarray) -> np.ndarray:
    """Centre each column and give it length 1. A constant column becomes zeros."""
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)
