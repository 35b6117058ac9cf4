"""The one interface through which the audit calls a model, and the helpers that its adapters share."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from math import ceil
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from auditor.errors import InputError, ModelError, nearest
from auditor.inputs.header import spelled_as_in
from auditor.inputs.models.feature_types import (
    FeatureType,
    FeatureTypes,
    Spelling,
    assign_categories,
    find_spelling,
    kind_like,
    levels_of,
)
from auditor.inputs.models.target_transforms import TargetTransform
from auditor.inputs.values import label_of, quoted

Output = Literal["probability", "score", "label", "number", "unknown"]

CHUNK_ROWS = 250_000
SHARED_CHUNK_ROWS = 60_000  # for a model that several threads may call
CHUNK_CELLS = 10_000_000
ROUNDING = 1e-6  # how far float32 arithmetic may take a probability past 0 or 1
TRIAL_ROWS = 500  # from which the kind of output is inferred
MAX_NAMED = 10  # missing features, in a message
ONE_CALL_AT_A_TIME = Lock()

EXTRAS = {
    **{name: name for name in ("onnx", "xgboost", "lightgbm", "catboost", "statsmodels")},
    **{"onnxruntime": "onnx", "patsy": "statsmodels"},
}


class LogOffset(NamedTuple):
    """The offset on the log scale with which a model was fitted, and its training rows, if it keeps them."""

    values: np.ndarray
    rows: pd.DataFrame


class RiskOverTime(NamedTuple):
    """What a survival model can say: the risk by any time up to `last`."""

    by: Callable[[float, pd.DataFrame], Any]
    last: float


@dataclass(eq=False, repr=False)
class Model:
    """A model as its library describes it. What its output means for a study is in `tasks.outputs`.

    An adapter fills this in; `bind` completes it; `predict` may then be called from any thread.
    """

    estimator: Any
    call: Callable[[pd.DataFrame], Any]  # takes a conformed frame
    output: Output
    algorithm: str
    format: str = "Python object"
    features: list[str] | None = None
    width: int | None = None  # the number of features, for a model that does not name them
    classes: list[str] | None = None
    decide: Callable[[pd.DataFrame], Any] | None = None  # the library's own labels, where `call` gives scores
    threshold: float | None = None  # stored in the model, for its own positive class
    scale: TargetTransform | None = None  # the transformation of the target, if the model records one
    log_offset: LogOffset | None = None  # it is called with an offset of 0, which gives a rate
    predicts_time: bool = False  # to an event, having been fitted on censored durations
    over_time: RiskOverTime | None = None  # of such a model, unless it only ranks cases
    is_function: bool = False  # written for the audit, so that a single output is about the positive class
    is_detector: bool = False  # an outlier detector, which never saw the outcome
    library: str = ""  # the package that runs it, where that is not the estimator's own
    kinds: FeatureTypes = field(default_factory=dict)
    hyperparameters: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    digest: str = ""
    file: Path | None = None  # or the MLflow folder
    saved_with: tuple[str, str] | None = None
    is_thread_safe: bool = True
    may_be_slow: bool = False  # it reads free text, and may be a transformer, so it is sent few rows
    threads: int = 1  # among which the chunks of a large table are shared, if it is thread-safe
    infer_output: Callable[[pd.DataFrame], Output] | None = None  # for a model whose `output` shows only on real rows
    output_names: list[str] | None = field(default=None, init=False)  # the columns of a DataFrame that it returns
    _columns: dict[str, FeatureType] = field(default_factory=dict, init=False)
    _spellings: dict[str, Spelling] = field(default_factory=dict, init=False)

    @property
    def text_features(self) -> set[str]:
        names = self.features or []
        return {names[position] for position, kind in self.kinds.items() if kind.is_text and position < len(names)}

    def note_free_text(self) -> None:
        """Record that a feature is free text. Only a vectoriser is known to read that quickly."""
        self.may_be_slow = not any(kind.is_vectorised for kind in self.kinds.values())

    def bind(self, features: list[str], reference: pd.DataFrame, *, training: bool = False) -> None:
        """Fix the features' order and types. `training` says that `reference` is what the model was trained on."""
        names = self._ordered_features(features)
        self._require_columns(names, reference)
        self.kinds = assign_categories(self.kinds, reference[names])
        self._columns = {
            name: self._resolve_kind(self.kinds.get(position), reference[name], training)
            for position, name in enumerate(names)
        }
        self.features = names
        hashed = [name for name, kind in self._columns.items() if kind.is_hashed]
        if hashed or self.infer_output:
            with self._calling():
                conformed = self.conform(reference)
                self._find_spellings(conformed, hashed)
                if self.infer_output:
                    self.output = self.infer_output(conformed.iloc[:: len(conformed) // TRIAL_ROWS + 1])

    def set_horizon(self, horizon: float) -> None:
        """Make a model that has `over_time` predict the risk by this time."""
        assert self.over_time is not None
        self.call, self.output = partial(self.over_time.by, horizon), "probability"

    def _find_spellings(self, reference: pd.DataFrame, names: list[str]) -> None:
        for name in names:
            if spelling := find_spelling(self.call, reference, name):
                self._spellings[name] = spelling
            else:
                self.notes.append(
                    f"Every value of “{name}” is scored as an unseen category. Either the model makes no use of that "
                    "feature, or it was trained on other spellings."
                )

    def conform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return only the features, in the model's order and types. Blanks and unseen categories are kept."""
        self._require_columns(list(self._columns), frame)
        features = frame.reindex(columns=list(self._columns))
        for (name, kind), dtype in zip(self._columns.items(), features.dtypes, strict=True):
            if not kind.accepts(dtype):
                features[name] = kind.converted(features[name])
        return features

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """Return shape (rows, classes) if there is an output for each class, and otherwise (rows,)."""
        if not len(frame):
            return np.empty((0, len(self.classes)) if self.classes and self.output == "probability" else 0)
        chunks = self._chunks(frame)
        if self.is_thread_safe and min(self.threads, len(chunks)) > 1:
            with ThreadPoolExecutor(self.threads, initializer=threadpool_limits, initargs=(1, "openmp")) as pool:
                parts = list(pool.map(self._predict, chunks))
        else:
            parts = list(map(self._predict, chunks))
        if len({part.shape[1:] for part in parts}) > 1:
            raise ModelError("The model returned a different number of outputs from one call to the next.")
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def predict_labels(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the labels that the model's own `predict` gives. Only for a model that has `decide`."""
        assert self.decide is not None
        with self._calling():
            return np.concatenate([np.ravel(self.decide(self._input(chunk))) for chunk in self._chunks(frame)])

    def _chunks(self, frame: pd.DataFrame) -> list[pd.DataFrame]:
        """Cut the rows evenly. The cuts do not depend on `threads`, so no prediction does."""
        most = min(CHUNK_ROWS, CHUNK_CELLS // max(len(self._columns), 1))
        count = ceil(len(frame) / (min(most, SHARED_CHUNK_ROWS) if self.is_thread_safe else most))
        return [frame.iloc[len(frame) * each // count : len(frame) * (each + 1) // count] for each in range(count)]

    def _input(self, chunk: pd.DataFrame) -> pd.DataFrame:
        features = self.conform(chunk).reset_index(drop=True)
        for name, spelling in self._spellings.items():
            features[name] = spelling(features[name])
        return features

    def _aligned(self, result: Any) -> Any:
        """Put the rows of a Series or a DataFrame back in the order of the input, and its columns in one order."""
        if not isinstance(result, pd.Series | pd.DataFrame):
            return result
        if result.index.dtype.kind in "iu" and result.index.sort_values().equals(pd.RangeIndex(len(result))):
            result = result.sort_index()
        if isinstance(result, pd.Series):
            return result
        named = result.rename(columns=label_of)
        self.output_names = self.output_names or list(named)
        return named if list(named) == self.output_names else named[self.output_names]

    def _predict(self, chunk: pd.DataFrame) -> np.ndarray:
        features = self._input(chunk)
        with self._calling():
            values = np.array(self._aligned(self.call(features)))
        values = self._check_shape(values, len(chunk))
        if self.output == "label" or (self.output == "unknown" and values.dtype.kind in "biuUS"):
            return values
        return self._to_numeric(values)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """Serialise calls to a model that is not thread-safe, and turn whatever it raises into a ModelError."""
        try:
            with nullcontext() if self.is_thread_safe else ONE_CALL_AT_A_TIME, np.errstate(all="ignore"):
                yield
        except ModelError:
            raise
        except (Exception, SystemExit) as error:
            raise ModelError(f"The model raised {describe_error(error)}") from error

    def _check_shape(self, values: np.ndarray, rows: int) -> np.ndarray:
        if rows == 1 and values.ndim == 0 and values.dtype.kind != "O":
            values = values.reshape(1)  # squeezed
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        per_class = self.output in ("probability", "unknown")
        if self.classes and self.output == "probability":
            fits = values.shape == (rows, len(self.classes))
        else:
            fits = values.shape[:1] == (rows,) and values.size > 0 and values.ndim <= 1 + per_class
        if not fits:
            raise ModelError(
                f"The model returned values of shape {values.shape} for {rows:,} rows. "
                "It must return one value a row, or one probability for each row and class."
            )
        return values

    def _to_numeric(self, values: np.ndarray) -> np.ndarray:
        if self.output == "unknown" and any(isinstance(value, str) for value in values.flat[:1000]):
            return values
        try:
            numbers = values.astype(np.float64, copy=False)
        except (TypeError, ValueError):
            raise ModelError("The model returned something other than numbers or labels.") from None
        if self.output != "probability":
            return numbers
        if (outside := (numbers < -ROUNDING) | (numbers > 1 + ROUNDING)).any():
            raise ModelError(f"The model returned {numbers[outside][0]:.6g} as a probability.")
        return numbers.clip(0, 1)

    def _ordered_features(self, features: list[str]) -> list[str]:
        if self.features is None:
            if not features or self.width not in (None, len(features)):
                count = f"its {self.width} features" if self.width else "its features"
                raise InputError(
                    f"The model does not name {count}, and the card lists {len(features) or 'none'}. "
                    "List them under columns.features, in the order in which the model was trained."
                )
            return list(features)
        names = spelled_as_in(features, self.features)
        if features and (absent := [name for name in names if name not in features]):
            raise InputError(
                f"The model needs {quoted(absent, MAX_NAMED)}, which columns.features leaves out. "
                "Complete the list, or remove it to use the model's own."
            )
        return names

    @staticmethod
    def _require_columns(names: list[str], frame: pd.DataFrame) -> None:
        present = set(frame.columns.tolist())
        if absent := [name for name in names if name not in present]:
            raise InputError(
                f"The model needs {quoted(absent, MAX_NAMED)}, which the table lacks. {nearest(absent[0], frame)}"
            )

    @staticmethod
    def _resolve_kind(own: FeatureType | None, reference: pd.Series, training: bool) -> FeatureType:
        if own is None:
            return kind_like(reference)
        if own.name != "category" or own.levels is not None:
            return own
        if not training:
            raise InputError(
                f"The model knows the categories of '{reference.name}' only by number, so they cannot be matched to "
                "the data. Give the training table as data.train, or train the model with XGBoost 3.1 or later."
            )
        return levels_of(reference.astype("category").cat.categories, "category")


def are_probabilities(values: np.ndarray) -> bool:
    """Return whether every value that is not NaN lies between 0 and 1."""
    return not (np.abs(values - 0.5) > 0.5 + ROUNDING).any()


def describe_error(error: BaseException) -> str:
    """Return an exception as one line, without paths or memory addresses."""
    line = next(iter(str(error).strip().splitlines()), "")
    line = re.sub(r"^\[[\d:]+\] | at 0x[0-9a-f]+|(?<![\w.])(?:[A-Z]:)?(?:[/\\][\w.@+-]+)+[/\\]", "", line)
    return f"{type(error).__name__}: {line[:200]}" if line else type(error).__name__


def require(library: str) -> ModuleType:
    try:
        return import_module(library)
    except ModuleNotFoundError as error:
        raise not_installed(error) from None


def not_installed(error: ModuleNotFoundError) -> ModelError:
    module = error.name or ""
    if extra := EXTRAS.get(module.partition(".")[0]):
        remedy = f'In the folder that auditor was installed from, run: pip install ".[{extra}]"'
    else:
        remedy = (
            "Install the version that the model was built with or, if it is your own module, put it beside the card."
        )
    return ModelError(f"The model needs the module '{module}', which is not installed. {remedy}")


def library_of(estimator: Any) -> str | None:
    """Return the optional library that an object's class or one of its bases comes from, if any."""
    packages = (kind.__module__.partition(".")[0] for kind in type(estimator).__mro__)
    return next((package for package in packages if package in EXTRAS), None)
