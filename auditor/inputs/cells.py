"""Turns the cells of a text file or a spreadsheet into a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from auditor.errors import InputError
from auditor.inputs.column_types import Column, Marks, type_columns
from auditor.inputs.frames import EXACT_IN_FLOAT, from_arrow
from auditor.inputs.furniture import case_rows
from auditor.inputs.header import Request, spell
from auditor.inputs.numbers import MISSING


@dataclass
class Cells:
    """What lies below a header: columns of text, or of the types that the file itself gives them."""

    header: list[str]  # may be shorter than `columns`
    columns: list[Column]
    lines: np.ndarray
    marks: Marks = field(default_factory=Marks)


def column_of(values: Sequence[Any]) -> Column:
    """Python values as a column of their one type, or as text where they mix."""
    kinds = set(map(type, values)) - {NoneType}
    if kinds == {str}:
        return pa.chunked_array([values], pa.string())
    blanks = MISSING if kinds & {int, float} else {""}
    if str in kinds and all(value in blanks for value in values if isinstance(value, str)):
        values, kinds = [None if isinstance(value, str) else value for value in values], kinds - {str}
    if kinds and all(issubclass(kind, date) for kind in kinds):
        return pa.chunked_array([pa.array(pd.to_datetime(list(values)))])
    if kinds <= {int, float}:
        numbers = np.array(values, dtype=np.float64)
        if not (np.abs(numbers) >= EXACT_IN_FLOAT).any():
            column = pa.chunked_array([pa.array(numbers, from_pandas=True)])
            return column if (numbers % 1 > 0).any() else column.cast(pa.int64())
    return pa.chunked_array([[None if value is None else _text_of(value) for value in values]], pa.string())


def _text_of(value: Any) -> str:
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < EXACT_IN_FLOAT
    return str(int(value) if is_whole else value)


def typed_frame(cells: Cells, request: Request, name: str, unit: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, and the number in the source of each of its rows."""
    table, lines = _cases(cells, request, name, unit)
    for column, row, value in type_columns(table, request, cells.marks):
        if column in request.expected:
            raise InputError(
                f"{name}, {unit} {lines[row]}, column '{column}': the mark in '{value}' could be a decimal "
                'mark or separate thousands. In the card, give this table decimal: "." or decimal: "," beside its path.'
            )
    frame = pd.DataFrame({column: from_arrow(table.pop(column)) for column in list(table)}, copy=False)
    pa.default_memory_pool().release_unused()  # Arrow would keep the room that the text took
    return frame, lines


def _cases(cells: Cells, request: Request, name: str, unit: str) -> tuple[dict[str, Column], np.ndarray]:
    """Empties `cells`, a column at a time, so that no text is held twice."""
    columns = [_trimmed(cells.columns.pop(0)) for _ in range(len(cells.columns))]
    header = cells.header + [""] * (len(columns) - len(cells.header))
    names = spell(header, request.expected, name)
    is_case = case_rows(columns, header, cells.lines, f"{name}, {unit}")
    table = {}
    for column_name, cell in zip(names, header, strict=True):
        column = columns.pop(0)
        if cell.strip() or column.null_count < len(column):
            table[column_name] = column if is_case.all() else column.filter(is_case)
    return table, cells.lines[is_case]


def _trimmed(column: Column) -> Column:
    if not pa.types.is_string(column.type):
        return column
    texts = pc.utf8_trim_whitespace(column)
    blank = pc.equal(texts, "")
    return pc.if_else(blank, None, texts) if pc.any(blank).as_py() else texts
