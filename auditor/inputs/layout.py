"""Finds how a CSV file is laid out, from its first lines: the separator, the header and the width of a row."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from auditor.errors import InputError
from auditor.inputs.header import HEAD_ROWS, Request, extent, folded, locate, matches
from auditor.inputs.quoting import QUOTED, bare_cells, quotes_all_text

SEPARATORS = "\t;|,"  # of two that fit equally the first wins, since commas also turn up in numbers and prose
# Such a number was computed: no code looks like it, not even a tariff's 8471.300000, and its mark is a decimal one.
LONG_FRACTION = r"\s*-?(0|[1-9]\d*)[{}]\d{{7,}}\s*"
FIRST_ROWS = 5  # in which one is looked for


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    skipped: int  # lines before the first row of data
    width: int  # cells in a row of data, which trailing separators can make more or fewer than in the header
    header_width: int  # cells in the header, counting blank ones at its end
    padded: bool  # a space stands between separators and quotes
    fractions: set[int]  # the columns that begin with long fractions, and can be parsed straight to numbers
    decimal: str | None  # the mark in those
    quotes_text: bool  # every text is in quotes, so that a bare NA is missing
    has_nulls: bool  # and other cells are not, so that a quoted NA is text


def find_layout(head: bytes, request: Request, name: str) -> Layout:
    text = head.decode(errors="ignore")
    splits = {separator: _split(text, separator) for separator in SEPARATORS + " "}
    separator = max(splits, key=lambda separator: _fit(splits[separator][0], separator, request))
    if re.match(rf"{QUOTED}( {QUOTED})+[\r\n]", text):  # as R's write.table begins
        separator = " "
    rows, ends = splits[separator]
    lines = io.StringIO(text, newline="").readlines()[: max(ends, default=0)]
    if request.header is None and _has_row_names(rows, lines, separator):
        rows[0].insert(0, "")
    header, start = locate(rows, request, name)
    body = [row for row in rows[start:] if extent(row)]
    if not body:
        raise InputError(f"{name} has a header but no rows.")
    widths = Counter(len(row) for row in body if len(row) >= len(header))
    header_width = len(rows[start - 1]) if request.header is None else len(header)
    width = header_width if header_width in widths or not widths else widths.most_common(1)[0][0]
    padded = separator != " " and f'{separator} "' in text and f'{separator}"' not in text
    padded = padded and _split(text, separator, skip_spaces=False)[0] != rows  # else those are inside quotes
    decimal, fractions = _fractions(header, body, request)
    skipped = ends[start - 1] if start else 0
    quotes_text = quotes_all_text(below := "".join(lines[skipped:]), separator)
    has_nulls = quotes_text and bool(bare_cells(below, separator))
    return Layout(separator, header, skipped, width, header_width, padded, fractions, decimal, quotes_text, has_nulls)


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


def _fractions(header: list[str], body: list[list[str]], request: Request) -> tuple[str | None, set[int]]:
    """Never the first column, whose text tells notes, totals and empty rows from cases."""
    text = set(map(folded, request.text))
    text |= {name for name, count in Counter(map(folded, header)).items() if count > 1}  # to be compared as text
    columns = zip(header, *body[:FIRST_ROWS], strict=False)
    firsts = {at: cells for at, (name, *cells) in enumerate(columns) if at and folded(name) not in text}
    for mark in request.decimal or ".,":
        is_long = re.compile(LONG_FRACTION.format(mark)).fullmatch
        if found := {at for at, cells in firsts.items() if any(map(is_long, cells))}:
            return mark, found
    return None, set()


def _split(text: str, separator: str, skip_spaces: bool = True) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=skip_spaces)
    rows, ends = [], []
    try:
        for row in islice(reader, HEAD_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        pass  # a huge cell, as a wrong separator makes: the rows before it are enough to judge by
    return rows, ends


def _fit(rows: list[list[str]], separator: str, request: Request) -> tuple[int, float]:
    """How many of the card's names a separator brings out, then how many rows it cuts to the same width."""
    widths = Counter(len(row) for row in rows if extent(row))
    if request.header is not None:
        named = widths[len(request.header)] + widths[len(request.header) + 1]  # the second with a trailing separator
    else:
        named = max(matches(rows, request.expected), default=0)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    if separator == " ":
        return named - 1, -1  # only the card's names can show that spaces separate
    return named, count if width > 1 else 0
