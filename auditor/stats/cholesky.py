"""The Cholesky factor of a Gram matrix of table cells. Disjoint cells give a diagonal block, and the others a dense."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csc_array, csr_array, diags_array

RIDGE = 1e-8  # the pivot that a dependent cell is given


@dataclass(frozen=True, eq=False)
class Cholesky:
    """G = L L', for G in `order`, where L is [[diag(roots), 0], [across, lower]]."""

    order: np.ndarray
    roots: np.ndarray
    across: csr_array
    lower: np.ndarray

    @classmethod
    def of(cls, gram: csc_array, is_disjoint: np.ndarray, least_pivot: float | None = None) -> Self:
        """Factorise a matrix of full rank or, given the `least_pivot` of an independent cell, any other."""
        first, rest = np.split(np.argsort(~is_disjoint, kind="stable"), [min(is_disjoint.sum(), len(is_disjoint) - 1)])
        roots, rows = np.sqrt(gram.diagonal()[first].clip(min=RIDGE)), csr_array(gram[:, rest].T)
        across = csr_array(rows[:, first] @ diags_array(1 / roots) if len(first) else (len(rest), 0))
        complement = (rows[:, rest] - across @ across.T).toarray().T
        if least_pivot is None:
            return cls(np.append(first, rest), roots, across, cholesky(complement, lower=True, overwrite_a=True))
        lower, pivots, rank, _ = dpstrf(complement, least_pivot, lower=True, overwrite_a=True)
        rank = int((lower.diagonal()[:rank] ** 2 > least_pivot).sum())  # LAPACK takes any first pivot
        lower[rank:, rank:] = np.sqrt(RIDGE) * np.eye(len(rest) - rank)
        return cls(np.append(first, rest[pivots - 1]), roots, across[pivots - 1], lower)

    def __len__(self) -> int:
        return len(self.order)

    @property
    def operations(self) -> int:
        """About how many multiplications one column costs in `forward`."""
        return len(self.roots) + self.across.nnz + (self.lower.size + len(self.lower)) // 2

    def forward(self, columns: np.ndarray) -> np.ndarray:
        """Return L⁻¹ times the columns. The inner product of two results is a' G⁻¹ b."""
        result = columns[self.order]
        top, bottom = np.split(result, [len(self.roots)])
        top /= self.roots[:, None]
        bottom[:] = solve_triangular(self.lower, bottom - self.across @ top, lower=True, check_finite=False)
        return result

    def backward(self, columns: np.ndarray) -> np.ndarray:
        """Return the inverse of L' times the columns."""
        top, bottom = np.split(columns, [len(self.roots)])
        bottom = solve_triangular(self.lower, bottom, trans="T", lower=True, check_finite=False)
        return np.vstack([(top - self.across.T @ bottom) / self.roots[:, None], bottom])[np.argsort(self.order)]

    def solve(self, columns: np.ndarray) -> np.ndarray:
        return self.backward(self.forward(columns))

    def null_space(self) -> np.ndarray:
        """Return a basis of the null space, as one row for each dependent cell."""
        dependent = np.flatnonzero(np.append(self.roots, self.lower.diagonal()) == np.sqrt(RIDGE))
        return np.ascontiguousarray(self.backward(np.sqrt(RIDGE) * (np.arange(len(self))[:, None] == dependent)).T)
