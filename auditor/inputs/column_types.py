"""Gives each column of text its type, and settles which mark is the decimal one."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from auditor.inputs.frames import too_long
from auditor.inputs.header import Request
from auditor.inputs.numbers import all_match, cast_number, formatted_numbers, marks_in, without_missing

Column: TypeAlias = pa.ChunkedArray
Readings: TypeAlias = dict[str | None, Column]  # by decimal mark, or under None where the mark does not matter


class Marks(NamedTuple):
    """What a file says of its decimal mark, beside its text."""

    shown: str | None = None  # by the columns that were read as numbers at once
    usual: str | None = "."  # to assume when no cell shows which is meant


class Doubt(NamedTuple):
    """A cell that could be read with either decimal mark."""

    column: str
    row: int
    value: str


def type_columns(
    table: dict[str, Column], request: Request, marks: Marks
) -> tuple[list[Doubt], dict[str, dict[str, int]]]:
    """Works in place, so that a column's text is freed once it is typed. A column in doubt stays text.

    Returns the doubts and, by column of numbers, the first row of each mark that was read as missing.
    """
    missing = {}

    def read(name: str) -> Readings:
        readings = readings_of(table[name], request.decimal)
        if next(iter(readings.values())).null_count > table[name].null_count:
            missing[name] = marks_in(table[name])
        if len(readings) == 1:
            (table[name],) = readings.values()
        return readings

    texts = [name for name, column in table.items() if name not in request.text and pa.types.is_string(column.type)]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        found = dict(zip(texts, threads.map(read, texts), strict=True))
    for name in table.keys() & request.text:
        if pa.types.is_integer(table[name].type):
            table[name] = table[name].cast(pa.string())

    shown = {marks.shown, *(mark for readings in found.values() if len(readings) == 1 for mark in readings)} - {None}
    doubts = []
    for name in (name for name in found if len(found[name]) > 1):
        readings = found[name]
        row = pc.index(pc.not_equal(readings["."], readings[","]), True).as_py()
        value = table[name][row].as_py()
        if len(shown) == 1:
            table[name] = readings[next(iter(shown))]
        elif not shown and marks.usual and "," not in value:  # 1.234 may be taken at face value, but 1,234 never
            table[name] = readings[marks.usual]
        else:
            doubts.append(Doubt(name, row, value))
    return doubts, missing


def readings_of(texts: Column, decimal: str | None) -> Readings:
    """The column in its type: in one way or, where both decimal marks fit and disagree, in two."""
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
    readings: Readings = {}
    for mark in decimal or ".,":
        reading = plain if mark == "." and plain is not None else formatted_numbers(values, mark)
        if reading is not None:
            readings[mark] = reading
    if len(readings) == 2 and readings["."].equals(readings[","]):
        return {None: readings["."]}
    return readings or {None: texts}


def _are_codes(texts: Column, numbers: Column) -> bool:
    """Whether digits would be lost in reading these as numbers: 01234, 0x1F, or an id of twenty digits."""
    padded = texts.filter(pc.and_(pc.greater_equal(texts, "00"), pc.less(texts, "1")))  # quicker than a pattern
    if pc.any(pc.match_substring_regex(padded, "^0[0-9xX]")).as_py():
        return True
    return pa.types.is_floating(numbers.type) and too_long(numbers) and all_match(texts, r"^\d+$")
