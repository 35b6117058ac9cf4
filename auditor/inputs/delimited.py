"""CSV and its relatives: finds the separator and the header, and reads the cells as text."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from auditor.errors import InputError
from auditor.inputs.header import HEAD_ROWS, NOTE, Request, extent, locate, matches
from auditor.inputs.text import HEAD_BYTES, read_head, read_text

if TYPE_CHECKING:
    from auditor.inputs.cells import Cells

UNIT = "line"
SEPARATORS = "\t;|,"  # of two that fit equally the first wins, since commas also turn up in numbers and prose
BLOCK = 2**24


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    skipped: int  # lines before the first row of data
    width: int  # cells in a row of data, which trailing separators can make more or fewer than in the header
    padded: bool  # a space stands between separators and quotes


def names(path: Path, request: Request) -> list[str]:
    return _layout(read_head(path), request, path.name).header


def read(path: Path, request: Request) -> "Cells":
    import numpy as np
    import pyarrow.compute as pc

    from auditor.inputs.cells import Cells

    data = read_text(path)
    layout = _layout(data[:HEAD_BYTES], request, path.name)
    if layout.padded:
        data = data.replace(f'{layout.separator} "'.encode(), f'{layout.separator}"'.encode())
    columns, irregular = _parse(data, layout)

    # A row's line follows from the rows before it, and the line breaks inside their quotes.
    spans = np.ones(len(columns[0]) + len(irregular), dtype=np.int64)
    regular = np.ones(len(spans), dtype=bool)
    regular[[row.number - layout.skipped - 1 for row in irregular]] = False
    if b'"' in data:
        spans[regular] += sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
    lines = layout.skipped + 1 + np.cumsum(spans) - spans
    end = lines[regular].max(initial=0)
    for row, line in zip(irregular, lines[~regular], strict=True):
        if not (_is_filler(row.text, layout) or (line > end and _is_footnote(row, layout))):
            _refuse_ragged(path.name, line, row.actual_columns, layout.width)
    lines = lines[regular]

    if len(lines) and spans[regular][-1] > 1 and b'"' not in data.rstrip().rsplit(b"\n", 1)[-1]:
        raise InputError(f"{path.name}, line {lines[-1]}: a quotation mark is opened and never closed. Close it.")
    for position in range(_named_width(data, layout, request), layout.width):
        if (row := pc.index(pc.match_substring_regex(columns[position], r"\S"), True).as_py()) >= 0:
            _refuse_ragged(path.name, lines[row], position + 1, len(layout.header))
    return Cells(layout.header, columns, lines, decimal=None if layout.separator == ";" else ".")


def _named_width(data: bytes, layout: Layout, request: Request) -> int:
    """How many cells the header has, counting blank ones at its end."""
    if request.header is not None:
        return len(request.header)
    line = data[:HEAD_BYTES].splitlines()[layout.skipped - 1].decode(errors="replace").rstrip(" ")
    return len(layout.header) + len(line) - len(line.rstrip(layout.separator))


def _parse(data: bytes, layout: Layout) -> tuple[list[Any], list[Any]]:
    """The columns, and the rows that have another number of cells."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    irregular = []

    def set_aside(row: Any) -> str:
        irregular.append(row)
        return "skip"

    positions = [str(position) for position in range(layout.width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(data if data.endswith((b"\n", b"\r")) else data + b"\n"),
        # With threads, Arrow does not number the rows that it sets aside.
        arrow_csv.ReadOptions(column_names=positions, skip_rows=layout.skipped, use_threads=False, block_size=BLOCK),
        arrow_csv.ParseOptions(
            delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string()), check_utf8=False),
    )
    return table.columns, irregular


def _is_filler(line: str, layout: Layout) -> bool:
    """Blank lines, comments and the end-of-file mark of DOS hold no case."""
    return not line.strip(f' \t"\x1a{layout.separator}') or line.startswith("# ")


def _is_footnote(row: Any, layout: Layout) -> bool:
    """Words below the table, as against a last row that was cut short."""
    first = row.text.partition(layout.separator)[0]
    return 2 * row.actual_columns <= layout.width and bool(re.fullmatch(NOTE, first))


def _refuse_ragged(name: str, line: int, found: int, wanted: int) -> NoReturn:
    remedy = "Put quotes round a value that holds the separator" if found > wanted else "Complete the row"
    raise InputError(
        f"{name}, line {line}: {found} {'cell' if found == 1 else 'cells'} where the table has {wanted} columns. "
        f"{remedy}, or remove the line if it is no case."
    )


def _layout(head: bytes, request: Request, name: str) -> Layout:
    text = head.decode(errors="ignore")
    splits = {separator: _split(text, separator) for separator in SEPARATORS + " "}
    separator = max(splits, key=lambda separator: _fit(splits[separator][0], separator, request))
    rows, ends = splits[separator]
    header, start = locate(rows, request, name)
    body = [row for row in rows[start:] if extent(row)]
    if not body:
        raise InputError(f"{name} has a header but no rows.")
    widths = Counter(len(row) for row in body if len(row) >= len(header))
    own = len(rows[start - 1]) if request.header is None else len(header)
    width = own if own in widths or not widths else widths.most_common(1)[0][0]
    padded = separator != " " and f'{separator} "' in text and _split(text, separator, skip_spaces=False)[0] != rows
    return Layout(separator, header, ends[start - 1] if start else 0, width, padded and f'{separator}"' not in text)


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
