from itertools import permutations

import numpy as np
import pytest

from auditor.stats.attribution import MOST_EXACT, coalitions, local_fit, shapley


def model(x):
    return x[..., 0] * x[..., 1] * x[..., 2] + np.sin(x[..., 3]) + x.sum(axis=-1) ** 2 / 10


@pytest.mark.parametrize(("players", "tolerance"), [(MOST_EXACT, 1e-9), (MOST_EXACT + 2, 0.06)])
def test_shapley_values_add_up_and_are_the_mean_gains_over_every_order(players, tolerance):
    rng = np.random.default_rng(0)
    background, case = rng.normal(size=(100, players)), np.linspace(1, -1, players)
    masks = coalitions(players, len(background), rng)
    values = shapley(masks, model(np.where(masks, case, background[:, None])))
    assert values.sum(axis=1) == pytest.approx(model(case) - model(background))

    bits = 2 ** np.arange(players)
    worth = np.array([model(np.where(kept & bits, case, background)).mean() for kept in range(2**players)])
    orders = np.array(list(permutations(range(players))))
    gains = np.diff(worth[bits[orders].cumsum(axis=1)], prepend=worth[0])
    exact = np.bincount(orders.ravel(), gains.ravel()) / len(orders)
    assert values.mean(axis=0) == pytest.approx(exact, abs=tolerance)


def test_a_local_fit_recovers_a_linear_model():
    masks = np.random.default_rng(0).random((200, 3)) < 0.5
    slopes, fit = local_fit(masks, 4 + masks @ np.array([2.0, -1, 0]))
    assert [*slopes, fit] == pytest.approx([2, -1, 0, 1])
