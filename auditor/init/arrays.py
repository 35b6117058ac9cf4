"""Joins X, y and predictions, as a notebook holds them, into tables with named columns."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from auditor.errors import InputError
from auditor.inputs.free_text import is_free_text
from auditor.inputs.header import MAX_COLUMNS, name_key
from auditor.inputs.models import Model
from auditor.inputs.strings import is_string
from auditor.inputs.table import plain_frame
from auditor.inputs.values import label_of

MAX_DENSE_CELLS = 250_000_000  # 2 GB
TRIAL_ROWS = 200
USE_PREDICTIONS = "Audit its predictions: auditor.audit(test=y, predictions=model.predict_proba(X))."


@dataclass(frozen=True)
class ArrayFunction:
    """A function that was written for arrays, made to take the audit's DataFrames."""

    function: Callable[[Any], Any]
    is_flat: bool  # whether X had one dimension
    texts_as: type | None = None  # `list` or `pd.Series`, if X was one and held texts

    @property
    def __name__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def __call__(self, frame: pd.DataFrame) -> Any:
        if self.texts_as:
            return self.function(self.texts_as(frame.iloc[:, 0].fillna("")))
        return self.function((frame.iloc[:, 0] if self.is_flat else frame).to_numpy())


@dataclass
class TableBuilder:
    """Gives every set the same column names: the first that the card, the model or the data offers."""

    model: Model | None
    features: list[str]  # the card's
    target: str | None
    inputs: list[str] = field(default_factory=list)  # the columns of the first X
    function: ArrayFunction | None = None  # to audit in place of the model, if that takes arrays
    duration: str | None = None  # the column for the durations in y, if it has any
    notes: list[str] = field(default_factory=list)

    def tables(self, given: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
        """Return a table for each role. Each is given as a table, or as a pair of X and y of which one may be None."""
        pairs = {role: each for role, each in given.items() if isinstance(each, tuple)}
        tables = {role: plain_frame(each, f"the {role} table", ()) for role, each in given.items() if role not in pairs}
        for role in sorted(pairs, key=lambda role: not has_names(pairs[role][0])):
            tables[role] = self._joined(role, *pairs[role])
        return tables

    def _joined(self, role: str, x: Any, y: Any) -> pd.DataFrame:
        if isinstance(y, np.ndarray) and len(y.dtype.names or ()) == 2:
            return self._with_follow_up(role, x, pd.DataFrame(y))
        outcome = None if y is None else as_column(y, f"{role}: y")
        frame = pd.DataFrame(index=range(len(y))) if x is None else self._frame(role, x)
        levels = x.index.names if isinstance(x, pd.DataFrame) else ()
        inputs = [name for name in frame if name not in levels or name in x.columns]
        if outcome is not None:
            self.check_rows(role, len(frame), {"X": x, "y": y})
            if self.target is None:
                own = outcome.name if isinstance(outcome.name, str) else "outcome"
                self.target = own if own in frame and not self._reads(own, inputs) else free_name(own, frame)
            if self.target in frame and self._reads(self.target, inputs):
                raise InputError(f"{role}: the model reads '{self.target}', so y cannot go by that name too.")
            frame = frame.assign(**{self.target: outcome.reset_index(drop=True)})
        self.inputs = self.inputs or [name for name in inputs if name != self.target]
        return plain_frame(frame, f"the {role} table", ())

    def _with_follow_up(self, role: str, x: Any, y: pd.DataFrame) -> pd.DataFrame:
        """Join scikit-survival's outcomes: whether the event happened, and then the duration."""
        (_, event), (name, duration) = y.items()
        frame = self._joined(role, x, event.to_numpy())
        self.duration = self.duration or free_name(str(name), frame)
        return frame.assign(**{self.duration: duration})

    def _reads(self, name: str, inputs: list[str]) -> bool:
        if self.model is None:
            return False
        return name in self.model.features if self.model.features else self.model.width == len(inputs)

    def check_rows(self, role: str, rows: int, parts: Mapping[str, Any]) -> None:
        """Refuse the second part unless it can be matched to the first by position, as scikit-learn matches them."""
        (first, ours), (second, theirs) = parts.items()
        if len(theirs) != rows:
            raise InputError(f"{role}: {first} has {rows:,} rows, and {second} has {len(theirs):,}. Give one for each.")
        if not all(isinstance(each, pd.Series | pd.DataFrame) for each in (ours, theirs)):
            return
        if ours.index.equals(theirs.index):
            return
        if ours.index.is_unique and ours.index.isin(theirs.index).all():
            raise InputError(
                f"{role}: {first} and {second} have the same index in different orders, so their rows could be matched "
                f"in two ways. Pass {second}.loc[{first}.index] to match by index, or {second}.to_numpy() by position."
            )
        self.notes.append(f"{role}: {first} and {second} have different indexes, and are matched by position.")

    def _frame(self, role: str, x: Any) -> pd.DataFrame:
        if has_names(x):
            return plain_frame(x, f"the {role} table", ())
        if sparse.issparse(x):
            x = self._dense(role, x)
        try:
            frame = pd.DataFrame(x).reset_index(drop=True)
        except (ValueError, TypeError):
            raise InputError(f"{role}: X must have a row for each case, and at most two dimensions.") from None
        if has_names(frame) and not isinstance(x, pd.Series):  # such as a dict of columns
            return plain_frame(frame, f"the {role} table", ())
        model = self.model
        if model and frame.shape[1] - 1 == (model.width or len(model.features or [])) > 0 and (frame[0] == 1).all():
            frame = frame.iloc[:, 1:]  # the constant that statsmodels is fitted with, and that its adapter adds
        if model and not (model.features or model.width or isinstance(x, pd.DataFrame)):
            method = getattr(model.estimator, "predict_proba", getattr(model.estimator, "predict", model.estimator))
            is_flat = np.ndim(x[:1]) == 1
            holds_texts = is_flat and is_string(frame.dtypes.iloc[0]) and not isinstance(x, np.ndarray)
            texts_as = pd.Series if isinstance(x, pd.Series) else list
            self.function = ArrayFunction(method, is_flat, texts_as if holds_texts else None)
        return frame.set_axis(self._names(role, frame), axis="columns")

    def _names(self, role: str, frame: pd.DataFrame) -> list[str]:
        model, width = self.model, frame.shape[1]
        fitted = [str(name) for name in getattr(model and model.estimator, "feature_names_in_", ())]
        for names in (fitted, model and model.features, self.features, self.inputs):
            if names and len(names) == width:
                return names
        expected = (model and (model.width or len(model.features or []))) or len(self.inputs)
        if expected and expected != width:
            raise InputError(f"{role}: X has {width:,} columns, where {expected:,} are expected. Give (X, y).")
        if list(frame) == [0] and is_free_text(frame[0]):
            return ["text"]
        return [name if isinstance(name, str) else f"x{position}" for position, name in enumerate(frame)]

    def _dense(self, role: str, x: Any) -> np.ndarray:
        """Return a sparse matrix in full. What it leaves out is zero to most models, but missing to XGBoost."""
        if x.shape[1] >= MAX_COLUMNS or x.shape[0] * x.shape[1] > MAX_DENSE_CELLS:
            raise InputError(
                f"{role}: X has {x.shape[0]:,} rows and {x.shape[1]:,} columns, too many to audit one by one. "
                f"Give the whole pipeline and its raw inputs, if there is one. Otherwise: {USE_PREDICTIONS}"
            )
        x, estimator = x.tocsr(), self.model and self.model.estimator
        method = getattr(estimator, "predict_proba", getattr(estimator, "predict", None))
        if method is None or self.model is None or self.model.width != x.shape[1]:
            return x.toarray()
        cells = x.tocoo()
        try:
            expected = method(x[:TRIAL_ROWS])
        except (TypeError, ValueError):  # it takes no sparse input, so it was fitted on zeros
            return x.toarray()
        for blank in (0, np.nan):
            dense = np.full(x.shape, blank, np.result_type(x.dtype, np.float32))
            dense[cells.row, cells.col] = cells.data
            found = method(dense[:TRIAL_ROWS])
            if np.array_equal(found, expected) or (found.dtype.kind == "f" and np.allclose(found, expected, atol=1e-6)):
                return dense
        raise InputError(f"{role}: the model answers differently once the sparse X is made dense. {USE_PREDICTIONS}")


def has_names(x: Any) -> bool:
    """Return whether it is a table whose columns have names, and not just numbers."""
    if isinstance(x, pd.DataFrame):
        return list(x.columns) != list(range(x.shape[1]))
    return hasattr(x, "__arrow_c_stream__") and hasattr(x, "columns")


def as_column(values: Any, what: str) -> pd.Series:
    values = values.to_pandas() if hasattr(values, "to_pandas") else values
    shape = np.shape(values)
    if not shape or shape[1:] not in ((), (1,)):
        found = f"has the shape {shape}" if shape else f"is a {type(values).__name__}"
        remedy = "Give (X, y), in that order." + " Multilabel outcomes are audited one at a time." * (len(shape) == 2)
        raise InputError(f"{what} must hold one value for each case, but {found}. {remedy}")
    return pd.DataFrame(values).iloc[:, 0]


def free_name(name: str, taken: Collection[str]) -> str:
    """Return the name, numbered if need be, so that it differs from those taken by more than case or spaces."""
    keys = set(map(name_key, taken))
    names = (name, *(f"{name} {number}" for number in range(2, len(keys) + 3)))
    return next(each for each in names if name_key(each) not in keys)


def class_probabilities(predictions: Any, outcomes: pd.Series) -> dict[str, np.ndarray]:
    """Return the columns of a matrix by class: as it names them, or else in the order of `predict_proba`."""
    values = np.asarray(predictions)
    classes = [label_of(each) for each in sorted(outcomes.dropna().unique())]
    own = [label_of(name) for name in getattr(predictions, "columns", ())]
    if set(classes) <= set(own):
        classes = own
    if values.shape[1:] != (len(classes),):
        raise InputError(
            f"predictions has the shape {values.shape}, and the outcome has {len(classes):,} values. Give one "
            "prediction for each case, or a DataFrame of probabilities with a column named after each class."
        )
    return dict(zip(classes, values.T, strict=True))
