"""Reads CSV and other delimited text, and refuses rows that do not fit the table."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from auditor.errors import InputError
from auditor.inputs.csv_layout import BARE_NULLS, CsvLayout, find_layout, rows_with_stray_quotes
from auditor.inputs.header import NOTE, ReadOptions
from auditor.inputs.text import HEAD_BYTES, read_head, read_text

if TYPE_CHECKING:
    import numpy as np
    from pyarrow.csv import InvalidRow

    from auditor.inputs.cells import Column, RawTable

UNIT = "line"
BLOCK = 2**24  # bytes that Arrow parses at once, which limits the length of a row


def names(path: Path, request: ReadOptions) -> list[str]:
    return find_layout(read_head(path), request, path.name).header


def read(path: Path, request: ReadOptions) -> "RawTable":
    import pyarrow as pa
    import pyarrow.compute as pc

    from auditor.inputs.cells import DecimalHints, RawTable
    from auditor.inputs.non_data_rows import SkipReason

    data = read_text(path)
    if b"\n" not in data[:HEAD_BYTES]:  # lines are counted by their line feeds
        data = data.replace(b"\r", b"\n")
    layout = find_layout(data[:HEAD_BYTES], request, path.name)
    if layout.padded:
        data = data.replace(f'{layout.separator} "'.encode(), f'{layout.separator}"'.encode())
    try:
        columns, irregular = _parse(data, layout, path.name)
    except pa.ArrowInvalid:  # a column of fractions holds something else further down
        layout = replace(layout, fractions=set(), decimal=None)
        columns, irregular = _parse(data, layout, path.name)
    lines = _line_numbers(data, columns, irregular, layout, path.name)
    for position in range(layout.header_width, layout.width):
        if (row := pc.index(pc.match_substring_regex(columns[position], r"\S"), True).as_py()) >= 0:
            _refuse_ragged(path.name, lines[row], position + 1, len(layout.header))
    hints = DecimalHints(layout.decimal, default=None if layout.separator == ";" else ".")
    skipped: Counter[str] = Counter(
        SkipReason.EMPTY if _is_blank(row.text, layout) else SkipReason.NOTE for row in irregular
    )
    has_null_marker = layout.quotes_text and columns[0].is_null().to_numpy()
    return RawTable(layout.header, columns, lines, hints, skipped, has_null_marker, has_nulls=layout.has_nulls)


def _parse(data: bytes, layout: CsvLayout, name: str) -> tuple[list["Column"], list["InvalidRow"]]:
    """Return the columns, and the rows that have the wrong number of cells."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    irregular = []

    def skip_row(row: "InvalidRow") -> str:
        irregular.append(row)
        return "skip"

    types = {str(at): pa.float64() if at in layout.fractions else pa.string() for at in range(layout.width)}
    # With threads, Arrow does not number the rows that it skips.
    reading = arrow_csv.ReadOptions(
        column_names=list(types), skip_rows=layout.skipped, use_threads=False, block_size=BLOCK
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=skip_row
    )
    converting = arrow_csv.ConvertOptions(
        column_types=types,
        decimal_point=layout.decimal or ".",
        null_values=BARE_NULLS if layout.quotes_text else [""],
        strings_can_be_null=layout.quotes_text,
        quoted_strings_can_be_null=not layout.quotes_text,
        check_utf8=False,
    )
    try:
        return arrow_csv.read_csv(pa.BufferReader(data), reading, parsing, converting).columns, irregular
    except pa.ArrowInvalid as error:
        if "straddl" in str(error):
            _refuse_long_row(name, data)
        raise


def _line_numbers(
    data: bytes, columns: list["Column"], irregular: list["InvalidRow"], layout: CsvLayout, name: str
) -> "np.ndarray":
    """Return the line on which each row starts. Refuse an irregular row that could be data."""
    import numpy as np
    import pyarrow.compute as pc

    spans = np.ones(len(columns[0]) + len(irregular), dtype=np.int64)
    regular = np.ones(len(spans), dtype=bool)
    regular[[row.number - layout.skipped - 1 for row in irregular]] = False
    if has_quoted_breaks := b'"' in data and data.count(b"\n", 0, -1) + 1 != layout.skipped + len(spans):
        texts = (column for at, column in enumerate(columns) if at not in layout.fractions)
        spans[regular] += sum(pc.count_substring(column, "\n").fill_null(0).to_numpy() for column in texts)
    starts = layout.skipped + 1 + np.cumsum(spans) - spans
    lines = starts[regular]
    last = lines.max(initial=0)
    for row, line in zip(irregular, starts[~regular], strict=True):
        is_note = row.text.startswith("# ") or (line > last and _is_footnote(row, layout))
        if not (_is_blank(row.text, layout) or is_note):
            _refuse_ragged(name, line, row.actual_columns, layout.width)
        if "\n" in row.text.strip():
            _refuse_stray_quote(name, line, line + row.text.strip().count("\n"))
    if last and spans[regular][-1] > 1 and b'"' not in data.rstrip().rpartition(b"\n")[-1]:
        raise InputError(f"{name}, line {last}: a quotation mark is opened and never closed. Close it.")
    for at in rows_with_stray_quotes(columns, layout.separator) if has_quoted_breaks else ():
        _refuse_stray_quote(name, lines[at], lines[at] + spans[regular][at] - 1)
    return lines


def _is_blank(line: str, layout: CsvLayout) -> bool:
    """Return whether a line holds only separators, spaces or the end-of-file mark of DOS."""
    return not line.strip(f' \t"\x1a{layout.separator}')


def _is_footnote(row: "InvalidRow", layout: CsvLayout) -> bool:
    """Return whether a short row is a note below the table, and not a truncated last row."""
    first = row.text.partition(layout.separator)[0]
    return 2 * row.actual_columns <= layout.width and bool(re.fullmatch(NOTE, first))


def _refuse_long_row(name: str, data: bytes) -> NoReturn:
    """Raise for a row larger than a block: either its line is that long, or an open quote joined many lines."""
    opened = data.rfind(b'"') if data.count(b'"') % 2 else None
    long = re.search(rb"(?m)^.{%d}" % BLOCK, data)
    if place := (long.start() if long else opened):
        line = data.count(b"\n", 0, place) + 1
        name = f"{name}, line {line}"
    raise InputError(
        f"{name}: a row is longer than {BLOCK // 2**20} MB, or a quotation mark is opened and never closed. "
        "Shorten the row, or close the mark."
    )


def _refuse_stray_quote(name: str, first: int, last: int) -> NoReturn:
    raise InputError(
        f"{name}, line {first}: a quotation mark opens here and closes on line {last}, which makes one cell of the "
        'rows between. Remove both marks, or write each as "" inside a cell that is in quotes.'
    )


def _refuse_ragged(name: str, line: int, found: int, wanted: int) -> NoReturn:
    remedy = "Put quotes round a value that holds the separator" if found > wanted else "Complete the row"
    raise InputError(
        f"{name}, line {line}: {found} {'cell' if found == 1 else 'cells'} where the table has {wanted} columns. "
        f"{remedy}, or remove the line if it is no case."
    )
