"""Writes a workbook: an index, a sheet for each table of the dossier, and the record's own tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cache
from io import BytesIO
from itertools import pairwise
from math import ceil
from textwrap import wrap
from typing import Any
from xml.etree.ElementTree import Element

from xlsxwriter import Workbook

from auditor.output import AUTHOR, archive, unpacked
from auditor.record.record import Record
from auditor.report.exports.tables import record_tables
from auditor.report.look import Look
from auditor.report.office.cells import Cell, Column, Number, columns_of
from auditor.report.office.markup import Page, classes, has_head, rows_of, span_of, text_of
from auditor.report.phrases import level
from auditor.report.prose import printable
from auditor.wording import Trace, capital, day

INDEX = "Index"
HEAD_ROW = 3  # beneath the title, the chapter and a blank row
LONGEST_NAME, LONGEST_TEXT = 31, 32_767  # Excel's limits
NARROWEST, WIDEST = 11, 60  # of a column, in characters
LINE_HEIGHT, TALLEST_ROW = 15, 409  # points
PAPER = {"a4": 9, "letter": 1}
COUNT = r"|–|withheld|0|[1-9]\d{0,2}(?:,\d{3})*"
ESTIMATES = {"value", "low", "high", "difference"}  # columns of the record's tables


@dataclass
class SheetTable:
    chapter: str
    title: str
    columns: list[Column]
    note: str = ""


def to_excel(html: str, trace: Trace, record: Record, look: Look) -> bytes:
    """Return the tables of a page and of its record as an .xlsx file. The same input gives the same bytes."""
    page = Page(html)
    tables = [*_page_tables(page.body, trace), *_record_tables(record)]
    names = [_sheet_name(number, table.title) for number, table in enumerate(tables, 1)]
    index = SheetTable(
        f"Audited on {day(record.provenance.created)}. “Low” and “high” are the ends of a {level(record)} interval.",
        trace.removed(page.title),
        [
            Column("Sheet", names),
            Column("Chapter", [table.chapter for table in tables]),
            Column("Table", [table.title for table in tables]),
            Column("Rows", [len(table.columns[0].cells) for table in tables]),
        ],
    )
    with Workbook(saved := BytesIO(), {"in_memory": True}) as workbook:
        created = datetime.combine(record.provenance.created, time())
        workbook.set_properties({"title": index.title, "author": AUTHOR, "created": created})
        writer = SheetWriter(workbook, look)
        first = writer.add(INDEX, index)
        for row, (name, table) in enumerate(zip(names, tables, strict=True), HEAD_ROW + 1):
            writer.add(name, table)
            first.write_url(row, 0, f"internal:'{name}'!A1", writer.format(font_color=look.ink, underline=1), name)
    return archive(unpacked(saved.getvalue()))


def _sheet_name(number: int, title: str) -> str:
    name = " ".join([str(number), *re.findall(r"[^\W_]+", title)])
    return name.encode("utf-16-le")[: 2 * LONGEST_NAME].decode("utf-16-le", "ignore").strip()


def _page_tables(body: Element, trace: Trace) -> Iterator[SheetTable]:
    """Yield each table, under its chapter's name and the last heading before it."""
    inner = {each for table in body.iter("table") for each in table.iterfind(".//*")}
    following = {one: other for parent in body.iter() for one, other in pairwise(parent)}
    boxed = {each for box in body.iter("div") if {"finding", "conclusion", "opinion"} & {*classes(box)} for each in box}
    chapter = heading = "Summary"
    for element in (each for each in body.iter() if each not in inner and each not in boxed):
        if element.tag == "header" and len(element):
            chapter = heading = trace.removed(text_of(element[0]))
        elif element.tag in ("h3", "summary") or (element.tag == "h2" and not element.get("data-bookmark")):
            heading = trace.removed(text_of(element))
        elif element.tag == "table" and (columns := _columns(element, trace)):
            after = following.get(element)
            note = text_of(after) if after is not None and "note" in classes(after) else ""
            yield SheetTable(chapter, re.sub(r"^\d+ · ", "", heading), columns, trace.removed(note))


def _columns(table: Element, trace: Trace) -> list[Column]:
    """Return a table's columns, without those that hold only drawings or links to pages."""
    rows = [[cell for cell in row for _ in range(span_of(cell))] for row in rows_of(table)]
    titles = [text_of(cell) for cell in rows.pop(0)] if has_head(table) else []
    if "pairs" in classes(table):  # two halves side by side, to save paper
        half = len(titles) // 2
        titles, rows = titles[:half], [row[:half] for row in rows] + [row[half:] for row in rows]
    rows = [row for row in rows if any(map(text_of, row))]
    is_plain = bool(titles) and not any("num" in classes(cell) for row in rows for cell in row)  # as an Exhibit's is
    columns = []
    for place in range(max(map(len, rows), default=0)):
        cells = [row[place] if row[place:] else Element("td") for row in rows]
        if all(_is_decoration(cell) for cell in cells):
            continue
        title = titles[place] if titles[place:] else "Detail" if place else "Item"
        texts = [text_of(cell) for cell in cells]
        is_numeric = any("num" in classes(cell) for cell in cells)
        is_numeric |= is_plain and place > 0 and all(re.fullmatch(COUNT, text) for text in texts)
        columns += columns_of(title, texts, trace, is_label=place == 0 or not titles, is_numeric=is_numeric)
    return columns


def _is_decoration(cell: Element) -> bool:
    links = "".join(text_of(link) for link in cell.iter("a") if "page" in classes(link))
    return text_of(cell) == links and len(cell) > 0


def _record_tables(record: Record) -> Iterator[SheetTable]:
    for name, (titles, *rows) in record_tables(record).items():
        columns = [Column(title, [_stored(row[place], title) for row in rows]) for place, title in enumerate(titles)]
        if rows or name in ("measures", "findings"):
            yield SheetTable("The record", f"All {name}", columns)


def _stored(value: Any, title: str) -> Cell:
    if title in ESTIMATES and value is not None:
        return Number(value, "0.00E+00" if 0 < abs(value) < 1e-4 else "#,##0.0000")
    return value


class SheetWriter:
    """Adds sheets. Each cell is written as its own type, so text never becomes a formula, a link or a number."""

    def __init__(self, workbook: Workbook, look: Look) -> None:
        self.workbook, self.look = workbook, look
        self.format = cache(lambda **properties: workbook.add_format({"valign": "top", **properties}))

    def add(self, name: str, table: SheetTable) -> Any:
        sheet, count = self.workbook.add_worksheet(name), len(table.columns[0].cells)
        widths = [_width(column) for column in table.columns]
        self._write(sheet, 0, 0, capital(table.title), bold=True, font_size=14)
        self._write(sheet, 1, 0, " · ".join(filter(None, [table.chapter, self.look.mark])), font_color="#5a6678")
        for place, (column, width) in enumerate(zip(table.columns, widths, strict=True)):
            sheet.set_column(place, place, width)
            has_numbers = any(isinstance(cell, Number | float | int) for cell in column.cells)
            align = {"align": "right"} if has_numbers else {"align": "left", "indent": min(place, 1)}
            head = {"bold": True, "font_color": "white", "bg_color": self.look.ink}
            self._write(sheet, HEAD_ROW, place, column.title, text_wrap=True, **align, **head)
            for row, cell in enumerate(column.cells, HEAD_ROW + 1):
                self._write(sheet, row, place, cell, text_wrap=True, **align)
        lines = (len(wrap(each.title, int(width) - 2)) for each, width in zip(table.columns, widths, strict=True))
        sheet.set_row(HEAD_ROW, min(LINE_HEIGHT * max(1, *lines) + 2, TALLEST_ROW))
        if table.note:
            row, last = HEAD_ROW + count + 2, max(len(widths) - 1, 1)
            sheet.merge_range(row, 0, row, last, "", self.format())
            self._write(sheet, row, 0, table.note, text_wrap=True, font_color="#5a6678")
            sheet.set_row(row, min(LINE_HEIGHT * (ceil(len(table.note) / sum(widths)) + 1), TALLEST_ROW))
        sheet.freeze_panes(HEAD_ROW + 1, 0)
        sheet.autofilter(HEAD_ROW, 0, HEAD_ROW + count, len(widths) - 1)
        sheet.repeat_rows(HEAD_ROW)
        sheet.set_paper(PAPER[self.look.paper])
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_footer("&L&A&R&P of &N")
        return sheet

    def _write(self, sheet: Any, row: int, place: int, cell: Cell, **look: Any) -> None:
        match cell:
            case Number():
                sheet.write_number(row, place, cell.value, self.format(num_format=cell.format))
            case bool():
                sheet.write_boolean(row, place, cell, self.format())
            case int() | float():
                sheet.write_number(row, place, cell, self.format(num_format="#,##0" if isinstance(cell, int) else 0))
            case date():
                sheet.write_datetime(row, place, cell, self.format(num_format="d mmm yyyy", **look))
            case str() if cell:
                # XlsxWriter takes text between <r> and </r> for markup of its own.
                text = printable(cell)[: LONGEST_TEXT - 1] + " " * cell.startswith("<r>")
                sheet.write_string(row, place, text, self.format(**look, quote_prefix=text.startswith(tuple("=+-@"))))


def _width(column: Column) -> float:
    """Return a width that shows every number, and wraps long text."""
    lengths = [len(word) + 3 for word in column.title.split()]  # the filter's button takes some room
    for cell in column.cells:
        value = cell.value if isinstance(cell, Number) else cell
        if isinstance(value, int | float):
            lengths.append(len(f"{value:,.4f}"))
        elif value:
            lengths.append(max(map(len, str(value).split("\n"))))
    return min(max([NARROWEST, *lengths]) + 3, WIDEST)
