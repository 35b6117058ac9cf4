"""Reads JSON Lines, or a JSON list of objects."""

import re
from collections.abc import Iterator
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json  # several times as quick as the standard library's

from auditor.errors import InputError
from auditor.inputs.header import ReadOptions, check_width, count_expected
from auditor.inputs.text import read_text

if TYPE_CHECKING:
    from auditor.inputs.cells import RawTable

UNIT = "record"
BATCH = 1000  # records, which take far more memory than their values do in columns

JsonRow = dict[str, Any]


def names(path: Path, request: ReadOptions) -> list[str]:
    """Return the keys. One may first appear late, so reading goes on until all the expected names are found."""
    keys: JsonRow = {}
    for batch in _batches(path):
        keys |= _keys(batch)
        if request.expected and count_expected([list(keys)], request.expected) == [len(request.expected)]:
            break
    return list(keys)


def read(path: Path, request: ReadOptions) -> "RawTable":
    import numpy as np

    from auditor.inputs.cells import RawTable, column_of

    values: dict[str, list[Any]] = {}
    rows = 0
    for batch in _batches(path):
        new_keys = [key for key in _keys(batch) if key not in values]
        check_width(len(values) + len(new_keys), path.name)
        values |= {key: [None] * rows for key in new_keys}
        for key, column in values.items():
            column += [record.get(key) for record in batch]
        rows += len(batch)
    if not (header := list(values)):
        raise InputError(f"{path.name} is empty. It needs one JSON object a line.")
    columns = [column_of(values.pop(key)) for key in header]
    return RawTable(header, columns, np.arange(1, rows + 1), has_null_marker=True, has_nulls=True)


def _keys(records: list[JsonRow]) -> JsonRow:
    return dict.fromkeys(chain.from_iterable(records))


def _batches(path: Path) -> Iterator[list[JsonRow]]:
    records = _records(path)
    while batch := list(islice(records, BATCH)):
        yield batch


def _records(path: Path) -> Iterator[JsonRow]:
    data = read_text(path)
    is_list = re.match(rb"\s*\[", data) is not None
    lines = [data] if is_list else chain.from_iterable(map(bytes.splitlines, BytesIO(data)))
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            parsed = from_json(line)
        except ValueError as error:
            cause, _, where = str(error).partition(" at line ")
            place = f"{path.name}, line {where.partition(' ')[0] if is_list else number}"
            raise InputError(f"{place}: not valid JSON ({cause}). Write one whole object a line.") from None
        for record in parsed if is_list else [parsed]:
            if not _is_row(record):
                raise InputError(f'{path.name}, line {number}: not a row. Write each as {{"column": value, …}}.')
            yield record


def _is_row(record: Any) -> bool:
    """Return whether a value is one row, and not a whole table saved column by column."""
    return isinstance(record, dict) and not (record and all(isinstance(each, (dict, list)) for each in record.values()))
