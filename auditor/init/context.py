"""The tables and the model from which a card is guessed, and predicates on columns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from auditor.inputs.free_text import is_free_text
from auditor.inputs.models import Model
from auditor.inputs.values import as_labels
from auditor.study.identifiers import name_matches
from auditor.tasks.labels import normalise_label

SAMPLE_ROWS, TEXT_SAMPLE_ROWS = 5000, 400  # a model of text may be slow
ROUNDING = 5e-7  # how far arithmetic may take a probability past 0 or 1


def class_key(label: str) -> str:
    """Return a key shared by labels that differ only in case, a final stop or the spelling of yes and no."""
    return normalise_label(label.strip(" ."))


def holds_numbers(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf"


def holds_fractions(values: pd.Series) -> bool:
    parts = (values.to_numpy()[:SAMPLE_ROWS], values.to_numpy()) if values.dtype.kind == "f" else ()
    return any((np.floor(part) < part).any() for part in parts)  # the first rows usually settle it


def holds_probabilities(values: pd.Series) -> bool:
    return holds_fractions(values) and bool(values.min() > -ROUNDING and values.max() < 1 + ROUNDING)


def varies(values: pd.Series) -> bool:
    return bool(values.min() < values.max()) if holds_numbers(values) else values.nunique() > 1


@dataclass
class GuessContext:
    """The inputs to the guesses, and the columns that earlier guesses have given a role."""

    test: pd.DataFrame
    train: pd.DataFrame | None
    model: Model | None
    is_whole: bool  # false where only some rows of a table were read
    assigned: set[str] = field(default_factory=set)  # the columns that have a role
    inputs: list[str] = field(default_factory=list)  # the columns of X, where X and y were given apart
    predictions: list[str] = field(default_factory=list)  # the columns that are known to hold them

    @property
    def tables(self) -> list[pd.DataFrame]:
        return [self.test] if self.train is None else [self.train, self.test]

    @property
    def features(self) -> list[str]:
        return (self.model and self.model.features) or []

    @cached_property
    def output(self) -> np.ndarray | None:
        """The model's output on the sample, or None if its features are unknown."""
        return self.model.predict(self.sample) if self.model and self.features else None

    @property
    def model_score(self) -> pd.Series | None:
        """The model's output as one value per row: that of the last class, if there is one for each."""
        output = self.output
        return None if output is None else pd.Series(output[:, -1] if output.ndim == 2 else output, self.sample.index)

    @property
    def classes(self) -> list[str]:
        """The model's classes, numbered from 0 if it does not name them."""
        if self.model and self.model.classes:
            return self.model.classes
        output = self.output
        return [] if output is None or output.ndim == 1 else [str(number) for number in range(output.shape[1])]

    @cached_property
    def sample(self) -> pd.DataFrame:
        reads_text = any(is_free_text(self.test[name]) for name in self.features if name in self.test)
        return self.test.sample(min(len(self.test), TEXT_SAMPLE_ROWS if reads_text else SAMPLE_ROWS), random_state=0)

    @cached_property
    def _usable(self) -> list[str]:
        return [name for name, values in self.test.items() if not name_matches(name, r"unnamed \d+") and values.count()]

    def narrow_to(self, test: pd.DataFrame) -> None:
        """Guess from these test rows alone from now on."""
        self.test = test
        for cached in ("sample", "output", "_usable"):
            vars(self).pop(cached, None)

    def unassigned(self) -> list[str]:
        """Return the test set's columns that have no role yet, other than empty and unnamed ones."""
        return [name for name in self._usable if name not in self.assigned]

    def shared(self) -> list[str]:
        """Return the unassigned columns that every table has."""
        return [name for name in self.unassigned() if all(name in table for table in self.tables)]

    def assign_first(self, names: Iterable[str]) -> str | None:
        """Mark the first of `names` as assigned and return it, or return None if there is none."""
        if (name := next(iter(names), None)) is not None:
            self.assigned.add(name)
        return name

    def column(self, name: str) -> pd.Series:
        """Return a column from the first table in which it is not empty."""
        columns = [table[name] for table in self.tables if name in table]
        return next((values for values in columns if values.count()), columns[-1])

    def label_counts(self, name: str) -> pd.Series:
        return as_labels(self.column(name)).value_counts()
