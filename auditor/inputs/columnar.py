"""Parquet files and folders, and Feather."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from auditor.errors import InputError

PANDAS_INDEX = "__index_level_"
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def parts(path: Path) -> list[Path]:
    """The files of a table, without the markers and checksums that Spark leaves beside them."""
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part.startswith(("_", ".")) for part in file.relative_to(path).parts)
    ]
    if not (files := [file for file in files if file.suffix in (".parquet", ".parq", ".pq", "")]):
        raise InputError(f"{path.name} is a folder with no Parquet files in it. Name the file that holds the table.")
    # part-10 comes after part-9
    return sorted(files, key=lambda file: (file.parent, len(file.name), file.name))


def names(path: Path) -> list[str]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first = parts(path)[0]
    schema = pq.read_schema(first) if _is_parquet(first) else pa.ipc.open_file(first).schema
    own = [name for name in schema.names if not name.startswith(PANDAS_INDEX)]
    return own + [key for key in _partition(first, path) if key not in own]


def read(path: Path) -> Any:
    import pyarrow as pa

    from auditor.inputs.numbers import cast_number

    files = parts(path)
    tables = [_read_part(file, path) for file in files]
    for file, table in zip(files, tables, strict=True):
        if differing := set(table.column_names) ^ set(tables[0].column_names):
            raise InputError(
                f"{path.name}: only one of {files[0].name} and {file.name} has the column '{min(differing)}'. "
                "Keep only the parts of one table in the folder."
            )
    whole = pa.concat_tables(tables, promote_options="permissive")
    for key in _partition(files[0], path):
        numbers = cast_number(whole[key]) if pa.types.is_string(whole[key].type) else None
        if numbers is not None and numbers.cast(pa.string()).equals(whole[key]):
            whole = whole.set_column(whole.column_names.index(key), key, numbers)
    return whole


def _read_part(file: Path, root: Path) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.ParquetFile(file).read() if _is_parquet(file) else pa.ipc.open_file(pa.OSFile(str(file))).read_all()
    table = table.drop_columns([name for name in table.column_names if name.startswith(PANDAS_INDEX)])
    for key, value in _partition(file, root).items():
        if key not in table.column_names:
            table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table


def _is_parquet(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(6) != b"ARROW1"


def _partition(file: Path, root: Path) -> dict[str, str | None]:
    """The columns that folder names such as year=2024 stand for."""
    pairs = (folder.split("=", 1) for folder in file.relative_to(root).parts[:-1] if "=" in folder)
    return {unquote(key): None if value == NULL_PARTITION else unquote(value) for key, value in pairs}
