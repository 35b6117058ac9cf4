"""Writes tables that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable
from io import StringIO

STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def to_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """Return the rows as CSV, with None as an empty cell. The byte-order mark tells Excel that this is UTF-8."""
    csv.writer(written := StringIO()).writerows(map(as_text, row) for row in rows)
    return written.getvalue().encode("utf-8-sig")


def as_text(value: object) -> object:
    """Prefix an apostrophe to text that would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(STARTS_A_FORMULA) else value
