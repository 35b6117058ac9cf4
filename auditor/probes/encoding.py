"""Encodes columns of any type as numbers and bins, the same way in every set, and fits a fast model on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from auditor import environment
from auditor.stats.binning import bin_of
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

BINS = 32
BEYOND_ALL = 1e100
LEVELS = 60  # the commonest values of a category; the others share one code


@dataclass(frozen=True, eq=False)
class EncodedFeature:
    """A column's encoding: `edges` for numbers and dates (as days), else `levels`, the commonest first.

    Free text has neither, and is only told from a blank.
    """

    name: str
    edges: np.ndarray | None = None
    levels: tuple[str, ...] = ()

    @property
    def is_number(self) -> bool:
        return self.edges is not None

    @property
    def bins(self) -> int:
        """The number of bins. The last is for blanks and, in a category, the one before it for rare values."""
        return 2 + len(self.levels if self.edges is None else self.edges)


@memoize
def encode_feature(study: Study, column: str) -> EncodedFeature:
    """Return the column's encoding, fitted on the training set if that has the column, else on the test set."""
    if column in study.test.texts:
        return EncodedFeature(column)
    train = study.sets.get("train")
    rows = (train if train and column in train.columns else study.test).sample(SEARCH_ROWS)
    if rows.frame[column].dtype.kind not in "iufM":
        labels = rows.labels(column)
        counts = np.bincount(labels.codes[labels.codes >= 0], minlength=len(labels.categories))
        return EncodedFeature(column, levels=tuple(labels.categories[np.argsort(-counts, kind="stable")[:LEVELS]]))
    known = np.sort(as_floats(rows.frame[column]))
    known = known[: np.count_nonzero(~np.isnan(known))]
    rises = known[1:][known[1:] > known[:-1]]
    edges = rises if len(rises) < BINS else np.unique(known[np.arange(1, BINS) * len(known) // BINS])
    return EncodedFeature(column, edges=edges)


def encode_features(study: Study, columns: Sequence[str] | None = None) -> list[EncodedFeature]:
    """Return the encodings of the columns, by default of the model's features."""
    return [encode_feature(study, column) for column in (study.features if columns is None else columns)]


def encoded_values(rows: Rows, feature: EncodedFeature) -> np.ndarray:
    """Return the values, or a category's codes, with NaN where blank or infinite."""
    if feature.is_number:
        return as_floats(rows.frame[feature.name])
    if not feature.levels:
        return np.where(rows.frame[feature.name].isna(), np.nan, 0)
    labels = rows.labels(feature.name)
    codes = pd.Index(feature.levels, dtype="str").get_indexer(labels.categories)
    return np.append(np.where(codes < 0, len(feature.levels), codes), np.nan).take(labels.codes)


@memoize
def bin_codes(rows: Rows, feature: EncodedFeature) -> np.ndarray:
    """Return each row's bin. Bin i of a number holds the values from `edges[i - 1]` to under `edges[i]`."""
    values = encoded_values(rows, feature)
    codes = values if feature.edges is None else bin_of(values, feature.edges)
    return np.where(np.isnan(values), feature.bins - 1, codes).astype(np.uint8)


def encoded_matrix(rows: Rows, chosen: Sequence[EncodedFeature]) -> np.ndarray:
    """Return the encoded values, as rows by features."""
    return np.array([encoded_values(rows, each) for each in chosen]).T


def as_floats(values: pd.Series) -> np.ndarray:
    """Return floats, with dates as days, and NaN for anything blank, infinite or not a number."""
    if values.dtype.kind == "M":
        return ((values.dt.tz_localize(None) - np.datetime64(0, "s")) / np.timedelta64(1, "D")).to_numpy(float)
    floats = (values if values.dtype.kind in "iuf" else pd.to_numeric(values, errors="coerce")).to_numpy(float)
    return np.where(infinite, np.nan, floats) if (infinite := np.isinf(floats)).any() else floats


def binned_matrix(rows: Rows, features: Sequence[EncodedFeature]) -> np.ndarray:
    """Return the boosted model's input: each feature's bin, or NaN for a blank. Binning once saves most of the time."""
    return np.array(
        [np.where(bin_codes(rows, each) == each.bins - 1, np.nan, bin_codes(rows, each)) for each in features]
    ).T


def _with_blanks_at_both_ends(x: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Put the blanks of these columns above all values, and append copies that have them below.

    A tree can then send them either way, as it does with NaN, where its choice among equal splits varies by version.
    """
    if not columns.any():
        return x
    is_blank = np.isnan(x) & columns
    return np.hstack([np.where(is_blank, BEYOND_ALL, x), np.where(is_blank[:, columns], -BEYOND_ALL, x[:, columns])])


def fit_boosted(
    x: np.ndarray,
    y: np.ndarray,
    features: Sequence[EncodedFeature],
    *,
    classify: bool,
    rounds: int = 40,
    weight: np.ndarray | None = None,
    **settings: Any,
) -> Any:
    """Return a fitted scikit-learn histogram gradient boosting model. `settings` go to the booster."""
    with environment.IMPORT_LOCK:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
        from sklearn.pipeline import Pipeline
        from sklearn.preprocessing import FunctionTransformer

    kind = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    usual = {"learning_rate": 0.2, "max_leaf_nodes": 8, "l2_regularization": 1.0, "early_stopping": False}
    categorical = [not each.is_number for each in features]
    x = np.where(np.isnan(x).all(axis=0), 0, x)  # it cannot bin a column that is all blank
    has_blanks = np.isnan(x).any(axis=0) & np.logical_not(categorical)
    categorical += [False] * has_blanks.sum()
    blanks = FunctionTransformer(_with_blanks_at_both_ends, kw_args={"columns": has_blanks})
    booster = kind(max_iter=rounds, categorical_features=categorical, random_state=0, **usual | settings)
    model = Pipeline([("blanks", blanks), ("booster", booster)])
    with threadpool_limits(1, "openmp"):  # sums over several threads differ in their last digits
        return model.fit(x, y, booster__sample_weight=weight)
