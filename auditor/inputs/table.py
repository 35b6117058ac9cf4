"""A table, with enough memory of its source to point at a cell."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from auditor.inputs.frames import plain_frame

MissingMarks = Mapping[str, Mapping[str, int]]  # by column of numbers: each mark, such as NA, and its first line


@dataclass(frozen=True, eq=False)
class Table:
    """Rows under a RangeIndex: NumPy numbers and booleans, `str` text, datetimes and categories."""

    frame: pd.DataFrame
    name: str
    digest: str
    lines: np.ndarray  # each row's number in the source, from 1
    unit: str = "row"  # what those numbers count: "line" in a text file
    is_part: bool = False  # of a larger table, so that what is counted in it may not be all
    derived: Mapping[str, np.ndarray] = field(default_factory=dict)  # worked out for each row, and none of its cells
    skipped: Mapping[str, int] = field(default_factory=dict)  # the source's rows that are no cases, counted by reason
    missing_marks: MissingMarks = field(default_factory=dict)
    has_nulls: bool = True  # whether the source tells missing values from text, as Parquet does

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray) -> "Table":
        derived = {name: values[rows] for name, values in self.derived.items()}
        return replace(
            self, frame=self.frame.take(rows).reset_index(drop=True), lines=self.lines[rows], derived=derived
        )

    def skipping(self, counts: Mapping[str, int]) -> "Table":
        """Return the table with more rows counted as skipped."""
        return replace(self, skipped=dict(Counter(self.skipped) + Counter(counts)))

    @staticmethod
    def joined(parts: Sequence["Table"]) -> "Table":
        """End to end, with what has been derived for all of them."""
        first, *others = parts = [part for part in parts if len(part)] or parts[:1]
        if not others:
            return first
        frame = pd.concat([part.frame for part in parts], ignore_index=True)
        if (frame.dtypes == np.object_).any():  # such as booleans, of which only some parts have blanks
            frame = plain_frame(frame, first.name, ())
        shared = [name for name in first.derived if all(name in part.derived for part in others)]
        derived = {name: np.concatenate([part.derived[name] for part in parts]) for name in shared}
        return replace(first, frame=frame, lines=np.concatenate([part.lines for part in parts]), derived=derived)

    def in_order(self) -> "Table":
        """That of the source."""
        return self.take(np.argsort(self.lines)) if (np.diff(self.lines) < 0).any() else self

    def place(self, row: int, column: str) -> str:
        return f"{self.name}, {self.unit} {self.lines[row]}, column '{column}'"

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        """Add or replace columns. Values are matched by position, never by index."""
        frame = self.frame.copy(deep=False)
        for name, values in columns.items():
            frame[name] = values.array if isinstance(values, pd.Series) else values
        return replace(self, frame=frame)

    def with_derived(self, **derived: np.ndarray) -> "Table":
        return replace(self, derived={**self.derived, **derived})
