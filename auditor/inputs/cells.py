"""Turns the cells of a text file or a spreadsheet into typed columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from auditor.errors import InputError
from auditor.inputs.frames import EXACT_IN_FLOAT, from_arrow, too_long
from auditor.inputs.header import NOTE, Request, folded, spell
from auditor.inputs.numbers import MISSING, cast_number, formatted_numbers, without_missing

Column: TypeAlias = pa.ChunkedArray
UNIT = r"-+|[%$€£]|\([^\d]*\)|\[[^\d]*\]"
TOTALS = {"total", "totals", "grandtotal", "sum"}
FEWEST_SUMMED = 20  # with fewer rows, an ordinary one could equal their sum by chance
SUM_ROUNDING = 1e-3  # a sum of rounded cells is not quite the rounded sum


@dataclass
class Cells:
    """What lies below a header: columns of text, or of the types that the file itself gives them."""

    header: list[str]  # may be shorter than `columns`
    columns: list[Column]
    lines: np.ndarray
    decimal: str | None = "."  # the mark to assume when no cell shows which is meant


def column_of(values: Sequence[Any]) -> Column:
    """Python values as a column of their one type, or as text where they mix."""
    values = [None if value == "" else value for value in values]
    kinds = set(map(type, values)) - {type(None)}
    if kinds and all(issubclass(kind, date) for kind in kinds):
        return pa.chunked_array([pa.array(pd.to_datetime(values))])
    if kinds & {int, float} and all(value in MISSING for value in values if isinstance(value, str)):
        values, kinds = [None if isinstance(value, str) else value for value in values], kinds - {str}
    if kinds <= {int, float}:
        numbers = np.array(values, dtype=np.float64)
        if not (np.abs(numbers) >= EXACT_IN_FLOAT).any():
            column = pa.chunked_array([pa.array(numbers, from_pandas=True)])
            return column if (numbers % 1 > 0).any() else column.cast(pa.int64())
    return pa.chunked_array([[None if value is None else text_of(value) for value in values]], pa.string())


def text_of(value: Any) -> str:
    return (
        str(int(value))
        if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_IN_FLOAT
        else str(value)
    )


def typed_frame(cells: Cells, request: Request, name: str, unit: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, and the number in the source of each of its rows."""
    columns, cells.columns = cells.columns, []  # taken over, so that each column's text is freed once it is typed
    for position, column in enumerate(columns):
        columns[position] = _trimmed(column)
    header = cells.header + [""] * (len(columns) - len(cells.header))
    names = spell(header, request.expected, name)
    records = _records(columns, header)
    records[:1] &= not _holds_units(columns)
    records[_footer(columns, np.flatnonzero(records), cells.lines, f"{name}, {unit}")] = False
    lines = cells.lines[records]
    table = {
        column_name: column if records.all() else column.filter(records)
        for column_name, cell, column in zip(names, header, columns, strict=True)
        if cell.strip() or column.null_count < len(column)
    }
    del columns
    for column_name, (row, value) in _type_columns(table, request, cells.decimal).items():
        if column_name in request.expected:
            raise InputError(
                f"{name}, {unit} {lines[row]}, column '{column_name}': the mark in '{value}' could be a decimal "
                'mark or separate thousands. In the card, give this table decimal: "." or decimal: "," beside its path.'
            )
    return pd.DataFrame({column: from_arrow(table.pop(column)) for column in list(table)}, copy=False), lines


def _trimmed(column: Column) -> Column:
    if not pa.types.is_string(column.type):
        return column
    texts = pc.utf8_trim_whitespace(column)
    blank = pc.equal(texts, "")
    return pc.if_else(blank, None, texts) if pc.any(blank).as_py() else texts


def _records(columns: list[Column], header: list[str]) -> np.ndarray:
    """A mask of the rows that are neither empty nor the header again, as where two exports were joined."""
    empty = reduce(pc.and_, (column.is_null() for column in columns))
    repeats = [
        pc.equal(column, cell.strip()).fill_null(False) if pa.types.is_string(column.type) else pa.scalar(False)
        for column, cell in zip(columns, header, strict=True)
        if cell.strip()
    ]
    return ~(pc.or_(empty, reduce(pc.and_, repeats)) if len(repeats) > 1 else empty).to_numpy()


def _holds_units(columns: list[Column]) -> bool:
    """Whether the first row is only dashes, signs and bracketed words, or only words above columns of numbers."""
    first = [(str(cell), column) for column in columns if len(column) and (cell := column[0].as_py()) is not None]
    if all(re.fullmatch(UNIT, cell) for cell, _ in first):
        return True
    if len(columns[0]) < 10 or any(re.match(r"[-+(]?[.,]?\d", cell) for cell, _ in first):
        return False
    below = [column[1:1000] for cell, column in first if cell not in MISSING and pa.types.is_string(column.type)]
    return sum(values.null_count < len(values) / 2 and cast_number(values) is not None for values in below) > 1


def _footer(columns: list[Column], rows: np.ndarray, lines: np.ndarray, place: str) -> np.ndarray:
    """Those of the last `rows` that are notes or totals, which would be audited as enormous cases."""
    end = len(rows)
    while end > 1 and len(columns) > 2 and _is_note([column[rows[end - 1]].as_py() for column in columns]):
        end -= 1
    if end < 3:
        return rows[end:]
    last, above = rows[end - 1], rows[: end - 1]
    lead = next(column for column in columns if column[last].is_valid)
    word = lead[last].as_py()
    is_named = folded(str(word)).rstrip(":") in TOTALS and pc.sum(pc.equal(lead, word)).as_py() == 1
    is_nameless = end > FEWEST_SUMMED and lead is not columns[0] and not columns[0].take(above).null_count
    if is_named or is_nameless:
        others = [column for column in columns if column[last].is_valid and not (is_named and column is lead)]
        sums = [_ends_in_sum(column.take(rows[:end])) for column in others]
        if all(sums) or (is_named and any(sums)):
            return rows[end - 1 :]
    if is_named:
        raise InputError(f"{place} {lines[last]}: this looks like a row of totals ('{word}'), not a case. Remove it.")
    return rows[end:]


def _is_note(row: list[Any]) -> bool:
    return all(cell is None for cell in row[1:]) and bool(re.fullmatch(NOTE, str(row[0])))


def _ends_in_sum(column: Column) -> bool:
    if pa.types.is_string(column.type):
        column, readings = _typed(column, None)
        column = readings.get(".", column) if len(readings) == 2 else column
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return False
    values = np.nan_to_num(column.to_numpy().astype(float))
    return bool(np.count_nonzero(values[:-1]) > 1 and np.isclose(values[-1], values[:-1].sum(), rtol=SUM_ROUNDING))


def _type_columns(table: dict[str, Column], request: Request, usual: str | None) -> dict[str, tuple[int, str]]:
    """Type the text columns in place. Return a row and value of each that could be read with either decimal mark."""
    shown: set[str] = set()  # the decimal marks that some column shows beyond doubt
    undecided: dict[str, dict[str, Column]] = {}
    for name, column in table.items():
        if name in request.text:
            table[name] = column.cast(pa.string()) if pa.types.is_integer(column.type) else column
        elif pa.types.is_string(column.type):
            table[name], readings = _typed(column, request.decimal)
            if len(readings) == 2:
                undecided[name] = readings
            else:
                shown.update(readings)
    doubts = {}
    for name, readings in undecided.items():
        row = pc.index(pc.not_equal(readings["."], readings[","]), True).as_py()
        value = table[name][row].as_py()
        if len(shown) == 1:
            table[name] = readings[next(iter(shown))]
        elif not shown and usual and "," not in value:  # 1.234 may be taken at face value, but 1,234 never
            table[name] = readings[usual]
        else:
            doubts[name] = (row, value)
    return doubts


def _typed(texts: Column, decimal: str | None) -> tuple[Column, dict[str, Column]]:
    """The column in its type, and its readings by decimal mark where the mark matters. With two, it stays text."""
    if texts.null_count == len(texts):
        return texts.cast(pa.float64()), {}
    values = without_missing(texts)
    head = values.drop_null()[:100] if values.null_count else values[:100]
    if not len(head):
        return texts, {}
    if _all_match(head, "(?i)^(true|false)$") and _all_match(values, "(?i)^(true|false)$"):
        return values.cast(pa.bool_()), {}
    plain = cast_number(values)
    if plain is not None and _are_codes(values, plain):
        return texts, {}
    if plain is not None and pa.types.is_integer(plain.type):
        return plain, {}
    readings = {}
    for mark in decimal or ".,":
        reading = plain if mark == "." and plain is not None else formatted_numbers(values, mark)
        if reading is not None:
            readings[mark] = reading
    if len(readings) == 2 and readings["."].equals(readings[","]):
        return readings["."], {}
    return (next(iter(readings.values())) if len(readings) == 1 else texts), readings


def _all_match(texts: Column, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(texts, pattern)).as_py()


def _are_codes(texts: Column, numbers: Column) -> bool:
    """Whether digits would be lost in reading these as numbers: 01234, 0x1F, or an id of twenty digits."""
    padded = texts.filter(pc.and_not(pc.starts_with(texts, "0"), pc.starts_with(texts, "0.")))
    if pc.any(pc.match_substring_regex(padded.filter(pc.not_equal(padded, "0")), "^0[0-9xX]")).as_py():
        return True
    return pa.types.is_floating(numbers.type) and too_long(numbers) and _all_match(texts, r"^\d+$")
