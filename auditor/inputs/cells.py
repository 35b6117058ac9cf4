"""Turns the cells of a text file or a spreadsheet into a table: skips non-data rows, and infers each column's type."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from functools import reduce
from types import NoneType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from auditor.errors import InputError
from auditor.inputs.header import NOTE, ReadOptions, columns_by_name, unique_names
from auditor.inputs.numbers import (
    ACCOUNTING_ZERO,
    CURRENCY,
    MISSING,
    TRIAL_ROWS,
    all_match,
    cast_number,
    formatted_numbers,
    missing_markers,
    without_missing,
)
from auditor.inputs.table import EXACT_IN_FLOAT, SourceTable, exceeds_float_precision, from_arrow

Column: TypeAlias = pa.ChunkedArray
ParsedByDecimal: TypeAlias = dict[str | None, Column]  # by decimal mark, or under None where the mark does not matter

UNIT = r"-+|[%$€£]|\([^\d]*\)|\[[^\d]*\]"
STARTS_A_NUMBER = r"[-+(]?[.,]?\d"
MIN_ROWS_BELOW_UNITS, MAX_ROWS_BELOW_UNITS = 10, 1000  # from which a column is judged numeric


class SkipReason(StrEnum):
    """Why a row of a file was skipped, as the dossier words it."""

    EMPTY = "Empty"
    HEADER = "The header again"
    UNITS = "Units below the header"
    NOTE = "A note or a comment"
    TOTAL = "A total of other rows"


class DecimalHints(NamedTuple):
    """What a file shows about its decimal mark, apart from its text columns."""

    observed: str | None = None  # in the columns that were parsed directly as numbers
    default: str | None = "."  # to assume when no cell shows which is meant


class AmbiguousCell(NamedTuple):
    """A cell that could be read with either decimal mark."""

    column: str
    row: int
    value: str


@dataclass
class RawTable:
    """The cells below a header: columns of text, or of the types that the file gives them."""

    header: list[str]  # may be shorter than `columns`
    columns: list[Column]
    lines: np.ndarray
    decimal_hints: DecimalHints = field(default_factory=DecimalHints)
    skipped: Mapping[str, int] = field(default_factory=dict)  # counts of the lines that the reader skipped
    has_null_marker: np.ndarray | bool = False  # the rows in which the reader turned NA or null into a blank
    blanked: Mapping[int, Mapping[int, str]] = field(default_factory=dict)  # markers read as blanks, by column and row
    has_nulls: bool = False  # whether the file itself tells missing values from text


def column_of(values: Sequence[Any]) -> Column:
    """Return Python values as a column of their common type, or as text if their types are mixed."""
    kinds = set(map(type, values)) - {NoneType}
    if kinds == {str}:
        return pa.chunked_array([values], pa.string())
    blanks = MISSING if kinds & {int, float} else {""}
    if str in kinds and all(value in blanks for value in values if isinstance(value, str)):
        values, kinds = [None if isinstance(value, str) else value for value in values], kinds - {str}
    if kinds and all(issubclass(kind, date) for kind in kinds):
        return pa.chunked_array([pa.array(np.array(values, "datetime64[us]"), from_pandas=True)])
    if kinds <= {int, float}:
        numbers = np.array(values, dtype=np.float64)
        if not (np.abs(numbers) >= EXACT_IN_FLOAT).any():
            column = pa.chunked_array([pa.array(numbers, from_pandas=True)])
            return column if (numbers % 1 > 0).any() else column.cast(pa.int64())
    return pa.chunked_array([[None if value is None else _text_of(value) for value in values]], pa.string())


def _text_of(value: Any) -> str:
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < EXACT_IN_FLOAT
    return str(int(value) if is_whole else value)


def typed_table(
    cells: RawTable, request: ReadOptions, name: str, unit: str, total_lines: np.ndarray | None = None
) -> SourceTable:
    """Return the data rows, without a digest. Consumes `cells.columns`, so that no text is held twice."""
    columns = [_clean_text(cells.columns.pop(0)) for _ in range(len(cells.columns))]
    header = cells.header + [""] * (len(columns) - len(cells.header))
    skipped = _non_data_rows(columns, header, cells.has_null_marker)
    if total_lines is not None:
        skipped[SkipReason.TOTAL] = np.isin(cells.lines, total_lines)
    is_case = ~np.any(list(skipped.values()), axis=0)
    if not is_case.all():
        columns = [columns.pop(0).filter(is_case) for _ in header]
    unnamed = {f"Unnamed: {at}" for at, column in enumerate(columns) if column.null_count == len(column)} - {*header}
    table = {
        key: each
        for key, each in columns_by_name(header, columns, request.expected, name).items()
        if key not in unnamed
    }
    del columns

    lines = cells.lines[is_case]
    ambiguous, first_rows = _infer_types(table, request, cells.decimal_hints)
    names = unique_names(header, request.expected, name)
    missing = {
        names[at]: {marks[row]: cells.lines[row] for row in sorted(marks, reverse=True) if is_case[row]}
        for at, marks in cells.blanked.items()
    }
    missing |= {column: {mark: lines[row] for mark, row in rows.items()} for column, rows in first_rows.items()}
    for column, row, value in ambiguous:
        if column in request.expected:
            raise InputError(
                f"{name}, {unit} {lines[row]}, column '{column}': the mark in '{value}' could be a decimal "
                'mark or separate thousands. In the card, give this table decimal: "." or decimal: "," beside its path.'
            )
    frame = pd.DataFrame({column: from_arrow(table.pop(column)) for column in list(table)}, copy=False)
    pa.default_memory_pool().release_unused()  # Arrow would otherwise keep the memory of the text
    typed = SourceTable(
        frame, name, "", lines, unit, skipped=cells.skipped, missing_marks=missing, has_nulls=cells.has_nulls
    )
    return typed.skipping({reason: int(rows.sum()) for reason, rows in skipped.items()})


def _clean_text(column: Column) -> Column:
    """Return a text column with its cells trimmed, nulls for blanks and 0 for accounting zeros."""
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


def _infer_types(
    table: dict[str, Column], request: ReadOptions, hints: DecimalHints
) -> tuple[list[AmbiguousCell], dict[str, dict[str, int]]]:
    """Convert the text columns in place, which frees their text. A column with an ambiguous decimal mark stays text.

    Return the ambiguous cells and, for each numeric column, the first row of each missing-value marker.
    """
    missing = {}

    def read(name: str) -> ParsedByDecimal:
        readings = _parse_column(table[name], request.decimal)
        if next(iter(readings.values())).null_count > table[name].null_count:
            missing[name] = missing_markers(table[name])
        if len(readings) == 1:
            (table[name],) = readings.values()
        return readings

    texts = [name for name, column in table.items() if name not in request.text and pa.types.is_string(column.type)]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        found = dict(zip(texts, threads.map(read, texts), strict=True))
    for name in table.keys() & request.text:
        if pa.types.is_integer(table[name].type):
            table[name] = table[name].cast(pa.string())

    observed = {hints.observed, *(mark for readings in found.values() if len(readings) == 1 for mark in readings)}
    observed.discard(None)
    ambiguous = []
    for name in (name for name in found if len(found[name]) > 1):
        readings = found[name]
        row = pc.index(pc.not_equal(readings["."], readings[","]), True).as_py()
        value = table[name][row].as_py()
        if len(observed) == 1:
            table[name] = readings[next(iter(observed))]
        elif not observed and hints.default and "," not in value:  # 1.234 may be taken at face value, but 1,234 never
            table[name] = readings[hints.default]
        else:
            ambiguous.append(AmbiguousCell(name, row, value))
    return ambiguous, missing


def _parse_column(texts: Column, decimal: str | None) -> ParsedByDecimal:
    """Return the column in its inferred type: once, or twice if both decimal marks fit and give different values."""
    if texts.null_count == len(texts):
        return {None: texts.cast(pa.float64())}
    values = without_missing(texts)
    if values.null_count == len(values):
        return {None: texts}
    if all_match(values, "(?i)^(true|false)$"):
        return {None: values.cast(pa.bool_())}
    plain = cast_number(values)
    if plain is not None and _are_codes(values, plain):
        return {None: texts}
    if plain is not None and pa.types.is_integer(plain.type):
        return {None: plain}
    readings: ParsedByDecimal = {}
    for mark in decimal or ".,":
        reading = plain if mark == "." and plain is not None else formatted_numbers(values, mark)
        if reading is not None:
            readings[mark] = reading
    if len(readings) == 2 and readings["."].equals(readings[","]):
        return {None: readings["."]}
    return readings or {None: texts}


def _are_codes(texts: Column, numbers: Column) -> bool:
    """Return whether parsing as numbers would lose digits, as in 01234, 0x1F or an id of twenty digits."""
    padded = texts.filter(pc.and_(pc.greater_equal(texts, "00"), pc.less(texts, "1")))  # quicker than a pattern
    if pc.any(pc.match_substring_regex(padded, "^0[0-9xX]")).as_py():
        return True
    return pa.types.is_floating(numbers.type) and exceeds_float_precision(numbers) and all_match(texts, r"^\d+$")


def _non_data_rows(
    columns: list[pa.ChunkedArray], header: list[str], has_null_marker: np.ndarray | bool
) -> dict[str, np.ndarray]:
    """Return disjoint masks for every reason but totals. A row with a missing-value marker is not empty."""
    is_empty = reduce(pc.and_, (column.is_null() for column in columns)).to_numpy() & np.logical_not(has_null_marker)
    is_header, (is_units, is_note) = _repeats_header(columns, header), np.zeros((2, len(is_empty)), bool)
    is_units[:1] = _holds_units(columns) and not is_header[0]
    rows = np.flatnonzero(~(is_empty | is_header | is_units))
    for row in rows[:0:-1]:
        if len(columns) < 3 or not _is_note([column[row].as_py() for column in columns]):
            break
        is_note[row] = True
    return {
        SkipReason.EMPTY: is_empty,
        SkipReason.HEADER: is_header,
        SkipReason.UNITS: is_units,
        SkipReason.NOTE: is_note,
    }


def _repeats_header(columns: list[pa.ChunkedArray], header: list[str]) -> np.ndarray:
    """Return a mask of the rows that are the header again, as where two exports were joined."""
    named = [(column, cell.strip()) for column, cell in zip(columns, header, strict=True) if cell.strip()]
    if len(named) < 2 or not all(pa.types.is_string(column.type) for column, _ in named):
        return np.zeros(len(columns[0]), bool)
    return reduce(pc.and_, (pc.equal(column, cell) for column, cell in named)).fill_null(False).to_numpy()


def _holds_units(columns: list[pa.ChunkedArray]) -> bool:
    """Return whether the first row is only dashes, signs and bracketed words, or only words above numeric columns."""
    first = [(str(cell), column) for column in columns if len(column) and (cell := column[0].as_py()) is not None]
    if first and all(re.fullmatch(UNIT, cell) for cell, _ in first):
        return True
    if len(columns[0]) < MIN_ROWS_BELOW_UNITS or any(re.match(STARTS_A_NUMBER, cell) for cell, _ in first):
        return False
    below = [
        column[1:MAX_ROWS_BELOW_UNITS]
        for cell, column in first
        if cell not in MISSING and pa.types.is_string(column.type)
    ]
    return sum(values.null_count < len(values) / 2 and cast_number(values) is not None for values in below) > 1


def _is_note(row: list[Any]) -> bool:
    return all(cell is None for cell in row[1:]) and bool(re.fullmatch(NOTE, str(row[0])))
