"""What there is to guess from: the tables, the model, and the words in each column's name."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from auditor.inputs.models import Model
from auditor.inputs.values import as_labels
from auditor.tasks.labels import meaning

SAMPLE_ROWS = 5000
ROUNDING = 5e-7  # how far arithmetic may take a probability past 0 or 1


def words(name: str) -> str:
    """`customerID` and `Customer-Id` are both `customer id`."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name))).casefold()


def mentions(name: str, pattern: str) -> bool:
    return re.search(rf"\b(?:{pattern})\b", words(name)) is not None


def is_called(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, words(name)) is not None


def bare(label: str) -> str:
    """The same for labels that differ only in case, a final stop or their way of writing yes."""
    return meaning(label.strip(" ."))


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
class Evidence:
    test: pd.DataFrame
    train: pd.DataFrame | None
    model: Model | None
    is_whole: bool  # false where only some rows of a table were read
    taken: set[str] = field(default_factory=set)  # the columns that have been given a role

    @property
    def tables(self) -> list[pd.DataFrame]:
        return [self.test] if self.train is None else [self.train, self.test]

    @property
    def features(self) -> list[str]:
        return (self.model and self.model.features) or []

    @cached_property
    def output(self) -> np.ndarray | None:
        """What the model returns for the sample, where its inputs are known."""
        return self.model.predict(self.sample) if self.model and self.features else None

    @property
    def signal(self) -> pd.Series | None:
        """One value a row: the output, or that for the last class."""
        output = self.output
        return None if output is None else pd.Series(output[:, -1] if output.ndim == 2 else output, self.sample.index)

    @property
    def classes(self) -> list[str]:
        """The model's classes. One that does not name them has a number for each of its outputs."""
        if self.model and self.model.classes:
            return self.model.classes
        output = self.output
        return [] if output is None or output.ndim == 1 else [str(number) for number in range(output.shape[1])]

    @cached_property
    def sample(self) -> pd.DataFrame:
        return self.test.sample(min(len(self.test), SAMPLE_ROWS), random_state=0)

    @cached_property
    def _usable(self) -> list[str]:
        return [name for name, values in self.test.items() if not is_called(name, r"unnamed \d+") and values.count()]

    def free(self) -> list[str]:
        """The test set's columns that have no role yet, and are neither empty nor a nameless margin."""
        return [name for name in self._usable if name not in self.taken]

    def shared(self) -> list[str]:
        """The free columns that every table has."""
        return [name for name in self.free() if all(name in table for table in self.tables)]

    def take(self, names: Iterable[str]) -> str | None:
        """The first of the names, which is then no longer free."""
        if (name := next(iter(names), None)) is not None:
            self.taken.add(name)
        return name

    def column(self, name: str) -> pd.Series:
        """From the first table in which it is filled in."""
        columns = [table[name] for table in self.tables if name in table]
        return next((values for values in columns if values.count()), columns[-1])

    def labels(self, name: str) -> pd.Series:
        """How often each label occurs."""
        return as_labels(self.column(name)).value_counts()
