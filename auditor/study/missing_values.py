"""Decides whether NA, NULL or a dash is a missing value, in the columns where a wrong guess would change the audit."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from auditor.card.schema import Card
from auditor.errors import InputError
from auditor.inputs.models import Model
from auditor.inputs.numbers import DASHES, MISSING, parse_numbers
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_labels, label_of

NEVER_A_LABEL = (r"\N", "<NA>", "NaN", "nan", "NaT", "#N/A")
AMBIGUOUS_MARKS = (
    "NA",
    "N/A",
    "n/a",
    "NULL",
    "null",
)  # other marks, such as None and ?, are labels unless the file shows not
REGION_CODES = ("EU", "EMEA", "APAC", "LATAM", "ZA")  # beside these, NA is North America or Namibia


@dataclass(frozen=True)
class MissingValues:
    declared: Mapping[str, Collection[str]]  # the card's `columns.missing`
    outputs: Collection[str]  # the columns of outcomes and predictions
    others: Collection[str]  # of weights, entities and groups
    classes: Collection[str] | None  # all of them, where the model or the card lists them
    labels: Mapping[str, Collection[str]]  # by column, values that the model or the card takes for real

    @classmethod
    def of(cls, card: Card, model: Model | None) -> Self:
        named = card.columns
        outputs = [named.target, *named.stored, *(name for rival in card.baselines for name in rival.stored)]
        groups = [*named.grouped_by, *(required.by for required in card.requirements)]
        others = [name for name in (named.weight, named.entity, named.series, named.query, *groups) if name]
        classes = (model and model.classes) or (named.probability if isinstance(named.probability, dict) else None)
        labels = {name: [*(classes or ()), *named.labels, named.positive or ""] for name in outputs}
        labels |= {name: [reference] for name, reference in card.fairness.reference.items()}
        for place, name in enumerate(model.features or []) if model else ():
            if model and (kind := model.kinds.get(place)) and kind.levels is not None:
                labels[name] = list(map(label_of, kind.levels))
        return cls(named.missing, outputs, others, classes, labels)

    def blanked(self, table: SourceTable) -> SourceTable:
        """Return the table with its missing values made blank. Refuses a mark that could be a real value."""
        marks = {name: set(map(label_of, listed)) for name, listed in self.declared.items() if name in table.frame}
        undeclared = [name for name in (*self.outputs, *self.others) if name in table.frame and name not in marks]
        for name in undeclared:
            _refuse_possible_zero(table, name)
        marks |= {name: self._missing_marks(table, name) for name in undeclared}
        blanks = {name: as_labels(table.frame[name]).isin(each) for name, each in marks.items() if each}
        return table.with_columns({name: table.frame[name].mask(rows) for name, rows in blanks.items() if rows.any()})

    def _missing_marks(self, table: SourceTable, name: str) -> set[str]:
        """Return the marks that mean missing in a text column. Raises InputError for an ambiguous one."""
        column = table.frame[name]
        if table.has_nulls or column.dtype != "str":
            return set()
        is_mark = column.isin(MISSING)
        found = set(column[is_mark].unique()) - set(self.labels.get(name, ()))
        if not found:
            return found
        values = pd.Series(column[~is_mark].dropna().unique())
        if not parse_numbers(values)[1].any() or (name in self.outputs and self.classes):
            return found
        if name not in self.outputs and values.isin(REGION_CODES).any():
            found.discard("NA")
        certain = _certain_marks(table)
        if ambiguous := sorted(found.intersection(AMBIGUOUS_MARKS) - certain):
            mark, key = ambiguous[0], _yaml_key(name)
            raise InputError(
                f"{table.place(int((column == mark).argmax()), name)}: '{mark}' could be a missing value or a real "
                f'one. Say which in the card, under `columns`: missing: {{{key}: ["{mark}"]}} if it is missing, or '
                f"missing: {{{key}: []}} if it is real."
            )
        return found & certain


def blank_likely_missing(table: SourceTable) -> pd.DataFrame:
    """Return the rows with every likely mark of a missing value made blank, to guess a card from."""
    marks, texts = (
        {*_certain_marks(table), *AMBIGUOUS_MARKS},
        () if table.has_nulls else table.frame.select_dtypes("str"),
    )
    return table.with_columns({name: table.frame[name].mask(table.frame[name].isin(marks)) for name in texts}).frame


def _certain_marks(table: SourceTable) -> set[str]:
    """Return the marks that surely mean missing: those that are never labels, and those found among numbers."""
    return {*NEVER_A_LABEL, *(mark for each in table.missing_marks.values() for mark in each)}


def _refuse_possible_zero(table: SourceTable, name: str) -> None:
    """Accountants write zero as a dash, so a dash is surely missing only in a column that also holds a 0."""
    marks = table.missing_marks.get(name, {})
    if (dashes := [mark for mark in marks if mark in DASHES]) and not (parse_numbers(table.frame[name])[0] == 0).any():
        dash = dashes[0]
        raise InputError(
            f"{table.name}, {table.unit} {marks[dash]}, column '{name}': '{dash}' could be zero or a missing value. "
            "If it is zero, write 0. If it is missing, say so in the card, under `columns`: "
            f'missing: {{{_yaml_key(name)}: ["{dash}"]}}.'
        )


def _yaml_key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else f'"{name}"'
