"""Reads Excel and OpenDocument workbooks."""

import zipfile
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from auditor.errors import InputError, nearest
from auditor.inputs.header import HEAD_ROWS, ReadOptions, count_expected, find_header, name_key
from auditor.inputs.text import check_expansion

if TYPE_CHECKING:
    from auditor.inputs.cells import RawTable

UNIT = "row"
# A header cannot be read without parsing the whole sheet, which is therefore kept until its rows have been read.
_parsed: dict[tuple[str, str | None], tuple[bytes, list[Any]]] = {}  # a digest of the file, and its sheets


def names(path: Path, request: ReadOptions) -> list[str]:
    return find_header(_head(_choose_sheet(path, request)), request, path.name)[0]


def read(path: Path, request: ReadOptions) -> "RawTable":
    import numpy as np

    from auditor.inputs.cells import RawTable, column_of

    sheet = _choose_sheet(path, request)
    _parsed.pop((str(path), request.sheet), None)
    header, start = find_header(_head(sheet), request, path.name)
    rows = sheet.to_python()[start:]
    if not rows:
        raise InputError(f"{path.name} has a header but no rows.")
    top, left = sheet.start[0] + start, sheet.start[1]
    _fill_merged(rows, sheet.merged_cell_ranges or [], top, left)
    lines = top + 1 + np.arange(len(rows))
    columns, blanked = [], {}
    for at, values in enumerate(zip(*rows, strict=True)):
        columns.append(column := column_of(values))
        if column.null_count:  # such as NA among numbers
            blanked[at] = {row: values[row] for row in np.flatnonzero(column.is_null()).tolist() if values[row]}
    return RawTable(header, columns, lines, blanked=blanked)


def _fill_merged(rows: list[list[Any]], ranges: list[Any], top: int, left: int) -> None:
    """Copy each vertically merged cell to all its rows. `top` and `left` are the offset of `rows` on the sheet."""
    for (first, column), (last, _) in ranges:
        if first >= top and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]


def _head(sheet: Any) -> list[list[str]]:
    rows = sheet.to_python(nrows=HEAD_ROWS)
    return [[str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row] for row in rows]


def _parse(content: bytes, name: str, wanted: str | None) -> list[Any]:
    """Return the `wanted` sheet, or else the visible ones."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(BytesIO(content)):
        unpacked = sum(member.file_size for member in zipfile.ZipFile(BytesIO(content)).infolist())
        check_expansion(len(content), unpacked, name)
    book = CalamineWorkbook.from_filelike(BytesIO(content))
    if wanted is not None:
        for title in sorted(book.sheet_names, key=lambda title: title != wanted):
            if name_key(title) == name_key(wanted):
                return [book.get_sheet_by_name(title, load_merged_cells=True)]
        raise InputError(f"{name} has no sheet '{wanted}'. {nearest(wanted, book.sheet_names)}")
    shown = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
    return [book.get_sheet_by_name(title, load_merged_cells=True) for title in shown or book.sheet_names]


def _choose_sheet(path: Path, request: ReadOptions) -> Any:
    """Return the sheet that the card names, or else the only one that fits best."""
    content, key = path.read_bytes(), (str(path), request.sheet)
    digest, sheets = _parsed.get(key, (b"", []))
    if digest != (current := sha256(content).digest()):
        sheets = _parse(content, path.name, request.sheet)
        _parsed[key] = current, sheets
    fits = [(max(count_expected(head, request.expected), default=0), _is_table(head)) for head in map(_head, sheets)]
    best = [sheet for sheet, fit in zip(sheets, fits, strict=True) if fit == max(fits)]
    if len(best) > 1 and any(max(fits)):
        raise InputError(
            f"{path.name} has several sheets that could hold the table: {', '.join(sheet.name for sheet in best)}. "
            f"In the card, name one beside the path, as in sheet: {best[0].name}"
        )
    return best[0]


def _is_table(head: list[list[str]]) -> bool:
    return sum(sum(map(bool, row)) > 1 for row in head) > 1
