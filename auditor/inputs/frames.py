"""Brings pandas, Polars and Arrow tables to the few plain types that the rest of the audit expects."""

import hashlib
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from auditor.errors import InputError
from auditor.inputs.header import by_name

EXACT_IN_FLOAT = 2**53


def plain_frame(data: Any, name: str, expected: Collection[str]) -> pd.DataFrame:
    """A new frame that shares what it can with `data`, and changes nothing in it."""
    if isinstance(data, pd.DataFrame):
        index = [level for level in data.index.names if level is not None and level not in data.columns]
        data = (data.reset_index(index) if index else data).reset_index(drop=True)
        found, columns = list(data.columns), [_from_pandas(column) for _, column in data.items()]
    elif hasattr(data, "__arrow_c_stream__"):
        arrow = data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
        found, columns = arrow.column_names, [from_arrow(column) for column in arrow.columns]
    else:
        raise InputError(f"{name} is a {type(data).__name__}. Pass a pandas, Polars or Arrow table with named columns.")
    return pd.DataFrame(by_name(list(map(str, found)), columns, expected, name), copy=False)


def from_arrow(column: pa.ChunkedArray | pa.Array) -> pd.Series:
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = pa.large_string() if pa.types.is_string_view(kind.value_type) else kind.value_type
        return _from_pandas(column.cast(pa.dictionary(pa.int32(), values, kind.ordered)).to_pandas())
    if pa.types.is_null(kind):
        column = column.cast(pa.float64())
    elif pa.types.is_decimal(kind):  # through text, since the direct cast is not the nearest float
        column = column.cast(pa.string()).cast(pa.int64() if kind.scale == 0 and kind.precision < 19 else pa.float64())
    elif pa.types.is_integer(kind) and column.null_count and too_long(column):
        column = column.cast(pa.string())  # ids with a gap: as floats, neighbours would merge
    return _from_pandas(column.to_pandas(date_as_object=False))


def too_long(numbers: pa.ChunkedArray | pa.Array) -> bool:
    """Whether some are too large for a float to tell from the next whole number."""
    return any(abs(end or 0) >= EXACT_IN_FLOAT for end in pc.min_max(numbers).as_py().values())


def _from_pandas(column: pd.Series) -> pd.Series:
    kind = column.dtype
    if isinstance(kind, pd.CategoricalDtype):
        levels = _from_pandas(kind.categories.to_series(index=range(len(kind.categories))))
        return column.cat.rename_categories(pd.Index(levels)) if levels.is_unique else column.astype("str")
    if isinstance(kind, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(kind, pd.SparseDtype):
        return _from_pandas(column.sparse.to_dense())
    if isinstance(kind, pd.StringDtype | pd.IntervalDtype):
        return column.astype("str")
    if kind == np.float16:
        return column.astype(np.float32)
    if isinstance(kind, np.dtype | pd.DatetimeTZDtype):
        return _from_objects(column) if kind == np.object_ else column
    return from_arrow(pa.array(column))


def _from_objects(column: pd.Series) -> pd.Series:
    holds = pd.api.types.infer_dtype(column, skipna=True)
    if holds == "boolean":  # as floats, true and false would turn into the labels 1 and 0 wherever one is blank
        return column.astype(pd.CategoricalDtype([False, True]) if column.hasnans else bool)
    if holds == "bytes":  # such as binary ids, which need not be text in any encoding
        return column.str.decode("utf-8", errors="backslashreplace").astype("str")
    if holds in ("date", "datetime"):
        return pd.to_datetime(column, utc=True).dt.tz_convert(None)
    if holds in ("empty", "floating", "mixed-integer-float", "decimal"):
        return column.where(column.notna(), np.nan).astype(np.float64)
    if holds in ("integer", "integer-na") and column.dropna().abs().max() < 2**63:
        return from_arrow(pa.array(column, pa.int64(), from_pandas=True))
    if holds == "mixed":  # NumPy would print a list of probabilities with eight digits
        column = column.map(_without_arrays, na_action="ignore")
    return column.astype("str")


def _without_arrays(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {key: _without_arrays(value) for key, value in cell.items()}
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


def frame_digest(frame: pd.DataFrame) -> str:
    """SHA-256 of the names, types and values."""
    digest = hashlib.sha256()
    for name, column in frame.items():
        digest.update(f"{name}\0{column.dtype}\0".encode())
        if isinstance(column.dtype, pd.CategoricalDtype):
            digest.update(_as_bytes(column.cat.categories.to_series()))
            column = column.cat.codes
        digest.update(_as_bytes(column))
    return digest.hexdigest()


def _as_bytes(column: pd.Series) -> Any:
    if column.dtype.kind != "O":
        values = column.dt.tz_convert(None) if isinstance(column.dtype, pd.DatetimeTZDtype) else column
        return np.ascontiguousarray(values).view(np.uint8)
    texts = pa.chunked_array(pa.array(column.astype("str").fillna("\1"), pa.large_string())).combine_chunks()
    joined = pc.binary_join(pa.LargeListArray.from_arrays([0, len(texts)], texts), pa.scalar("\0", pa.large_string()))
    return joined[0].as_buffer()
