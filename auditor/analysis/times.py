"""The time of each row as a plain number, whether the card's column holds dates or counts periods."""

import numpy as np

from auditor.study.rows import Rows


def is_dated(rows: Rows) -> bool:
    return rows.time is not None and rows.time.dtype.kind == "M"


def elapsed(rows: Rows) -> np.ndarray:
    """Days since 1970, or the numbers of the periods; NaN where blank."""
    return (rows.time - np.datetime64(0, "s")) / np.timedelta64(1, "D") if is_dated(rows) else rows.time.astype(float)


def date_of(days: float) -> str:
    return str(np.datetime64(int(np.floor(days)), "D"))
