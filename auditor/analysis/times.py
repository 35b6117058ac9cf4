"""The time of each row as a plain number, whether the card's column holds dates or counts periods."""

import numpy as np

from auditor.study.rows import Rows


def is_dated(rows: Rows) -> bool:
    return rows.time is not None and rows.time.dtype.kind == "M"


def elapsed(rows: Rows) -> np.ndarray:
    """Return each row's time as days since 1970, or as the number of its period; NaN where missing."""
    return (rows.time - np.datetime64(0, "s")) / np.timedelta64(1, "D") if is_dated(rows) else rows.time.astype(float)


def date_of(days: float) -> str:
    """Return the ISO date that lies this many days after 1970."""
    return str(np.datetime64(int(np.floor(days)), "D"))
