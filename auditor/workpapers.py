"""Writes the real rows behind an audit's findings, for the validator alone."""

from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd

from auditor.output import write_files
from auditor.spreadsheet import as_text

INDEX = "README.txt"
WARNING = "These files hold real rows, with their identifiers. Do not circulate them with the dossier."


def write_workpapers(folder: Path, papers: Mapping[str, Callable[[], pd.DataFrame]]) -> None:
    tables = {f"{name}.csv": gather() for name, gather in papers.items()}
    files = {name: _as_csv(table) for name, table in tables.items() if len(table)}
    index = "\n".join([WARNING, "", *files, ""]).encode()
    write_files(folder, files | {INDEX: index}, _earlier_papers(folder / INDEX))


def _earlier_papers(index: Path) -> list[str]:
    """Only what an index of ours lists, so that no file of the user's is removed."""
    lines = index.read_text(errors="replace").splitlines() if index.is_file() else []
    return [name for name in lines if lines[0] == WARNING and name.endswith(".csv") and name == Path(name).name]


def _as_csv(table: pd.DataFrame) -> bytes:
    safe = table.rename(columns=as_text)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, table.iloc[:, position].astype(object).map(as_text))
    # Only what is in the line ending gets a cell quoted, and a bare \r would start a row, perhaps with a formula.
    return safe.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")
