"""A quick additive model of binned columns, and how well bins tell a group from the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

RIDGE = 10.0  # in rows; it keeps a thinly filled bin near the mean


@dataclass(frozen=True, eq=False)
class Indicators:
    """A column of 0 and 1 for each bin of each feature. One factorisation then fits any number of targets."""

    matrix: np.ndarray
    owner: np.ndarray  # the feature of each column

    @classmethod
    def of(cls, codes: list[np.ndarray], sizes: list[int]) -> Self:
        matrix = np.zeros((len(codes[0]), sum(sizes)), np.float32)
        for start, each in zip(np.cumsum(sizes) - sizes, codes, strict=True):
            matrix[np.arange(len(each)), start + each.astype(np.intp)] = 1
        return cls(matrix, np.repeat(np.arange(len(sizes)), sizes))

    def fit(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Ridge coefficients, a column for each column of targets."""
        x, y = self.matrix[rows], targets[rows] - targets[rows].mean(axis=0)
        gram = (x.T @ x).astype(float) + RIDGE * np.eye(x.shape[1])
        return np.linalg.solve(gram, x.T @ y.astype(np.float32)).astype(np.float32)


@np.errstate(all="ignore")
def held_back_auc(learnt: np.ndarray, held_back: np.ndarray) -> np.ndarray:
    """For each group, the ROC AUC of ordering the bins by its share in them.

    Both tables count rows by bin and by group. The order comes from the first, and is judged on the second.
    """
    prior = learnt.sum(axis=0) / learnt.sum()
    shares = (learnt + prior) / (learnt.sum(axis=1, keepdims=True) + 1)
    others = held_back.sum(axis=1, keepdims=True) - held_back
    wins = (np.sign(shares[:, None] - shares[None]) + 1) / 2
    return np.einsum("ag,abg,bg->g", held_back, wins, others) / (held_back.sum(axis=0) * others.sum(axis=0))
