"""Cell suppression on generated designs, against an exhaustive search for what a reader could solve for."""

from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import null_space, orth
from scipy.sparse import csc_array, csr_array

from auditor.stats.cholesky import Cholesky
from auditor.stats.suppression import Atoms, suppress

MINIMUM = 4


def design(seed):
    """Rows by cells, for a few nested, crossed and nearly equal columns, and the person of each row."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(16, 34)
    columns = [rng.integers(0, 5, rows)]
    for kind in rng.integers(0, 3, rng.integers(1, 4)):
        parent = columns[rng.integers(len(columns))]
        altered = np.where(rng.random(rows) < 0.1, rng.integers(0, 2, rows), parent)
        columns.append([parent // 2, rng.integers(0, 2, rows), altered][kind])
    cells = np.column_stack([np.ones(rows), *(column[:, None] == np.unique(column) for column in columns)])
    person = rng.integers(0, rows, rows) if seed % 3 == 0 else np.arange(rows)
    return cells[:, np.argsort(-cells.sum(axis=0), kind="stable")], np.unique(person, return_inverse=True)[1]


def published(cells, person):
    people = np.array([len(set(person[cell > 0])) for cell in cells.T])
    is_disjoint = np.zeros(len(people), bool)
    for cell in reversed(range(len(people))):
        is_disjoint[cell] = not (cells[:, cell] @ cells[:, is_disjoint]).any()
    atoms = Atoms(csr_array(cells), csr_array(np.eye(person.max() + 1)[person]), MINIMUM, is_disjoint)
    wanted = people >= MINIMUM
    return wanted, wanted & (suppress(atoms, np.flatnonzero(wanted), np.flatnonzero(~wanted), 1) == 0)


def has_leak(cells, person):
    """Whether a combination of the cells is zero outside some too few people: their rows then hold all of its norm."""
    basis = orth(cells)
    own = np.array([basis[person == each].T @ basis[person == each] for each in range(person.max() + 1)])
    sets = np.array(list(combinations(range(len(own)), MINIMUM - 1)))
    return np.linalg.eigvalsh(own[sets].sum(axis=1)).max() > 1 - 1e-9


@pytest.mark.parametrize("seed", range(60))
def test_no_combination_of_published_cells_rests_on_too_few_people(seed):
    cells, person = design(seed)
    assert not has_leak(cells[:, published(cells, person)[1]], person)


def test_nearly_every_withheld_cell_would_open_a_leak():
    needed = []
    for seed in range(40):
        cells, person = design(seed)
        wanted, shown = published(cells, person)
        needed += [
            has_leak(cells[:, [*np.flatnonzero(shown), cell]], person) for cell in np.flatnonzero(wanted & ~shown)
        ]
    assert len(needed) > 40
    assert np.mean(needed) > 0.9


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("disjoint", [0, 6])
def test_the_factor_solves_and_finds_the_null_space_as_lapack_does(seed, disjoint):
    rng = np.random.default_rng(seed)
    cells = np.hstack([np.eye(size)[rng.integers(size, size=80)] for size in (6, 1, 3, 4)[: 2 + seed % 3]])
    gram, is_disjoint = cells.T @ cells, np.arange(cells.shape[1]) < disjoint
    found, expected = orth(Cholesky.of(csc_array(gram), is_disjoint, 1e-3).null_space().T), null_space(cells)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-9)
    gram, columns = gram + np.eye(len(gram)), rng.normal(size=(len(gram), 2))
    solved = Cholesky.of(csc_array(gram), is_disjoint).solve(columns)
    np.testing.assert_allclose(solved, np.linalg.solve(gram, columns), atol=1e-12)


def test_a_table_with_only_its_total_is_published():
    wanted, shown = published(np.ones((MINIMUM, 1)), np.arange(MINIMUM))
    assert wanted.all() and shown.all()
