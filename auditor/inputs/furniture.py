"""Tells the cases below a header from what people put round them: empty rows, units, totals and notes."""

import re
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from auditor.errors import InputError
from auditor.inputs.column_types import Column, readings_of
from auditor.inputs.header import NOTE, folded
from auditor.inputs.numbers import MISSING, cast_number

UNIT = r"-+|[%$€£]|\([^\d]*\)|\[[^\d]*\]"
STARTS_A_NUMBER = r"[-+(]?[.,]?\d"
FEWEST_BELOW_UNITS, TRIAL_ROWS = 10, 1000  # the rows that show a column to hold numbers
TOTALS = {"total", "totals", "grandtotal", "sum"}
FEWEST_SUMMED = 20  # with fewer rows, an ordinary one could equal their sum by chance
SUM_ROUNDING = 1e-3  # a sum of rounded cells is not quite the rounded sum


def case_rows(columns: list[Column], header: list[str], lines: np.ndarray, place: str) -> np.ndarray:
    """A mask of the rows that are cases. `place` is what a message puts before one of the `lines`."""
    cases = _filled(columns, header)
    cases[:1] &= not _holds_units(columns)
    cases[_footer(columns, np.flatnonzero(cases), lines, place)] = False
    return cases


def _filled(columns: list[Column], header: list[str]) -> np.ndarray:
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
    if len(columns[0]) < FEWEST_BELOW_UNITS or any(re.match(STARTS_A_NUMBER, cell) for cell, _ in first):
        return False
    below = [column[1:TRIAL_ROWS] for cell, column in first if cell not in MISSING and pa.types.is_string(column.type)]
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
        column = next(iter(readings_of(column, None).values()))
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return False
    values = np.nan_to_num(column.to_numpy().astype(float))
    return bool(np.count_nonzero(values[:-1]) > 1 and np.isclose(values[-1], values[:-1].sum(), rtol=SUM_ROUNDING))
