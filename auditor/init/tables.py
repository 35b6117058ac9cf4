"""Reads enough of a table to guess from, and finds a column that splits it into sets."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.init.context import holds_numbers, name_matches
from auditor.inputs import columnar
from auditor.inputs.files import read_table, reading
from auditor.inputs.numbers import parse_numbers
from auditor.inputs.table import plain_frame
from auditor.inputs.values import as_labels
from auditor.study.missing_values import blank_likely_missing

MAX_CELLS = 20_000_000  # of a Parquet set, which may be larger than memory

ROLE_LABELS = {
    "train": r"train|training|dev|development|in sample",
    "validation": r"val|valid|validate|validation",
    "test": r"test|testing|hold ?out|out of sample",
}


class Excerpt(NamedTuple):
    frame: pd.DataFrame
    rows: int  # of the whole table


def read_excerpt(path: Path, expected: list[str], header: list[str] | None, sheet: str | None) -> Excerpt:
    if excerpt := _sample_row_groups(path, expected):
        return excerpt
    frame = blank_likely_missing(read_table(path, expected=expected, header=header, sheet=sheet))
    if header is None and not set(expected) & set(frame) and _lacks_header(frame):
        raise InputError(
            f"{path.name} seems to have no header: its first row looks like data. Name its columns with --columns."
        )
    return Excerpt(frame, len(frame))


def _sample_row_groups(path: Path, expected: list[str]) -> Excerpt | None:
    """Return evenly spaced row groups, since rows are often sorted, or None if the table can be read whole."""
    with reading(path) as reader:
        groups = [group for group in columnar.row_groups(path) if group.rows] if reader is columnar else []
        rows = sum(group.rows for group in groups)
        if not rows or (share := MAX_CELLS / (rows * len(columnar.names(path)))) >= 1:
            return None
        chosen = np.unique(np.linspace(0, len(groups) - 1, max(2, int(share * len(groups))), dtype=int))
        table = columnar.read_fragments(path, [groups[index] for index in chosen], columnar.numeric_keys(path))
    return Excerpt(plain_frame(table, path.name, expected), rows)


def _lacks_header(frame: pd.DataFrame) -> bool:
    """Return whether most names are numbers, other than 0, 1, 2 and so on, or recur as values of their own column."""
    is_number = ~parse_numbers(frame.columns.to_series())[1]
    like_data = [
        (number and name != str(position)) or (frame[name].dtype == "str" and (frame[name].str.strip() == name).any())
        for position, (name, number) in enumerate(zip(frame, is_number, strict=True))
    ]
    return sum(like_data) > len(like_data) / 2


@dataclass(frozen=True)
class SplitColumn:
    """A column that says which set each row of a single table belongs to."""

    column: str
    labels: dict[str, list[str]]  # the column's labels for each role

    def rows(self, table: pd.DataFrame, role: str) -> pd.DataFrame:
        return table[as_labels(table[self.column]).isin(self.labels[role])].drop(columns=self.column)


def find_split(table: pd.DataFrame) -> SplitColumn | None:
    """Return the column that splits a table into sets, if any. Without a test set, the validation set serves as one.

    Auditing such a table whole would score the model on its own training rows.
    """
    for name, values in table.items():
        if holds_numbers(values) or not 1 < values.nunique() <= len(ROLE_LABELS):
            continue
        levels = list(as_labels(values).categories)
        matching = {role: [each for each in levels if name_matches(each, ROLE_LABELS[role])] for role in ROLE_LABELS}
        labels = {role: found for role, found in matching.items() if found}
        if len(labels) > 1 and sum(map(len, labels.values())) == len(levels):
            if "test" not in labels:
                labels["test"] = labels.pop("validation")
            return SplitColumn(str(name), labels)
    return None
