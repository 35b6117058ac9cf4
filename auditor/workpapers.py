"""Writes the real rows behind an audit's findings, for the validator alone."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd

from auditor.output import Recogniser, as_text, check_folder, write_files

INDEX = "README.txt"
WARNING = "These files hold real rows, with their identifiers. Do not circulate them with the dossier."


def check_workpapers(folder: Path, names: Iterable[str]) -> None:
    """Raise InputError unless papers with these names could be written."""
    earlier = _earlier_papers(folder)
    check_folder(folder, {INDEX, *earlier, *(f"{name}.csv" for name in names)}, _recogniser(earlier))


def write_workpapers(folder: Path, papers: Mapping[str, Callable[[], pd.DataFrame]]) -> None:
    tables = {f"{name}.csv": gather() for name, gather in papers.items()}
    files = {name: _as_csv(table) for name, table in tables.items() if len(table)}
    index = "\n".join([WARNING, "", *files, ""]).encode()
    earlier = _earlier_papers(folder)
    write_files(folder, files | {INDEX: index}, earlier, _recogniser(earlier))


def _recogniser(earlier: list[str]) -> Recogniser:
    return lambda name, content: name in earlier or (name == INDEX and content.startswith(WARNING.encode()))


def _earlier_papers(folder: Path) -> list[str]:
    """Return the files that an earlier index in the folder lists."""
    index = folder / INDEX
    lines = index.read_text(errors="replace").splitlines() if os.access(index, os.R_OK) and index.is_file() else []
    return [name for name in lines if lines[0] == WARNING and name.endswith(".csv") and name == Path(name).name]


def _as_csv(table: pd.DataFrame) -> bytes:
    safe = table.rename(columns=as_text)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, table.iloc[:, position].astype(object).map(as_text))
    # Only what is in the line ending gets a cell quoted, and a bare \r would start a row, perhaps with a formula.
    return safe.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")
