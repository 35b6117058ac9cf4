"""Writes tables that a spreadsheet opens safely."""

import pandas as pd

STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that would run as a formula gets a leading apostrophe, and stays text."""
    safe = table.rename(columns=_as_text).copy()
    for position, dtype in enumerate(table.dtypes):
        if not (pd.api.types.is_numeric_dtype(dtype) or pd.api.types.is_datetime64_any_dtype(dtype)):
            safe.isetitem(position, table.iloc[:, position].astype(object).map(_as_text))
    return safe.to_csv(index=False, lineterminator="\n").encode("utf-8-sig")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(STARTS_A_FORMULA) else value
