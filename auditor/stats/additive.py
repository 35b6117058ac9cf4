"""A fast additive model: ridge regression on one-hot encoded bins."""

from dataclasses import dataclass
from typing import Self

import numpy as np

RIDGE = 10.0  # the L2 penalty, in rows; it shrinks sparse bins towards the mean


@dataclass(frozen=True, eq=False)
class Indicators:
    """The one-hot design matrix of binned features. One solve fits any number of targets."""

    matrix: np.ndarray
    owner: np.ndarray  # the feature of each column

    @classmethod
    def of(cls, codes: list[np.ndarray], sizes: list[int]) -> Self:
        matrix = np.zeros((len(codes[0]), sum(sizes)), np.float32)
        for start, each in zip(np.cumsum(sizes) - sizes, codes, strict=True):
            matrix[np.arange(len(each)), start + each.astype(np.intp)] = 1
        return cls(matrix, np.repeat(np.arange(len(sizes)), sizes))

    def fit(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the ridge coefficients fitted on `rows`, with one column per target."""
        x, y = self.matrix[rows], targets[rows] - targets[rows].mean(axis=0)
        gram = (x.T @ x).astype(float) + RIDGE * np.eye(x.shape[1])
        return np.linalg.solve(gram, x.T @ y.astype(np.float32)).astype(np.float32)
