"""Reads Parquet files and folders, and Feather files."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from auditor.errors import InputError

PANDAS_INDEX = "__index_level_"
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Table formats whose transaction log says which files are current, by a pattern that identifies them.
TRANSACTION_LOGS = {
    "_delta_log/*": "a Delta Lake table",
    "metadata/*.metadata.json": "an Iceberg table",
    ".hoodie/*": "a Hudi table",
    "_spark_metadata/*": "a Spark streaming table",
}


class Fragment(NamedTuple):
    """A file, or one of its row groups."""

    file: Path
    row_group: int | None = None
    rows: int = 0


def data_files(path: Path) -> list[Path]:
    """Return the files of a table, without the markers and checksums that Spark leaves beside them."""
    if not path.is_dir():
        return [path]
    _refuse_transactional(path, contents := sorted(path.rglob("*")))
    files = [
        file
        for file in contents
        if file.is_file() and not any(part.startswith(("_", ".")) for part in file.relative_to(path).parts)
    ]
    if not (files := [file for file in files if file.suffix in (".parquet", ".parq", ".pq", "")]):
        raise InputError(f"{path.name} is a folder with no Parquet files in it. Name the file that holds the table.")
    # part-10 comes after part-9
    return sorted(files, key=lambda file: (file.parent, len(file.name), file.name))


def _refuse_transactional(path: Path, contents: list[Path]) -> None:
    """Refuse a folder that is, holds or lies within a table format that keeps deleted files on disk."""
    depth = sum("=" in part for part in path.parts) + ("data" in path.parts)  # as in table/data/year=2024
    within = list(path.parents)[:depth]
    for pattern, kind in TRANSACTION_LOGS.items():
        if any(file.match(pattern) for file in contents) or any(any(folder.glob(pattern)) for folder in within):
            raise InputError(
                f"{path.name} holds files of {kind}, some of which may have been removed from it or replaced. "
                "Read the table with its own library, and save its current rows as plain Parquet."
            )


def names(path: Path) -> list[str]:
    first = data_files(path)[0]
    with _open(first) as source:
        schema = getattr(source, "schema_arrow", source.schema)
        index = list(_range_index(source))
    own = [name for name in schema.names if not name.startswith(PANDAS_INDEX)] + index
    return own + [key for key in _hive_keys(first, path) if key not in own]


def read(path: Path) -> Any:
    return read_fragments(path, [Fragment(file) for file in data_files(path)], numeric_keys(path))


def row_groups(path: Path) -> list[Fragment]:
    """Return the row groups of every file. Feather has none."""
    fragments = []
    for file in data_files(path):
        with _open(file) as source:
            sizes = [source.metadata.row_group(i).num_rows for i in range(getattr(source, "num_row_groups", 0))]
        fragments += [Fragment(file, index, rows) for index, rows in enumerate(sizes)]
    return fragments


def numeric_keys(path: Path) -> list[str]:
    """Return the Hive partition keys whose values are all numbers."""
    import pyarrow as pa

    from auditor.inputs.numbers import cast_number

    keys = [_hive_keys(file, path) for file in data_files(path)]
    texts = {key: pa.chunked_array([[each.get(key) for each in keys]], pa.string()) for key in keys[0]}
    numbers = {key: cast_number(values) for key, values in texts.items()}
    return [
        key for key, values in numbers.items() if values is not None and values.cast(pa.string()).equals(texts[key])
    ]


def read_fragments(path: Path, fragments: Sequence[Fragment], numeric: Collection[str]) -> Any:
    """Return the fragments as one Arrow table, with the partition keys in `numeric` as numbers."""
    import pyarrow as pa

    from auditor.inputs.numbers import cast_number

    import_module("pandas.core.arrays.arrow.extension_types")  # without which periods are read as plain integers
    tables = [_read_fragment(fragment, path) for fragment in fragments]
    for fragment, table in zip(fragments, tables, strict=True):
        if differing := set(table.column_names) ^ set(tables[0].column_names):
            raise InputError(
                f"{path.name}: only one of {fragments[0].file.name} and {fragment.file.name} has the column "
                f"'{min(differing)}'. Keep only the parts of one table in the folder."
            )
    whole = pa.concat_tables(tables, promote_options="permissive")
    for key in numeric:
        if pa.types.is_string(whole[key].type) and (numbers := cast_number(whole[key])) is not None:
            whole = whole.set_column(whole.column_names.index(key), key, numbers)
    return whole


def _read_fragment(fragment: Fragment, root: Path) -> Any:
    import pyarrow as pa

    with _open(fragment.file) as source:
        if fragment.row_group is not None:
            table = source.read_row_group(fragment.row_group)
        else:
            table = source.read_all() if hasattr(source, "read_all") else source.read()
        for name, values in _range_index(source).items():
            earlier = () if fragment.row_group is None else range(fragment.row_group)
            start = sum(source.metadata.row_group(each).num_rows for each in earlier)
            table = table.append_column(name, pa.array(values[start : start + len(table)], pa.int64()))
    table = table.drop_columns([name for name in table.column_names if name.startswith(PANDAS_INDEX)])
    for key, value in _hive_keys(fragment.file, root).items():
        if key not in table.column_names:
            table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table


def _range_index(source: Any) -> dict[str, range]:
    """Return the named pandas RangeIndex, which is stored only as metadata, if its length matches the rows."""
    schema = getattr(source, "schema_arrow", source.schema)
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        str(level["name"]): range(level["start"], level["stop"], level["step"])
        for level in levels
        if isinstance(level, dict) and level["name"] not in (None, *schema.names)
    }
    rows = source.metadata.num_rows if hasattr(source, "schema_arrow") else source.read_all().num_rows if ranges else 0
    return {name: ids for name, ids in ranges.items() if len(ids) == rows}


@contextmanager
def _open(file: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file.open("rb") as stream:  # a buffer would hold the whole file beside the table
        yield pa.ipc.open_file(stream) if stream.read(6) == b"ARROW1" else pq.ParquetFile(stream, pre_buffer=False)


def _hive_keys(file: Path, root: Path) -> dict[str, str | None]:
    """Return the columns that folder names such as year=2024 stand for."""
    pairs = (folder.split("=", 1) for folder in file.relative_to(root).parts[:-1] if "=" in folder)
    return {unquote(key): None if value == NULL_PARTITION else unquote(value) for key, value in pairs}
