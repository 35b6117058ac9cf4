from itertools import product

import numpy as np
import pytest

from auditor.stats.slices import PAIR_PENALTY, SliceColumn, best_slices


def test_the_best_slice_is_that_of_a_search_row_by_row():
    rng = np.random.default_rng(0)
    conditions = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 0]], bool)
    columns = [SliceColumn(rng.integers(0, 3, 600), conditions) for _ in range(3)]
    excess = rng.normal(size=600) + 2.0 * ((columns[0].bins == 0) & (columns[2].bins > 0))
    (best, *_), scored = best_slices(columns, excess, np.ones(600), (1, 600), 3)
    masks = [conditions[a][columns[0].bins] & conditions[b][columns[2].bins] for a, b in product(range(3), repeat=2)]
    assert best.conditions == ((0, 0), (2, 1))
    assert best.score + PAIR_PENALTY == pytest.approx(max(excess[m].sum() / m.sum() ** 0.5 for m in masks))
    assert scored == 3 * 3 + 3 * 9
