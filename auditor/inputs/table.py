"""A table that can cite the source line of each row, and the conversion of pandas, Polars and Arrow data to it."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from auditor.errors import InputError
from auditor.inputs.header import columns_by_name
from auditor.inputs.strings import as_arrow_strings, as_strings, is_string

MissingMarks = Mapping[str, Mapping[str, int]]  # by numeric column: each marker, such as NA, and its first line

EXACT_IN_FLOAT = 2**53
LINES_PER_FILE = 2**40


@dataclass(frozen=True, eq=False)
class SourceTable:
    """A frame with a RangeIndex, holding only NumPy numbers and booleans, text, datetimes and categories."""

    frame: pd.DataFrame
    name: str
    digest: str
    lines: np.ndarray  # each row's number in the source, from 1
    unit: str = "row"  # what those numbers count: "line" in a text file
    is_part: bool = False  # of a larger table, so that counts in it are lower bounds
    derived: Mapping[str, np.ndarray] = field(default_factory=dict)  # per-row arrays that the audit computed
    skipped: Mapping[str, int] = field(default_factory=dict)  # counts of the source's non-data rows, by reason
    missing_marks: MissingMarks = field(default_factory=dict)
    has_nulls: bool = True  # whether the source tells missing values from text, as Parquet does
    files: Sequence[str] = ()  # the sources' names, if there are several; `lines` then runs on by LINES_PER_FILE

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray) -> "SourceTable":
        derived = {name: values[rows] for name, values in self.derived.items()}
        return replace(
            self, frame=self.frame.take(rows).reset_index(drop=True), lines=self.lines[rows], derived=derived
        )

    def skipping(self, counts: Mapping[str, int]) -> "SourceTable":
        """Return the table with more rows counted as skipped."""
        return replace(self, skipped=dict(Counter(self.skipped) + Counter(counts)))

    @staticmethod
    def joined(parts: Sequence["SourceTable"]) -> "SourceTable":
        """Concatenate tables, keeping the derived arrays that all of them have."""
        first, *others = parts = [part for part in parts if len(part)] or parts[:1]
        if not others:
            return first
        frame = pd.concat([part.frame for part in parts], ignore_index=True)
        for name in frame.columns[frame.dtypes == np.object_]:  # such as booleans, of which only some parts have blanks
            if not all(name in part.frame and is_string(part.frame[name].dtype) for part in parts):
                frame[name] = _from_objects(frame[name])
        shared = [name for name in first.derived if all(name in part.derived for part in others)]
        derived = {name: np.concatenate([part.derived[name] for part in parts]) for name in shared}
        return replace(first, frame=frame, lines=np.concatenate([part.lines for part in parts]), derived=derived)

    def in_order(self) -> "SourceTable":
        """Return the rows in source order."""
        return self.take(np.argsort(self.lines)) if (np.diff(self.lines) < 0).any() else self

    def sources(self, rows: Any = slice(None)) -> tuple[Any, Any]:
        """Return the file of these rows, and their numbers in it."""
        file, line = np.divmod(self.lines[rows], LINES_PER_FILE)
        return np.array(self.files or [self.name], object)[file], line

    def place(self, row: int, column: str | None = None) -> str:
        """Return a row's or a cell's location, for an error message."""
        file, line = self.sources(row)
        return f"{file}, {self.unit} {line}" + (f", column '{column}'" if column else "")

    def with_columns(self, columns: Mapping[str, Any]) -> "SourceTable":
        """Add or replace columns. Values are matched by position, never by index."""
        frame = self.frame.copy(deep=False)
        for name, values in columns.items():
            frame[name] = values.array if isinstance(values, pd.Series) else values
        return replace(self, frame=frame)

    def with_derived(self, **derived: np.ndarray) -> "SourceTable":
        return replace(self, derived={**self.derived, **derived})


def plain_frame(data: Any, name: str, expected: Collection[str]) -> pd.DataFrame:
    """Return a frame of the dtypes that `SourceTable` allows, sharing memory with `data` but never changing it."""
    if isinstance(data, pd.DataFrame):
        index = [level for level in data.index.names if level is not None and level not in data.columns]
        data = (data.reset_index(index) if index else data).reset_index(drop=True)
        found, columns = list(data.columns), [_from_pandas(column) for _, column in data.items()]
    elif hasattr(data, "__arrow_c_stream__"):
        arrow = data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
        found, columns = arrow.column_names, [from_arrow(column) for column in arrow.columns]
    else:
        raise InputError(f"{name} is a {type(data).__name__}. Pass a pandas, Polars or Arrow table with named columns.")
    return pd.DataFrame(columns_by_name(list(map(str, found)), columns, expected, name), copy=False)


def from_arrow(column: pa.ChunkedArray | pa.Array) -> pd.Series:
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = pa.large_string() if pa.types.is_string_view(kind.value_type) else kind.value_type
        return _from_pandas(column.cast(pa.dictionary(pa.int32(), values, kind.ordered)).to_pandas())
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return as_strings(column.to_pandas())
    if pa.types.is_null(kind):
        column = column.cast(pa.float64())
    elif pa.types.is_decimal(kind):  # through text, since the direct cast is not the nearest float
        column = column.cast(pa.string()).cast(pa.int64() if kind.scale == 0 and kind.precision < 19 else pa.float64())
    elif pa.types.is_integer(kind) and column.null_count and exceeds_float_precision(column):
        column = column.cast(pa.string())  # ids with a gap: as floats, neighbours would merge
    return _from_pandas(column.to_pandas(date_as_object=False))


def exceeds_float_precision(numbers: pa.ChunkedArray | pa.Array) -> bool:
    """Return whether any value is too large for a float to tell it from the next integer."""
    return any(end is not None and abs(end) >= EXACT_IN_FLOAT for end in pc.min_max(numbers).as_py().values())


def _from_pandas(column: pd.Series) -> pd.Series:
    kind = column.dtype
    if isinstance(kind, pd.CategoricalDtype):
        levels = _from_pandas(kind.categories.to_series(index=range(len(kind.categories))))
        return column.cat.rename_categories(pd.Index(levels)) if levels.is_unique else as_strings(column)
    if isinstance(kind, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(kind, pd.SparseDtype):
        return _from_pandas(column.sparse.to_dense())
    if isinstance(kind, pd.StringDtype | pd.IntervalDtype):
        return as_strings(column)
    if kind == np.float16:
        return column.astype(np.float32)
    if isinstance(kind, np.dtype | pd.DatetimeTZDtype):
        return _from_objects(column) if kind == np.object_ else column
    return from_arrow(pa.array(column))


def _from_objects(column: pd.Series) -> pd.Series:
    inferred = pd.api.types.infer_dtype(column, skipna=True)
    if inferred == "boolean":  # as floats, true and false would turn into the labels 1 and 0 wherever one is blank
        return column.astype(pd.CategoricalDtype([False, True]) if column.hasnans else bool)
    if inferred == "bytes":  # such as binary ids, which need not be text in any encoding
        return as_strings(column.str.decode("utf-8", errors="backslashreplace"))
    if inferred in ("date", "datetime"):
        return column.astype("datetime64[us, UTC]").dt.tz_convert(None)  # nanoseconds would end in the year 2262
    if inferred in ("empty", "floating", "mixed-integer-float", "decimal"):
        return column.where(column.notna(), np.nan).astype(np.float64)
    if inferred in ("integer", "integer-na") and column.dropna().abs().max() < 2**63:
        return from_arrow(pa.array(column, pa.int64(), from_pandas=True))
    if inferred == "mixed":  # NumPy would print a list of probabilities with eight digits
        column = column.map(_without_arrays, na_action="ignore")
    return as_strings(column)


def _without_arrays(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {key: _without_arrays(value) for key, value in cell.items()}
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


def frame_digest(frame: pd.DataFrame) -> str:
    """Return the SHA-256 of the names, types and values, whichever dtypes pandas prefers for text and times."""
    digest = hashlib.sha256()
    for name, column in frame.items():
        column = _in_microseconds(column)
        digest.update(f"{name}\0{'str' if is_string(column.dtype) else column.dtype}\0".encode())
        if isinstance(column.dtype, pd.CategoricalDtype):
            digest.update(_as_bytes(_in_microseconds(column.cat.categories.to_series())))
            column = column.cat.codes
        digest.update(_as_bytes(column))
    return digest.hexdigest()


def _in_microseconds(column: pd.Series) -> pd.Series:
    return column.dt.as_unit("us") if column.dtype.kind in "mM" else column


def _as_bytes(column: pd.Series) -> Any:
    if column.dtype.kind != "O":
        values = column.dt.tz_convert(None) if isinstance(column.dtype, pd.DatetimeTZDtype) else column
        return np.ascontiguousarray(values).view(np.uint8)
    texts = as_arrow_strings(column).fill_null("\1").combine_chunks()
    joined = pc.binary_join(pa.LargeListArray.from_arrays([0, len(texts)], texts), pa.scalar("\0", pa.large_string()))
    return joined[0].as_buffer()
