"""JSON Lines: an object a line. A file that is one list of objects is read too."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from auditor.errors import InputError
from auditor.inputs.header import Request, check_width
from auditor.inputs.text import read_text

if TYPE_CHECKING:
    from auditor.inputs.cells import Cells

UNIT = "record"


def names(path: Path, request: Request) -> list[str]:
    return _keys(_records(path))


def read(path: Path, request: Request) -> "Cells":
    import numpy as np

    from auditor.inputs.cells import Cells, column_of

    records = list(_records(path))
    header = _keys(records)
    check_width(len(header), path.name)
    if not header:
        raise InputError(f"{path.name} is empty. It needs one JSON object a line.")
    columns = [column_of([record.get(key) for record in records]) for key in header]
    return Cells(header, columns, np.arange(1, len(records) + 1))


def _keys(records: Iterable[dict[str, Any]]) -> list[str]:
    """Of every record, since one may first appear late."""
    return list(dict.fromkeys(key for record in records for key in record))


def _records(path: Path) -> Iterator[dict[str, Any]]:
    data = read_text(path)
    is_list = data.lstrip().startswith(b"[")
    for number, line in enumerate([data] if is_list else data.splitlines(), 1):
        if not line.strip():
            continue
        try:
            parsed = json.loads(line)
        except json.JSONDecodeError as error:
            place = f"{path.name}, line {number + error.lineno - 1}"
            raise InputError(f"{place}: not valid JSON ({error.msg}). Write one whole object a line.") from None
        for record in parsed if is_list else [parsed]:
            if not isinstance(record, dict) or (record and all(isinstance(v, dict | list) for v in record.values())):
                raise InputError(f'{path.name}, line {number}: not a row. Write each as {{"column": value, …}}.')
            yield record
