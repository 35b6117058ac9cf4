"""A table, with enough memory of its source to point at a cell."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    """Rows under a RangeIndex: NumPy numbers and booleans, `str` text, datetimes and categories."""

    frame: pd.DataFrame
    name: str
    digest: str
    lines: np.ndarray  # each row's number in the source, from 1
    unit: str = "row"  # what those numbers count: "line" in a text file

    def take(self, rows: np.ndarray) -> "Table":
        return replace(self, frame=self.frame.take(rows).reset_index(drop=True), lines=self.lines[rows])

    def place(self, row: int, column: str) -> str:
        return f"{self.name}, {self.unit} {self.lines[row]}, column '{column}'"

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        """Add or replace columns. Values are matched by position, never by index."""
        frame = self.frame.copy(deep=False)
        for name, values in columns.items():
            frame[name] = values.array if isinstance(values, pd.Series) else values
        return replace(self, frame=frame)
