"""Reads CSV and other delimited text: infers its layout from the first lines, and refuses rows that do not fit."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from auditor.errors import InputError
from auditor.inputs.header import HEAD_ROWS, NOTE, ReadOptions, count_expected, filled_width, find_header, name_key
from auditor.inputs.text import HEAD_BYTES, read_head, read_text

if TYPE_CHECKING:
    import numpy as np
    from pyarrow.csv import InvalidRow

    from auditor.inputs.cells import Column, RawTable

UNIT = "line"
BLOCK = 2**24  # bytes that Arrow parses at once, which limits the length of a row

SEPARATORS = "\t;|,"  # of two that fit equally the first wins, since commas also turn up in numbers and prose
# Seven or more decimals prove a float and its decimal mark. No code has as many: a tariff's 8471.300000 has six.
LONG_FRACTION = r"\s*-?(0|[1-9]\d*)[{}]\d{{7,}}\s*"
FIRST_ROWS = 5  # that are searched for a long fraction

BARE_NULLS = ["NA", "NaN", "NULL", "null", r"\N"]
QUOTED = r'"(?:[^"]|"")*"'
NOT_TEXT = r"(?i)[-+(]?[$€£]?[-\d.,:/ +%)eTZ]*|true|false|-?inf"  # numbers, dates and booleans
FEW_LEVELS = 0.5  # a column with no more distinct values than this share of its rows holds labels


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    header: list[str]
    skipped: int  # lines before the first row of data
    width: int  # cells in a row of data, which trailing separators can make more or fewer than in the header
    header_width: int  # cells in the header, counting blank ones at its end
    padded: bool  # a space stands between separators and quotes
    fractions: set[int]  # the columns that begin with long fractions, and can be parsed straight to numbers
    decimal: str | None  # the mark in those
    quotes_text: bool  # every text is in quotes, so that a bare NA is missing
    has_nulls: bool  # text is in quotes and other cells are not, so that a quoted NA is text


def names(path: Path, request: ReadOptions) -> list[str]:
    return _find_layout(read_head(path), request, path.name).header


def read(path: Path, request: ReadOptions) -> "RawTable":
    import pyarrow as pa
    import pyarrow.compute as pc

    from auditor.inputs.cells import DecimalHints, RawTable, SkipReason

    data = read_text(path)
    if b"\n" not in data[:HEAD_BYTES]:  # lines are counted by their line feeds
        data = data.replace(b"\r", b"\n")
    layout = _find_layout(data[:HEAD_BYTES], request, path.name)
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
    for at in _rows_with_stray_quotes(columns, layout.separator) if has_quoted_breaks else ():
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


def _find_layout(head: bytes, request: ReadOptions, name: str) -> CsvLayout:
    text = head.decode(errors="ignore")
    splits = {separator: _split(text, separator) for separator in SEPARATORS + " "}
    separator = max(splits, key=lambda separator: _separator_score(splits[separator][0], separator, request))
    if re.match(rf"{QUOTED}( {QUOTED})+[\r\n]", text):  # as R's write.table begins
        separator = " "
    rows, ends = splits[separator]
    lines = io.StringIO(text, newline="").readlines()[: max(ends, default=0)]
    if request.header is None and _has_row_names(rows, lines, separator):
        rows[0].insert(0, "")
    header, start = find_header(rows, request, name)
    body = [row for row in rows[start:] if filled_width(row)]
    if not body:
        raise InputError(f"{name} has a header but no rows.")
    widths = Counter(len(row) for row in body if len(row) >= len(header))
    header_width = len(rows[start - 1]) if request.header is None else len(header)
    width = header_width if header_width in widths or not widths else widths.most_common(1)[0][0]
    padded = separator != " " and f'{separator} "' in text and f'{separator}"' not in text
    padded = padded and _split(text, separator, skip_spaces=False)[0] != rows  # else those are inside quotes
    decimal, fractions = _long_fractions(header, body, request)
    skipped = ends[start - 1] if start else 0
    quotes_text = _quotes_all_text(below := "".join(lines[skipped:]), separator)
    has_nulls = quotes_text and bool(_unquoted_cells(below, separator))
    return CsvLayout(
        separator, header, skipped, width, header_width, padded, fractions, decimal, quotes_text, has_nulls
    )


def _has_row_names(rows: list[list[str]], lines: list[str], separator: str) -> bool:
    """Return whether each row starts with a name for which the header has no cell, as R's write.table gives it."""
    body = [row for row in rows[1:-1] or rows[1:] if row]  # the head may end within a row
    if not body or any(len(row) != len(rows[0]) + 1 for row in body) or not any(row[-1].strip() for row in body):
        return False
    if not all(rows[0]) or len({row[0] for row in body}) < len(body):
        return False
    if lines[0].startswith('"') and lines[1].startswith('"'):
        return True
    return separator != "," and all(row[0].isdigit() for row in body)  # a comma too many may be a decimal one


def _long_fractions(header: list[str], body: list[list[str]], request: ReadOptions) -> tuple[str | None, set[int]]:
    """Return the decimal mark and the columns that start with long fractions.

    The first column is never among them, since its text identifies notes, totals and empty rows.
    """
    text = set(map(name_key, request.text))
    text |= {name for name, count in Counter(map(name_key, header)).items() if count > 1}  # to be compared as text
    columns = zip(header, *body[:FIRST_ROWS], strict=False)
    firsts = {at: cells for at, (name, *cells) in enumerate(columns) if at and name_key(name) not in text}
    for mark in request.decimal or ".,":
        is_long = re.compile(LONG_FRACTION.format(mark)).fullmatch
        if found := {at for at, cells in firsts.items() if any(map(is_long, cells))}:
            return mark, found
    return None, set()


def _split(text: str, separator: str, skip_spaces: bool = True) -> tuple[list[list[str]], list[int]]:
    """Return the first rows, and the line on which each ends."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=skip_spaces)
    rows, ends = [], []
    try:
        for row in islice(reader, HEAD_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        pass  # a huge cell, as a wrong separator makes: the rows before it are enough to judge by
    return rows, ends


def _separator_score(rows: list[list[str]], separator: str, request: ReadOptions) -> tuple[int, float]:
    """Return how many of the card's names a separator reveals, and then how many rows it gives the same width."""
    widths = Counter(len(row) for row in rows if filled_width(row))
    if request.header is not None:
        named = widths[len(request.header)] + widths[len(request.header) + 1]  # the second with a trailing separator
    else:
        named = max(count_expected(rows, request.expected), default=0)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    if separator == " ":
        return named - 1, -1  # only the card's names can show that spaces separate
    return named, count if width > 1 else 0


def _unquoted_cells(lines: str, separator: str) -> list[str]:
    cells = re.split(f"[{separator}\r\n]", re.sub(QUOTED, "", lines))
    return [cell.strip() for cell in cells if cell.strip()]


def _quotes_all_text(lines: str, separator: str) -> bool:
    """Return whether every text is quoted, as R writes it. A bare NA is then no text."""
    bare = _unquoted_cells(lines, separator)
    has_quoted_words = any(not re.fullmatch(NOT_TEXT, cell[1:-1]) for cell in re.findall(QUOTED, lines))
    return has_quoted_words and all(cell in BARE_NULLS or re.fullmatch(NOT_TEXT, cell) for cell in bare)


def _rows_with_stray_quotes(columns: Sequence["Column"], separator: str) -> Iterator[int]:
    """Yield the rows with a quoted cell of several lines, most of which would be rows without the quotes."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    validators: list[Callable[[str], bool]] = []
    for at, column in enumerate(columns):
        if not pa.types.is_string(column.type):
            continue
        has_enough_cells = pc.greater_equal(pc.count_substring(column, separator), len(columns) - 1)
        suspects = pc.and_(pc.match_substring(column, "\n"), has_enough_cells).fill_null(False).to_numpy()
        for row, text in zip(np.flatnonzero(suspects), column.filter(suspects).to_pylist(), strict=True):
            validators = validators or list(map(_cell_validator, columns))
            first, *others = filter(str.strip, text.splitlines()) if text.strip() else [""]
            lines = [[None] * at + first.split(separator), *(line.split(separator) for line in others)]
            lines[-1] += [None] * (len(columns) - 1 - at)
            fits = [
                len(cells) == len(columns)
                and all(
                    cell is None or place == at or validators[place](cell.strip(' "'))
                    for place, cell in enumerate(cells)
                )
                for cells in lines
            ]
            if 2 * sum(fits) > len(fits):
                yield int(row)


def _cell_validator(column: "Column") -> Callable[[str], bool]:
    """Return a test of whether a cell could belong in a column of numbers or of labels. Any could in free text."""
    import pyarrow as pa

    from auditor.inputs.numbers import MISSING

    seen = {(cell or "").strip() for cell in column.cast(pa.string()).unique().to_pylist()}
    values = seen.difference(MISSING)
    if 2 * sum(bool(re.fullmatch(NOT_TEXT, cell)) for cell in values) > len(values):
        return lambda cell: cell in seen or bool(cell and re.fullmatch(NOT_TEXT, cell))
    if len(seen) <= FEW_LEVELS * len(column):
        return lambda cell: cell in seen
    return lambda cell: True
