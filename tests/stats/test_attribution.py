import numpy as np
import pytest

from auditor.stats.attribution import MAX_EXACT_PLAYERS, coalitions, lime_fit, shapley


def model(x):
    return x[..., 0] * x[..., 1] * x[..., 2] + np.sin(x[..., 3]) + x.sum(axis=-1) ** 2 / 10


@pytest.mark.parametrize(("players", "tolerance"), [(MAX_EXACT_PLAYERS, 1e-9), (MAX_EXACT_PLAYERS + 2, 0.06)])
def test_shapley_values_add_up_and_agree_with_shaps_exact_explainer(players, tolerance):
    import shap

    rng = np.random.default_rng(0)
    background, case = rng.normal(size=(100, players)), np.linspace(1, -1, players)
    masks = coalitions(players, len(background), rng)
    values = shapley(masks, model(np.where(masks, case, background[:, None])))
    assert values.sum(axis=1) == pytest.approx(model(case) - model(background))
    exact = shap.explainers.Exact(model, shap.maskers.Independent(background, max_samples=100))(case[None])
    assert values.mean(axis=0) == pytest.approx(exact.values[0], abs=tolerance)


def test_a_local_fit_recovers_a_linear_model():
    masks = np.random.default_rng(0).random((200, 3)) < 0.5
    slopes, fit = lime_fit(masks, 4 + masks @ np.array([2.0, -1, 0]))
    assert [*slopes, fit] == pytest.approx([2, -1, 0, 1])
