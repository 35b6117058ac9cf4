"""Infers a CSV file's layout from its first lines (separator, header, width, quoting), and detects stray quotes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from auditor.errors import InputError
from auditor.inputs.header import HEAD_ROWS, ReadOptions, count_expected, filled_width, find_header, name_key

if TYPE_CHECKING:
    from auditor.inputs.cells import Column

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


def find_layout(head: bytes, request: ReadOptions, name: str) -> CsvLayout:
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


def rows_with_stray_quotes(columns: Sequence["Column"], separator: str) -> Iterator[int]:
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
