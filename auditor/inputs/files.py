"""Entry points for reading a table: from a file, its header alone, or from memory.

pandas is imported late, here and in the readers, so that a mistyped column is refused before it has loaded.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from auditor.errors import InputError, nearest
from auditor.inputs import columnar, delimited, json_lines, workbook
from auditor.inputs.header import ReadOptions, check_width, unique_names
from auditor.inputs.text import ZIP

if TYPE_CHECKING:
    import pandas as pd

    from auditor.inputs.table import SourceTable

READERS = {
    **dict.fromkeys([".parquet", ".parq", ".pq", ".feather", ".arrow"], columnar),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], workbook),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], json_lines),
}
SIGNATURES = {b"PAR1\x15": columnar, b"ARROW1": columnar, b"\xd0\xcf\x11\xe0": workbook}
COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def read_table(
    path: Path,
    *,
    expected: Collection[str],
    text: Collection[str] = (),
    header: Sequence[str] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> "SourceTable":
    """Read a file, or a folder of Parquet files.

    `expected` holds the names that the card and the model use; they find the header and set its spelling.
    Columns in `text` are never read as numbers. `header` names the columns of a file that does not.
    """
    from auditor.inputs.cells import typed_table
    from auditor.inputs.table import plain_frame
    from auditor.inputs.totals import totals_in

    named = list(dict.fromkeys([*expected, *text]))
    request = ReadOptions(set(named), set(text), header, sheet, decimal)
    with reading(path) as reader:
        digest = file_digest(path, columnar.data_files(path))
        if reader is columnar:
            check_width(len(columnar.names(path)), path.name)
            frame = plain_frame(columnar.read(path), path.name, request.expected)
            return _without_totals(frame, path.name, digest, named)
        table = typed_table(reader.read(path, request), request, path.name, reader.UNIT)
        _require_rows(table.frame, path.name)
        if (is_total := totals_in(table, named)).any():  # read again, since "Total" makes text of a column of years
            table = typed_table(reader.read(path, request), request, path.name, reader.UNIT, table.lines[is_total])
        return replace(table, digest=digest)


def column_names(
    path: Path, *, expected: Collection[str], header: Sequence[str] | None = None, sheet: str | None = None
) -> list[str]:
    """Return the names that `read_table` would give the columns."""
    request = ReadOptions(expected, header=header, sheet=sheet)
    with reading(path) as reader:
        found = columnar.names(path) if reader is columnar else reader.names(path, request)
    return unique_names(found, expected, path.name)


def adopt_table(data: Any, name: str, *, expected: Collection[str] = ()) -> "SourceTable":
    """Convert a pandas, Polars or Arrow table. Named levels of a pandas index become columns."""
    from auditor.inputs.table import frame_digest, plain_frame

    frame = plain_frame(data, name, expected)
    return _without_totals(frame, name, frame_digest(frame), list(expected))


def _without_totals(frame: "pd.DataFrame", name: str, digest: str, named: Sequence[str]) -> "SourceTable":
    """Return a SourceTable of an already typed frame, without its rows of totals."""
    import numpy as np

    from auditor.inputs.cells import SkipReason
    from auditor.inputs.table import SourceTable
    from auditor.inputs.totals import totals_in

    _require_rows(frame, name)
    table = SourceTable(frame, name, digest, np.arange(1, len(frame) + 1))
    if (is_total := totals_in(table, named)).any():
        return table.take(np.flatnonzero(~is_total)).skipping({SkipReason.TOTAL: int(is_total.sum())})
    return table


def file_digest(root: Path, files: Iterable[Path] = ()) -> str:
    """Return the SHA-256 of the file `root`, or of the names and contents of `files` in the folder `root`."""
    if root.is_dir():
        listing = "".join(f"{file_digest(file)}  {file.relative_to(root).as_posix()}\n" for file in files)
        return hashlib.sha256(listing.encode()).hexdigest()
    with root.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def require_file(path: Path) -> None:
    if not path.exists():
        beside = sorted(file.name for file in path.parent.iterdir()) if path.parent.is_dir() else []
        hint = nearest(path.name, beside) if beside else "Paths are relative to the card."
        raise InputError(f"{path.name} was not found in {path.parent}. {hint}")


def _require_rows(frame: "pd.DataFrame", name: str) -> None:
    if frame.empty:
        raise InputError(f"{name} has no rows.")


@contextmanager
def reading(path: Path) -> Iterator[ModuleType]:
    """Yield the reader module for a file. Any error that its library raises becomes an InputError."""
    require_file(path)
    try:
        yield _choose_reader(path)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error).partition("\n")[0]
        raise InputError(
            f"{path.name} cannot be read ({cause[:200]}). If it is damaged, cut short or locked, save it again."
        ) from error


def _choose_reader(path: Path) -> ModuleType:
    if path.is_dir():
        return columnar
    with path.open("rb") as file:
        start = file.read(max(map(len, SIGNATURES)))
    for signature, reader in SIGNATURES.items():
        if start.startswith(signature):
            return reader
    suffix = path.suffix.lower()
    reader = READERS.get(Path(path.stem).suffix.lower() if suffix in COMPRESSED else suffix, delimited)
    if start.startswith(ZIP) and suffix not in COMPRESSED:
        return workbook
    return delimited if reader is workbook else reader  # many systems export text under the name .xls


def is_url(written: str) -> bool:
    return re.match(r"[\w+.:-]{2,}://", written) is not None


def resolve_location(folder: Path, written: str) -> Path:
    """Return a path, or a path-like object for a URL. The caller must have checked that URLs are allowed."""
    if not is_url(written):
        return folder / written
    try:
        from upath import UPath

        location = UPath(written)
        location.fs  # noqa: B018 (loads the protocol's library)
    except ImportError as error:
        raise InputError(f'To read a URL, run pip install ".[dask]" in auditor\'s folder. ({error})') from None
    except ValueError:
        raise InputError(f"'{written.partition(':')[0]}' is no protocol that fsspec knows. Correct the URL.") from None
    return cast(Path, location)
