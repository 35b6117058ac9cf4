"""The one interface through which the audit calls a model."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, Literal

import numpy as np
import pandas as pd

from auditor.errors import InputError, ModelError, nearest
from auditor.inputs.header import spelled_as_in
from auditor.inputs.models.kinds import Kind, Kinds, kind_like, levels_of
from auditor.inputs.values import quoted

Output = Literal["probability", "score", "label", "number", "unknown"]

CHUNK_ROWS = 250_000
CHUNK_CELLS = 10_000_000
ROUNDING = 1e-6  # how far float32 arithmetic may take a probability past 0 or 1
MOST_NAMED = 10  # missing features, in a message
ONE_CALL_AT_A_TIME = Lock()


@dataclass(eq=False, repr=False)
class Model:
    """An adapter fills this in; `bind` completes it; `predict` may then be called from any thread."""

    estimator: Any
    call: Callable[[pd.DataFrame], Any]  # takes a conformed frame
    output: Output
    algorithm: str
    format: str = "Python object"
    features: list[str] | None = None
    width: int | None = None  # the number of features, for a model that does not name them
    classes: list[str] | None = None
    kinds: Kinds = field(default_factory=dict)
    hyperparameters: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    digest: str = ""
    saved_with: tuple[str, str] | None = None
    is_thread_safe: bool = True
    prepare: Callable[[pd.DataFrame], None] | None = None  # shown the conformed reference table, once
    _columns: dict[str, Kind] = field(default_factory=dict, init=False)

    @property
    def text_features(self) -> set[str]:
        names = self.features or []
        return {names[position] for position, kind in self.kinds.items() if kind.is_text and position < len(names)}

    def bind(self, features: list[str], reference: pd.DataFrame, *, training: bool = False) -> None:
        """Fix the features' order and types. `training` says that `reference` is what the model was trained on."""
        names = self._in_order(features)
        self._require(names, reference)
        self._columns = {
            name: self._kind(self.kinds.get(position), reference[name], training) for position, name in enumerate(names)
        }
        self.features = names
        if self.prepare:
            with self._calling():
                self.prepare(self.conform(reference))

    def conform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The features alone, in the model's order and types. Blanks and unseen categories stay as they are."""
        self._require(list(self._columns), frame)
        features = frame[list(self._columns)]
        for (name, kind), dtype in zip(self._columns.items(), features.dtypes, strict=True):
            if not kind.accepts(dtype):
                features[name] = kind.converted(features[name])
        return features

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """Shape (rows, classes) for an output a class, else (rows,)."""
        if not len(frame):
            return np.empty((0, len(self.classes)) if self.classes and self.output == "probability" else 0)
        step = min(CHUNK_ROWS, CHUNK_CELLS // max(len(self._columns), 1))
        parts = [self._predict(frame.iloc[start : start + step]) for start in range(0, len(frame), step)]
        if len({part.shape[1:] for part in parts}) > 1:
            raise ModelError("The model returned a different number of outputs from one call to the next.")
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _predict(self, frame: pd.DataFrame) -> np.ndarray:
        conformed = self.conform(frame).reset_index(drop=True)
        with self._calling():
            values = np.array(self.call(conformed))
        values = self._shaped(values, len(frame))
        if self.output == "label" or (self.output == "unknown" and values.dtype.kind in "biuUS"):
            return values
        return self._numeric(values)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            with nullcontext() if self.is_thread_safe else ONE_CALL_AT_A_TIME, np.errstate(all="ignore"):
                yield
        except ModelError:
            raise
        except (Exception, SystemExit) as error:
            raise ModelError(f"The model raised {brief(error)}") from error

    def _shaped(self, values: np.ndarray, rows: int) -> np.ndarray:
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

    def _numeric(self, values: np.ndarray) -> np.ndarray:
        if self.output == "unknown" and any(isinstance(value, str) for value in values.flat[:1000]):
            return values
        try:
            numbers = values.astype(np.float64, copy=False)
        except (TypeError, ValueError):
            raise ModelError("The model returned something other than numbers or labels.") from None
        if self.output != "probability":
            return numbers
        if (outside := (numbers < -ROUNDING) | (numbers > 1 + ROUNDING)).any():
            saved = " It was saved with scikit-learn {} and run with {}."
            versions = saved.format(*self.saved_with) if self.saved_with else ""
            raise ModelError(f"The model returned {numbers[outside][0]:.6g} as a probability.{versions}")
        return numbers.clip(0, 1)

    def _in_order(self, features: list[str]) -> list[str]:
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
                f"The model needs {quoted(absent, MOST_NAMED)}, which columns.features leaves out. "
                "Complete the list, or remove it to use the model's own."
            )
        return names

    @staticmethod
    def _require(names: list[str], frame: pd.DataFrame) -> None:
        present = set(frame.columns.tolist())
        if absent := [name for name in names if name not in present]:
            raise InputError(
                f"The model needs {quoted(absent, MOST_NAMED)}, which the table lacks. {nearest(absent[0], frame)}"
            )

    @staticmethod
    def _kind(own: Kind | None, reference: pd.Series, training: bool) -> Kind:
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


def brief(error: BaseException) -> str:
    """An exception in a line, without paths or memory addresses."""
    line = next(iter(str(error).strip().splitlines()), "")
    line = re.sub(r"^\[[\d:]+\] | at 0x[0-9a-f]+|(?<![\w.])(?:[A-Z]:)?(?:[/\\][\w.@+-]+)+[/\\]", "", line)
    return f"{type(error).__name__}: {line[:200]}" if line else type(error).__name__
