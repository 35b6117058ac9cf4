"""Reads enough of a table to guess from."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.inputs import columnar
from auditor.inputs.files import read_table, reading
from auditor.inputs.frames import plain_frame
from auditor.inputs.numbers import plain_numbers
from auditor.study.missing_values import likely_blanked

MOST_CELLS = 20_000_000  # of a Parquet set, which may be larger than memory


class Excerpt(NamedTuple):
    frame: pd.DataFrame
    rows: int  # of the whole table


def read_excerpt(path: Path, expected: list[str], header: list[str] | None, sheet: str | None) -> Excerpt:
    if excerpt := _some_row_groups(path, expected):
        return excerpt
    frame = likely_blanked(read_table(path, expected=expected, header=header, sheet=sheet))
    if header is None and not set(expected) & set(frame) and _lacks_header(frame):
        raise InputError(
            f"{path.name} seems to have no header: its first row looks like data. Name its columns with --columns."
        )
    return Excerpt(frame, len(frame))


def _some_row_groups(path: Path, expected: list[str]) -> Excerpt | None:
    """Spread from the first to the last, since rows are often sorted. None for a table that can be read whole."""
    with reading(path) as reader:
        groups = [group for group in columnar.row_groups(path) if group.rows] if reader is columnar else []
        rows = sum(group.rows for group in groups)
        if not rows or (share := MOST_CELLS / (rows * len(columnar.names(path)))) >= 1:
            return None
        chosen = np.unique(np.linspace(0, len(groups) - 1, max(2, int(share * len(groups))), dtype=int))
        table = columnar.read_pieces(path, [groups[index] for index in chosen], columnar.numeric_keys(path))
    return Excerpt(plain_frame(table, path.name, expected), rows)


def _lacks_header(frame: pd.DataFrame) -> bool:
    """Whether most names are numbers, other than 0, 1, 2 and so on, or recur as values of their own column."""
    is_number = ~plain_numbers(frame.columns.to_series())[1]
    like_data = [
        (number and name != str(position)) or (frame[name].dtype == "str" and (frame[name].str.strip() == name).any())
        for position, (name, number) in enumerate(zip(frame, is_number, strict=True))
    ]
    return sum(like_data) > len(like_data) / 2
