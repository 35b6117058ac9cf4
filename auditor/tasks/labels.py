"""Matches the labels in tables, the card and the model to one list of classes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from auditor.errors import InputError, nearest
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_labels, quoted
from auditor.tasks.columns import refuse

MAX_CLASSES = 1000
SYNONYMS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def normalise_label(label: str) -> str:
    """Normalise a label for comparison: ignore case, number formatting, and yes/true/1 or no/false/0."""
    try:
        return f"{float(label):.15g}"
    except ValueError:
        return SYNONYMS.get(label.casefold(), label.casefold())


def labels_in(table: SourceTable, column: str | None, spellings: Mapping[str, str]) -> list[str]:
    """Return a column's distinct labels, after mapping them by `spellings`."""
    if column not in table.frame:
        return []
    written = as_labels(table.frame[column]).categories
    if len(written) > MAX_CLASSES:
        raise InputError(
            f"{table.name}: column '{column}' has {len(written):,} different values, and the limit is "
            f"{MAX_CLASSES:,} classes. If it holds amounts, set `task: regression`."
        )
    return distinct(spellings.get(label, label) for label in written)


def distinct(labels: Iterable[str]) -> list[str]:
    """Return the first spelling of each distinct label."""
    first: dict[str, str] = {}
    for label in labels:
        first.setdefault(normalise_label(label), label)
    return list(first.values())


def numbered(count: int) -> list[str]:
    """Return the labels "0", "1", ... for `count` classes."""
    return [str(number) for number in range(count)]


def are_among(labels: Iterable[str], classes: Iterable[str]) -> bool:
    return set(map(normalise_label, labels)) <= set(map(normalise_label, classes))


def as_classes(names: Iterable[str], classes: Iterable[str], spellings: Mapping[str, str]) -> list[str]:
    """Return classes that the card names, which may be in the data's spelling or in the one it is respelt to.

    They stay as written if they all are classes already, or if respelling would merge two of them.
    """
    names = list(names)
    respelt = [spellings.get(name, name) for name in names]
    return names if are_among(names, classes) or len(distinct(respelt)) < len(distinct(names)) else respelt


@dataclass(frozen=True)
class Labels:
    """A label encoder. `spellings` maps labels as written to classes."""

    classes: Sequence[str]
    known_to: str  # who fixed the classes, such as "the model"
    spellings: Mapping[str, str]

    def index(self, label: str) -> int | None:
        label = self.spellings.get(label, label)
        if label in self.classes:
            return self.classes.index(label)
        return next(
            (index for index, name in enumerate(self.classes) if normalise_label(name) == normalise_label(label)), None
        )

    def of_model(self, meanings: Mapping[str, str]) -> Self:
        """Return these classes as a model writes them. The data's spellings never apply to a model."""
        return replace(self, spellings=meanings)

    def read(self, table: SourceTable, column: str) -> np.ndarray:
        """Return each row's class index; NaN where it is blank."""
        written = as_labels(table.frame[column])
        indices = [self.index(label) for label in written.categories]
        if None in indices:
            unknown = [label for label, index in zip(written.categories, indices, strict=True) if index is None]
            refuse(table, column, np.asarray(written == unknown[0]), self._unknown_message(unknown))
        return np.array([*indices, np.nan], float)[written.codes]

    def of_output(self, output: np.ndarray) -> np.ndarray:
        """Return the class index of each label that a model predicted."""
        written = as_labels(pd.Series(output))
        return np.array([*self.order_of(written.categories), np.nan], float)[written.codes]

    def order_of(self, labels: Iterable[str]) -> list[int]:
        """Return the class index of each of a model's labels. Raises InputError for an unknown one."""
        indices = {label: self.index(label) for label in labels}
        if unknown := [label for label, index in indices.items() if index is None]:
            raise InputError(
                f"The model gives {quoted(unknown)}, but the classes of {self.known_to} are {quoted(self.classes)}. "
                f'Say what each of its labels means under `model.classes`: {{"{unknown[0]}": "its class", …}}.'
            )
        return [index for index in indices.values() if index is not None]

    def _unknown_message(self, labels: Sequence[str]) -> str:
        offer = nearest(labels[0], self.classes)
        return (
            f"{quoted(labels)} {'is' if len(labels) == 1 else 'are'} not among the classes of {self.known_to}, "
            f"{quoted(self.classes)}. {offer + ' ' if offer.endswith('?') else ''}Correct the label, or say in the "
            f'card what it means, under `columns.labels`: {{"{labels[0]}": "its class"}}.'
            + " If the model has other names for the classes, give `model.classes`."
            * (self.known_to == "the model")
        )
