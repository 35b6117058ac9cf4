"""What quotation marks show in a CSV file: which cells are text, and which marks were never meant as quotes."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from auditor.inputs.column_types import Column

BARE_NULLS = ["NA", "NaN", "NULL", "null", r"\N"]
QUOTED = r'"(?:[^"]|"")*"'
NOT_TEXT = r"(?i)[-+(]?[$€£]?[-\d.,:/ +%)eTZ]*|true|false|-?inf"  # numbers, dates and booleans
FEW_LEVELS = 0.5  # a column with no more distinct values than this share of its rows holds labels


def bare_cells(lines: str, separator: str) -> list[str]:
    """Return the cells that are not in quotes."""
    cells = re.split(f"[{separator}\r\n]", re.sub(QUOTED, "", lines))
    return [cell.strip() for cell in cells if cell.strip()]


def quotes_all_text(lines: str, separator: str) -> bool:
    """Return whether every text is quoted, as R writes it. A bare NA is then no text."""
    bare = bare_cells(lines, separator)
    has_quoted_words = any(not re.fullmatch(NOT_TEXT, cell[1:-1]) for cell in re.findall(QUOTED, lines))
    return has_quoted_words and all(cell in BARE_NULLS or re.fullmatch(NOT_TEXT, cell) for cell in bare)


def rows_swallowing_others(columns: Sequence["Column"], separator: str) -> Iterator[int]:
    """Yield the rows with a quoted cell of several lines, most of which would be rows without the quotes."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    tests: list[Callable[[str], bool]] = []
    for at, column in enumerate(columns):
        if not pa.types.is_string(column.type):
            continue
        has_enough_cells = pc.greater_equal(pc.count_substring(column, separator), len(columns) - 1)
        suspects = pc.and_(pc.match_substring(column, "\n"), has_enough_cells).fill_null(False).to_numpy()
        for row, text in zip(np.flatnonzero(suspects), column.filter(suspects).to_pylist(), strict=True):
            tests = tests or list(map(_cell_test, columns))
            first, *others = filter(str.strip, text.splitlines()) if text.strip() else [""]
            lines = [[None] * at + first.split(separator), *(line.split(separator) for line in others)]
            lines[-1] += [None] * (len(columns) - 1 - at)
            fits = [
                len(cells) == len(columns)
                and all(
                    cell is None or place == at or tests[place](cell.strip(' "')) for place, cell in enumerate(cells)
                )
                for cells in lines
            ]
            if 2 * sum(fits) > len(fits):
                yield int(row)


def _cell_test(column: "Column") -> Callable[[str], bool]:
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
