"""Turns the cells of a text file or a spreadsheet into a table."""

from collections.abc import Mapping, Sequence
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
from auditor.inputs.header import Request, by_name, spell
from auditor.inputs.non_data_rows import Skipped, non_data_rows
from auditor.inputs.numbers import ACCOUNTING_ZERO, CURRENCY, MISSING, TRIAL_ROWS
from auditor.inputs.table import Table


@dataclass
class Cells:
    """What lies below a header: columns of text, or of the types that the file itself gives them."""

    header: list[str]  # may be shorter than `columns`
    columns: list[Column]
    lines: np.ndarray
    marks: Marks = field(default_factory=Marks)
    skipped: Mapping[str, int] = field(default_factory=dict)  # lines that the reader has passed over, by reason
    has_mark: np.ndarray | bool = False  # the rows in which the reader has made a blank of NA or null
    blanked: Mapping[int, Mapping[int, str]] = field(default_factory=dict)  # marks read as blanks, by column and row
    has_nulls: bool = False  # whether the file itself tells missing values from text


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


def typed_table(cells: Cells, request: Request, name: str, unit: str, total_lines: np.ndarray | None = None) -> Table:
    """Return the cases, without a digest. Empties `cells`, a column at a time, so that no text is held twice."""
    columns = [_cleaned(cells.columns.pop(0)) for _ in range(len(cells.columns))]
    header = cells.header + [""] * (len(columns) - len(cells.header))
    skipped = non_data_rows(columns, header, cells.has_mark)
    if total_lines is not None:
        skipped[Skipped.TOTAL] = np.isin(cells.lines, total_lines)
    is_case = ~np.any(list(skipped.values()), axis=0)
    if not is_case.all():
        columns = [columns.pop(0).filter(is_case) for _ in header]
    unnamed = {f"Unnamed: {at}" for at, column in enumerate(columns) if column.null_count == len(column)} - {*header}
    table = {key: each for key, each in by_name(header, columns, request.expected, name).items() if key not in unnamed}
    del columns

    lines = cells.lines[is_case]
    doubts, first_rows = type_columns(table, request, cells.marks)
    names = spell(header, request.expected, name)
    missing = {
        names[at]: {marks[row]: cells.lines[row] for row in sorted(marks, reverse=True) if is_case[row]}
        for at, marks in cells.blanked.items()
    }
    missing |= {column: {mark: lines[row] for mark, row in rows.items()} for column, rows in first_rows.items()}
    for column, row, value in doubts:
        if column in request.expected:
            raise InputError(
                f"{name}, {unit} {lines[row]}, column '{column}': the mark in '{value}' could be a decimal "
                'mark or separate thousands. In the card, give this table decimal: "." or decimal: "," beside its path.'
            )
    frame = pd.DataFrame({column: from_arrow(table.pop(column)) for column in list(table)}, copy=False)
    pa.default_memory_pool().release_unused()  # Arrow would keep the room that the text took
    typed = Table(frame, name, "", lines, unit, skipped=cells.skipped, missing_marks=missing, has_nulls=cells.has_nulls)
    return typed.skipping({reason: int(rows.sum()) for reason, rows in skipped.items()})


def _cleaned(column: Column) -> Column:
    """Return a column of text without spaces round its cells, with nulls for blanks and 0 for accounting zeros."""
    if not pa.types.is_string(column.type):
        return column
    texts = pc.utf8_trim_whitespace(column)
    is_formatted = texts.nbytes < column.nbytes or _any(pc.match_substring_regex(texts[:TRIAL_ROWS], f"[{CURRENCY}]"))
    if _any(blank := pc.equal(texts, "")):
        texts = pc.if_else(blank, None, texts)
    if is_formatted and _any(is_zero := pc.match_substring_regex(column, ACCOUNTING_ZERO)):
        zeroed = pc.if_else(is_zero, "0", texts)
        if 2 * pc.sum(pc.match_substring_regex(zeroed.unique(), r"^\W*\d")).as_py() > len(zeroed.unique()):
            return zeroed  # mostly numbers, whatever notes or units stand among them
    return texts


def _any(mask: Column) -> bool:
    return bool(pc.any(mask).as_py())
