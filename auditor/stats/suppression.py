"""Secondary cell suppression by Gaussian elimination, over any number of nested or crossed tables.

A cell is a 0/1 vector over the atoms, the sets of rows that no table tells apart. From the sums of the published
cells a reader gets the sum along any vector in their span. A leak is such a vector whose atoms hold fewer than
`minimum` people. Each leak is closed by withholding the least wanted cell that it needs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array, hstack

from auditor.stats.cholesky import RIDGE, Cholesky

ZERO = 1e-6  # coefficients are ratios of small whole numbers
MIN_PIVOT = 1e-3  # that of a dependent cell is rounding error
# Random projections, and the factor by which their chi-squared mean square falls short under 1 time in 100,000.
COARSE, FINE = (32, 4.0), (256, 1.6)
MAX_SUSPECTS = 1000  # atoms searched in one round, those of most leverage
BATCH = 200
MAX_OPERATIONS = 1e9  # spent in one round on exact leverages, to choose those atoms


@dataclass(frozen=True, eq=False)
class Atoms:
    """The atoms of some tables, with the cells and the people of each."""

    cells: csr_array  # atoms by cells, the most wanted cell first
    members: csr_array  # atoms by people; empty for an atom of `minimum` people or more, which no leak can touch
    minimum: int
    is_disjoint: np.ndarray  # a mask of cells that share no atom, such as the widest table's; they cost little

    @cached_property
    def weights(self) -> np.ndarray:
        """Each person weighs 1 in all, so the largest entry of a leak has a leverage of 1 / (minimum - 1) or more."""
        shared = self.members @ (1 / self.members.sum(axis=0).clip(min=1))
        return np.where(shared > 0, shared, self.minimum)

    @cached_property
    def gram(self) -> csc_array:
        return csc_array(self.cells.T @ (diags_array(self.weights) @ self.cells))

    def factor(self, cells: np.ndarray, least_pivot: float | None = None) -> Cholesky:
        return Cholesky.of(self.gram[cells][:, cells], self.is_disjoint[cells], least_pivot)

    def people(self, atoms: np.ndarray) -> int:
        return len(np.unique(self.members[atoms].indices))


@dataclass(frozen=True, eq=False)
class Leverage:
    """Estimates a' G⁻¹ a by random projection, for a row `a` of cells and the Gram matrix G of some atoms."""

    probes: np.ndarray
    least: float

    @classmethod
    def of(cls, atoms: Atoms, cells: np.ndarray, precision: tuple[int, float] = COARSE) -> "Leverage":
        """Fit the estimator. A row outside the span of these atoms gets a very large leverage."""
        return cls.from_factor(atoms.factor(cells, RIDGE), atoms.minimum, precision)

    @classmethod
    def from_factor(cls, factor: Cholesky, minimum: int, precision: tuple[int, float]) -> "Leverage":
        count, slack = precision
        noise = np.random.default_rng(0).normal(size=(len(factor), count))
        return cls(factor.backward(noise), 1 / (minimum - 1) / slack)

    def __call__(self, rows: csr_array) -> np.ndarray:
        """Return each row's leverage, zeroed where it is too low for the row to be in a leak."""
        estimate = np.square(rows @ self.probes).mean(axis=1)
        return np.where(estimate >= self.least, estimate, 0)


def suppress(atoms: Atoms, wanted: np.ndarray, withheld: np.ndarray, published: int) -> np.ndarray:
    """Choose the cells to suppress. Return each cell's sum of a random variable's residuals on the published cells.

    The sum is 0 for a cell that may be published, and adds up to 0 over cells whose union may be.
    `wanted` lists the cells to publish if possible, and `withheld` those that must not be derivable from them. The
    first `published` cells are already public.
    """
    basis, is_cleared = _preferred_basis(atoms, wanted), np.zeros(len(atoms.weights), bool)
    while True:
        factor = atoms.factor(basis)
        unknown = _residual_sums(atoms, basis, factor)
        solvable = csc_array(atoms.cells[:, withheld[np.abs(unknown[withheld]) < ZERO]])
        leaks = csc_array(hstack([solvable, *_find_leaks(atoms, basis, factor, is_cleared)]))
        close = partial(_cells_to_withhold, atoms, basis, factor, int(np.searchsorted(basis, published)))
        if not (needed := close(leaks, atoms.minimum) or close(solvable, np.inf)):
            return np.where(np.abs(unknown) < ZERO, 0, unknown)
        basis = np.delete(basis, needed)


def _preferred_basis(atoms: Atoms, wanted: np.ndarray) -> np.ndarray:
    """Return the wanted cells that are linearly independent of earlier ones."""
    gram = atoms.gram if atoms.weights.min() >= 1 else csc_array(atoms.cells.T @ atoms.cells)  # pivots of 1 or so
    identities = Cholesky.of(gram[wanted][:, wanted], atoms.is_disjoint[wanted], MIN_PIVOT).null_space()
    return np.delete(wanted, _last_pivots(identities, lambda entries: True))


def _last_pivots(vectors: np.ndarray, counts: Callable[[np.ndarray], bool]) -> list[int]:
    """Eliminate each vector's last nonzero entry from later vectors, if `counts` accepts it. Return the pivots."""
    pivots = []
    for index, vector in enumerate(vectors):
        entries = np.flatnonzero(np.abs(vector) > ZERO)
        if len(entries) and counts(entries):
            pivots.append(pivot := int(entries[-1]))
            later = index + 1 + np.flatnonzero(np.abs(vectors[index + 1 :, pivot]) > ZERO)
            vectors[np.ix_(later, entries)] -= np.outer(vectors[later, pivot] / vector[pivot], vector[entries])
    return pivots


def _residual_sums(atoms: Atoms, basis: np.ndarray, factor: Cholesky) -> np.ndarray:
    """Return each cell's sum of the residuals of a random variable, regressed on the basis."""
    cells, residual = atoms.cells[:, basis], np.random.default_rng(0).normal(size=len(atoms.weights))
    for _ in range(2):  # the second pass removes the rounding error of the first
        residual -= cells @ factor.solve((cells.T @ (atoms.weights * residual))[:, None])[:, 0]
    return atoms.cells.T @ (atoms.weights * residual)


def _cells_to_withhold(
    atoms: Atoms, basis: np.ndarray, factor: Cholesky, published: int, leaks: csc_array, enough: float
) -> list[int]:
    """Return the basis positions to withhold, skipping leaks that earlier choices widen to `enough` people."""
    touched = np.unique(leaks.indices)
    coefficients = factor.solve((atoms.cells[:, basis].T @ (diags_array(atoms.weights) @ leaks)).toarray()).T
    last_needed = len(basis) - (np.abs(coefficients[:, ::-1]) > ZERO).argmax(axis=1)
    vectors = np.hstack([leaks[touched].toarray().T, coefficients])[np.argsort(last_needed, kind="stable")]

    def is_open(entries: np.ndarray) -> bool:
        can_close = entries[-1] >= len(touched) + published
        return can_close and atoms.people(touched[entries[entries < len(touched)]]) < enough

    return [pivot - len(touched) for pivot in _last_pivots(vectors, is_open)]


def _suspects(atoms: Atoms, cells: csr_array, factor: Cholesky) -> np.ndarray:
    """Return the atoms whose leverage is high enough for a leak, by ever finer estimates of it."""
    suspects = np.flatnonzero(np.diff(atoms.members.indptr))
    for precision in (COARSE, FINE):
        if len(suspects):
            leverage = Leverage.from_factor(factor, atoms.minimum, precision)(cells[suspects])
            suspects = suspects[np.argsort(-leverage, kind="stable")[: np.count_nonzero(leverage)]]
    affordable = suspects[: int(MAX_OPERATIONS / factor.operations)]
    if len(affordable) > MAX_SUSPECTS:
        batches = (cells[affordable[start : start + BATCH]] for start in range(0, len(affordable), BATCH))
        leverage = np.concatenate([np.square(factor.forward(rows.T.toarray())).sum(axis=0) for rows in batches])
        suspects = affordable[np.argsort(-leverage.round(9), kind="stable")]
    return suspects[:MAX_SUSPECTS]


def _find_leaks(atoms: Atoms, basis: np.ndarray, factor: Cholesky, is_cleared: np.ndarray) -> Iterator[csc_array]:
    """Yield leaks, each a column over the atoms. Only atoms of high leverage can be in one, and mostly none has.

    Marks in `is_cleared` the atoms that lead to none. Withholding more cells cannot change that.
    """
    cells = atoms.cells[:, basis]
    if is_cleared[suspects := _suspects(atoms, cells, factor)].all():
        return
    rows, weights, members = cells[suspects], atoms.weights[suspects], atoms.members[suspects]
    members = members[:, np.unique(members.indices)]
    whitened = factor.forward(rows.T.toarray())
    hat, root = whitened.T @ whitened, np.sqrt(weights)
    residual = np.eye(len(suspects)) - root[:, None] * hat * root
    is_found, is_seed = (
        np.zeros(len(suspects), bool),
        _can_hold_largest_entry(hat, weights, atoms.minimum) & ~is_cleared[suspects],
    )
    for seed in np.flatnonzero(is_seed).tolist():
        if not is_found[seed] and (chosen := _matching_pursuit(residual, members, seed, atoms.minimum)):
            values = np.linalg.eigh(residual[np.ix_(chosen, chosen)])[1][:, 0] / root[chosen]
            is_found[chosen] |= np.abs(values) > ZERO
            yield csc_array((values, suspects[chosen], [0, len(chosen)]), shape=(len(atoms.weights), 1))
    is_cleared[suspects] = ~is_found


def _can_hold_largest_entry(hat: np.ndarray, weights: np.ndarray, minimum: int) -> np.ndarray:
    """Mark the atoms that could hold a leak's largest entry.

    A leak v is its own projection, so at that entry the |hat| of its people must add up to 1 or more.
    """
    order = np.argsort(-np.abs(hat), axis=1)
    counted = np.diff(np.cumsum(weights[order], axis=1).clip(max=minimum - 1), prepend=0)
    return (np.take_along_axis(np.abs(hat), order, axis=1) * counted).sum(axis=1) > 1 - ZERO


def _matching_pursuit(residual: np.ndarray, members: csr_array, seed: int, minimum: int) -> list[int]:
    """Return atoms of too few people whose residuals fix the seed's, by orthogonal matching pursuit; else none."""
    chosen, factors = [seed], np.empty((0, len(residual)))
    with_seed, variance = residual[seed].copy(), residual.diagonal().copy()
    is_new = np.ones(members.shape[1])
    while with_seed[seed] > ZERO:
        is_new[members.indices[members.indptr[chosen[-1]] : members.indptr[chosen[-1] + 1]]] = 0
        added, room = members @ is_new, minimum - 1 - np.count_nonzero(is_new == 0)
        gain = np.where((variance > ZERO) & (added <= room), with_seed**2 / variance.clip(min=ZERO), 0)
        gain[seed] = 0
        if gain[best := int((gain / added.clip(min=1)).argmax())] < ZERO**2:
            return []
        factor = (residual[best] - factors[:, best] @ factors) / np.sqrt(variance[best])
        with_seed -= factor[seed] * factor
        variance -= factor**2
        chosen, factors = [*chosen, best], np.vstack([factors, factor])
    return chosen
