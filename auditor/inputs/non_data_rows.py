"""Finds the rows below a header that are not data: empty rows, repeated headers, units, notes and totals."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from auditor.errors import InputError
from auditor.inputs.header import NOTE, name_key
from auditor.inputs.numbers import MISSING, cast_number
from auditor.inputs.table import Table
from auditor.inputs.totals import ROUNDING, total_rows

UNIT = r"-+|[%$€£]|\([^\d]*\)|\[[^\d]*\]"
STARTS_A_NUMBER = r"[-+(]?[.,]?\d"
MIN_ROWS_BELOW_UNITS, TRIAL_ROWS = 10, 1000  # the fewest and most rows from which a column is judged numeric
TOTAL_LABELS = {"total", "totals", "grandtotal", "sum"}


class SkipReason(StrEnum):
    """Why a row of a file was skipped, as the dossier words it."""

    EMPTY = "Empty"
    HEADER = "The header again"
    UNITS = "Units below the header"
    NOTE = "A note or a comment"
    TOTAL = "A total of other rows"


def non_data_rows(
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
    below = [column[1:TRIAL_ROWS] for cell, column in first if cell not in MISSING and pa.types.is_string(column.type)]
    return sum(values.null_count < len(values) / 2 and cast_number(values) is not None for values in below) > 1


def _is_note(row: list[Any]) -> bool:
    return all(cell is None for cell in row[1:]) and bool(re.fullmatch(NOTE, str(row[0])))


def totals_in(table: Table, named: Sequence[str]) -> np.ndarray:
    """Return a mask of the totals.

    A first or last row labelled "Total" need only match the sum of one column. If it matches none, it is refused.
    """
    is_total = total_rows(table.frame, named)
    cases = np.flatnonzero(~is_total)
    for row in cases[[0, -1]] if len(cases) > 2 else ():
        cells = table.frame.iloc[row].dropna()
        if cells.empty or name_key(word := str(cells.iloc[0])).rstrip(":") not in TOTAL_LABELS:
            continue
        if (table.frame[cells.index[0]].iloc[cases] == word).sum() > 1:
            continue
        amounts = table.frame.select_dtypes("number", exclude="timedelta")
        others = amounts.iloc[cases[cases != row]].fillna(0)
        if not (np.isclose(amounts.iloc[row], others.sum(), rtol=ROUNDING[0]) & ((others != 0).sum() > 1)).any():
            place = f"{table.name}, {table.unit} {table.lines[row]}"
            raise InputError(f"{place}: this looks like a row of totals ('{word}'), not a case. Remove it.")
        is_total[row] = True
    return is_total
