"""Columns of text, held as the installed pandas holds them by default: `str` from pandas 3, and objects before.

That is the form in which a model of that environment was trained. Use these in place of `astype("str")`, which before
pandas 3 turns a blank into "nan", and of `dtype == "str"`, which is then never true.
"""

from typing import Any

import pandas as pd
import pyarrow as pa

# Backed by one Python object per level. With Arrow strings, an encoder would create and hash one per row.
with pd.option_context("mode.string_storage", "python"):
    SHARED_STRINGS = pd.Series([""]).dtype


def is_string(dtype: Any) -> bool:
    """Return whether this is the dtype of text in a `SourceTable`, which holds no other objects."""
    return dtype == "object" or isinstance(dtype, pd.StringDtype)


def string_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name, dtype in frame.dtypes.items() if is_string(dtype)]


def as_strings(values: pd.Series) -> pd.Series:
    """Return any column as text, with NaN for blanks."""
    return values.astype(str).where(values.notna().to_numpy())


def as_arrow_strings(values: pd.Series) -> pa.ChunkedArray:
    """Return any column as Arrow text, with nulls for blanks."""
    texts = pa.array(as_strings(values), pa.large_string())
    return texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts])
