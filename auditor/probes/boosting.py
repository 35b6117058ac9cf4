"""A fast gradient-boosted model, to show what some features can predict."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from auditor import importing
from auditor.probes.encoding import Feature, bins
from auditor.study.rows import Rows


def binned(rows: Rows, features: Sequence[Feature]) -> np.ndarray:
    """Return the boosted model's input: each feature's bin, or NaN for a blank. Binning once saves most of the time."""
    return np.array([np.where(bins(rows, each) == each.bins - 1, np.nan, bins(rows, each)) for each in features]).T


def fit_boosted(
    x: np.ndarray, y: np.ndarray, features: Sequence[Feature], *, classify: bool, rounds: int = 40, **settings: Any
) -> Any:
    """Return a fitted scikit-learn histogram gradient boosting model. `settings` go to its constructor."""
    with importing.ONE_AT_A_TIME:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    usual = {"learning_rate": 0.2, "max_leaf_nodes": 8, "l2_regularization": 1.0, "early_stopping": False}
    categorical = [not each.is_number for each in features]
    model = kind(max_iter=rounds, categorical_features=categorical, random_state=0, **usual | settings)
    x = np.where(np.isnan(x).all(axis=0), 0, x)  # it cannot bin a column that is all blank
    with threadpool_limits(1, "openmp"):  # sums over several threads differ in their last digits
        return model.fit(x, y)
