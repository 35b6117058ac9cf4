"""Finds the header among a file's first rows, and matches its names to those in the card."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Any

from auditor.errors import InputError

MAX_COLUMNS = 10_000
HEAD_ROWS = 200  # the header is looked for among these
NOTE = r"\s*(.*[^\W\d]:.*|\S+( \S+){2,}|\(?\d+ \w+\)?|```)\s*"  # "Source: census", a sentence, "(60 rows)"

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class ReadOptions:
    """What the card says about a file. The fields are the arguments of `read_table`."""

    expected: Collection[str] = ()
    text: Collection[str] = ()
    header: Sequence[str] | None = None
    sheet: str | None = None
    decimal: str | None = None


def name_key(name: str) -> str:
    """Return a name without case, spaces or underscores, for comparison."""
    return re.sub(r"[\s_\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name)).casefold()


def spelled_as_in(columns: Collection[str], names: Sequence[str]) -> list[str]:
    """Return a model's feature names as `columns` spell them. Converters replace spaces and signs by underscores."""
    spellings = {name_key(column): column for column in columns}
    counts = Counter(map(_alphanumeric, columns))
    renamed = {_alphanumeric(column): column for column in columns if counts[_alphanumeric(column)] == 1}
    return [
        name if name in columns else spellings.get(name_key(name)) or renamed.get(_alphanumeric(name), name)
        for name in names
    ]


def _alphanumeric(name: str) -> str:
    return re.sub(r"\W", "", name_key(name))


def filled_width(row: Sequence[str]) -> int:
    """Return the number of cells up to the last one that is not blank."""
    return next((position for position in range(len(row), 0, -1) if row[position - 1].strip()), 0)


def count_expected(rows: Rows, expected: Collection[str]) -> list[int]:
    """Return how many of the expected names each row holds."""
    wanted = {name_key(name) for name in expected}
    keys = (name_key("\0".join(row)).split("\0") for row in rows)  # quicker than a cell at a time
    return [len(wanted.intersection(row)) for row in keys]


def find_header(rows: Rows, request: ReadOptions, name: str) -> tuple[list[str], int]:
    """Return the cells of the header, and the position of the first row after it."""
    if not any(map(filled_width, rows)):
        raise InputError(f"{name} is empty. It needs a header and at least one row.")
    check_width(max(map(filled_width, rows)), name)
    if request.header is not None:
        return list(request.header), _first_record(rows, request.header, name)
    counts = count_expected(rows, request.expected)
    best = [position for position, count in enumerate(counts) if count == max(counts)]
    full = _full_rows(rows)
    position = next((position for position in best if position in full), best[0])
    return list(rows[position][: filled_width(rows[position])]), position + 1


def _full_rows(rows: Rows) -> set[int]:
    """Return the positions of the rows that have the usual width and few blanks, which rules out titles."""
    usual = median_low(filter(None, map(filled_width, rows[len(rows) // 2 :] if filled_width(rows[-1]) else rows)))
    return {
        position
        for position, row in enumerate(rows)
        if filled_width(row) >= usual and 2 * sum(bool(cell.strip()) for cell in row) >= usual + (usual > 2)
    }


def _first_record(rows: Rows, header: Sequence[str], name: str) -> int:
    """Return the first data row of a file whose names the card gives, skipping titles and a copy of those names."""
    for position, row in enumerate(rows):
        if len(row) >= len(header) and filled_width(row) > (len(header) > 2):
            return position + (count_expected([row], header)[0] > len(header) / 2)
    found = max(map(filled_width, rows))
    raise InputError(f"{name} has {found} columns, but the card names {len(header)}. List one name for each column.")


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Keep those that the audit needs."
        )


def unique_names(found: Sequence[str], expected: Collection[str], name: str) -> list[str]:
    """Return distinct column names, in the card's spelling where they differ from it only in case or spaces."""
    check_width(len(found), name)
    names = _respelled(found, expected)
    while len(set(names)) < len(names):
        seen: Counter[str] = Counter()
        for position, column in enumerate(names):
            if seen[column]:
                names[position] = f"{column}.{seen[column]}"  # as pandas names them, and so a model trained on the file
            seen[column] += 1
    return names


def _respelled(found: Sequence[str], expected: Collection[str]) -> list[str]:
    exact = set(expected)
    spellings = {name_key(wanted): wanted for wanted in sorted(exact.difference(found))}
    return [
        cell if cell in exact else spellings.get(name_key(cell), cell.strip() or f"Unnamed: {position}")
        for position, cell in enumerate(found)
    ]


def columns_by_name(
    found: Sequence[str], columns: Sequence[Any], expected: Collection[str], name: str
) -> dict[str, Any]:
    """Return Arrow or pandas columns by name, without any that repeats another's name and cells."""
    table: dict[str, Any] = {}
    written = _respelled(found, expected)
    for position, (own, column) in enumerate(zip(unique_names(found, expected, name), columns, strict=True)):
        if (shared := written[position]) in table and own not in expected:
            if column.equals(table[shared]):
                continue
            if shared in expected and f"{shared}.1" not in expected:
                raise InputError(
                    f"{name}: columns {written.index(shared) + 1} and {position + 1} are both called '{shared}', "
                    "and their cells differ. Rename or remove one."
                )
        table[own] = column
    return table
