"""Converts a document's markup to Word: headings, paragraphs, tables, pictures and links, each with a named style."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from io import BytesIO
from math import floor
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Pt
from docx.text.paragraph import Paragraph

from auditor.output import AUTHOR, archive, unpacked
from auditor.report.look import Look
from auditor.report.office.markup import BLOCKS, SPACES, Page, classes, has_head, is_seen, rows_of, span_of
from auditor.report.office.pictures import pictures
from auditor.report.office.word_styles import styled_document
from auditor.report.prose import printable
from auditor.report.table_layout import least_width

BODY, CELL = "body text", "dossier cell"
# Paragraph styles by tag and by class. Inside a box or a cell, the paragraphs keep its style.
TAG_STYLES = {"h1": "title", "h2": "heading 1", "h3": "heading 2", "h4": "heading 3", "figcaption": "caption"}
CLASS_STYLES = {"kicker": "dossier kicker", "note": "dossier note", "small": "dossier small"}
BOX_STYLES = {"conclusion": "dossier box", "finding": "dossier finding"}
BOX_STYLES |= dict.fromkeys(("opinion", "comment"), "dossier opinion")
TONES = {"good": "good", "bad": "bad", "error": "bad", "caution": "caution"}
TONES |= dict.fromkeys(("soft", "span", "neutral", "scope"), "soft")
TAG_FONTS = {"b": "bold", "strong": "bold", "i": "italic", "em": "italic", "code": "italic"}
TAG_FONTS |= {"del": "strike", "s": "strike", "ins": "underline", "sub": "subscript", "sup": "superscript"}
LEAST_CELL_POINTS = 5  # of a crowded table's type
CELL_PADDING = Pt(6)
# How much wider than Arial a house font may run. Verdana and DejaVu are about as wide as text fonts come.
HOUSE_FONT_BREADTH = 1.25
WIDEST_WORD = 14  # in ems; a longer name may be broken
PICTURE_SHARE = 0.88  # of the page's height, which leaves room for the caption


@dataclass(frozen=True)
class TextSetting:
    """Where text goes, and how it is set."""

    container: Any  # the document or a cell
    width: int  # EMU
    style: str = BODY
    tone: str | None = None  # a character style
    fonts: tuple[str, ...] = ()  # the attributes of a run's font that are on
    size: float | None = None
    link: str | None = None
    is_number: bool = False
    keeps_with_next: bool = False
    keeps_spaces: bool = False


def to_word(html: str, created: date, look: Look, templates: Path | None) -> bytes:
    """Return a page as a .docx file. The same input gives the same bytes."""
    page = Page(html)
    writer = WordWriter(page, look, templates)
    writer.write_children(page.body, TextSetting(writer.document, writer.width))
    writer.add_page_furniture(page.title, printable(look.mark or ""))
    about = writer.document.core_properties
    about.title, about.author, about.last_modified_by = page.title[:255], AUTHOR, AUTHOR
    about.created = about.modified = datetime.combine(created, time())
    writer.document.save(saved := BytesIO())
    return archive(unpacked(saved.getvalue()))


def _element(tag: str, **attributes: str) -> Any:
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})


class WordWriter:
    """Walks a page's tree. A block closes the open paragraph, and the next text opens one."""

    def __init__(self, page: Page, look: Look, templates: Path | None) -> None:
        self.document, self.style_ids = styled_document(look, templates)
        cell_font = self.document.styles.get_by_id(self.style_ids[CELL], WD_STYLE_TYPE.PARAGRAPH).font
        base = self.document.styles.default(WD_STYLE_TYPE.PARAGRAPH)
        self.cell_size = (cell_font.size or (base and base.font.size) or Pt(11)).pt
        self.breadth = 1 if (cell_font.name or (base and base.font.name)) == "Arial" else HOUSE_FONT_BREADTH
        self.pictures = pictures(page.drawings)
        paper: Any = self.document.sections[0]
        sides = (paper.left_margin, paper.right_margin, paper.top_margin, paper.bottom_margin)
        left, right, top, bottom = (Pt(72) if margin is None else abs(margin) for margin in sides)  # Word's defaults
        self.width = (paper.page_width or Pt(612)) - left - right
        self.height = (paper.page_height or Pt(792)) - top - bottom
        targets = {link.get("href", "").removeprefix("#") for link in page.body.iter("a")}
        anchors = [name for each in page.body.iter() if (name := each.get("id")) in targets]
        self.bookmarks = {name: f"dossier_{number}" for number, name in enumerate(anchors)}
        self.unplaced = dict(self.bookmarks)
        self.paragraph: Paragraph | None = None
        # What waits for the next text or paragraph.
        self.anchors: list[str] = []
        self.space = self.bullet = ""

    def write_children(self, element: Element, setting: TextSetting) -> None:
        self.write_text(element.text, setting)
        for place, child in enumerate(element):
            if child.tag == "li":
                self.bullet = f"{int(element.get('start', '1')) + place}." if element.tag == "ol" else "•"
            if is_seen(child) and "mark" not in classes(child):
                self.write(child, setting)
            self.write_text(child.tail, setting)

    def write(self, element: Element, outer: TextSetting) -> None:
        setting, is_block = _within(element, outer), element.tag in BLOCKS
        if is_block:
            self.paragraph = None
        if bookmark := self.unplaced.pop(element.get("id", ""), None):
            self.anchors.append(bookmark)
        if element.tag == "table":
            self.write_table(element, setting)
        elif element.tag == "header" and [each.tag for each in element[:2]] == ["p", "h2"]:
            self.write_chapter_head(element, setting)
        elif drawing := element.get("data-drawing"):
            self.write_drawing(int(drawing), setting)
        elif element.tag == "br":
            self.break_line(setting)
        else:
            self.write_children(element, setting)
        if is_block:
            self.paragraph = None

    def write_chapter_head(self, header: Element, setting: TextSetting) -> None:
        """Write a chapter's name and its result as one heading, so that a table of contents shows both."""
        name, result, *rest = header
        heading = replace(setting, style=TAG_STYLES["h2"])
        self.write_children(name, replace(heading, tone="dossier label"))
        self.break_line(heading)
        self.write_children(result, heading)
        for each in rest:
            self.write(each, setting)

    def break_line(self, setting: TextSetting) -> None:
        self.open_paragraph(setting).add_run().add_break()
        self.space = ""

    def open_paragraph(self, setting: TextSetting) -> Paragraph:
        if self.paragraph is None:
            self.paragraph = paragraph = setting.container.add_paragraph()
            is_item = self.bullet and setting.style == BODY
            is_real_item = is_item and self.bullet == "•" and "list bullet" in self.style_ids
            style = "list bullet" if is_real_item else "dossier list" if is_item else setting.style
            paragraph._p.style = self.style_ids[style]
            if setting.is_number:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if setting.keeps_with_next:
                paragraph.paragraph_format.keep_with_next = True
            if self.bullet and not is_real_item:
                paragraph.add_run(self.bullet + ("\t" if is_item else " "))
            self.space = self.bullet = ""
        while self.anchors:
            name = self.anchors.pop()
            number = name.rpartition("_")[2]
            self.paragraph._p.extend(
                [_element("bookmarkStart", id=number, name=name), _element("bookmarkEnd", id=number)]
            )
        return self.paragraph

    def write_text(self, text: str | None, setting: TextSetting) -> None:
        text = text or ""
        words = text.strip("\n") if setting.keeps_spaces else SPACES.sub(" ", text).strip(" ")
        if SPACES.match(text) and self.paragraph is not None and not self.paragraph._p.xpath("*[last()]/w:br"):
            self.space = " "
        if not words:
            return
        paragraph = self.open_paragraph(setting)
        run = paragraph.add_run(self.space + words)
        self.space = " " if SPACES.match(text[-1]) else ""
        if setting.tone:
            run._r.style = self.style_ids[setting.tone]
        for attribute in setting.fonts:
            setattr(run.font, attribute, True)
        if setting.size:
            run.font.size = Pt(setting.size)
        if setting.link in self.bookmarks:
            paragraph._p.append(link := _element("hyperlink", anchor=self.bookmarks[setting.link]))
            link.append(run._r)

    def write_drawing(self, index: int, setting: TextSetting) -> None:
        for picture in self.pictures[index]:
            width, height = Pt(picture.width), Pt(picture.height)
            zoom = min(1, setting.width / width, PICTURE_SHARE * self.height / height)
            run = self.open_paragraph(setting if setting.style == CELL else replace(setting, style="dossier figure"))
            shape = run.add_run().add_picture(BytesIO(picture.png), Emu(int(zoom * width)), Emu(int(zoom * height)))
            shape._inline.docPr.set("descr", picture.alt)
            self.paragraph = None

    def write_table(self, source: Element, setting: TextSetting) -> None:
        if not (rows := [row for row in rows_of(source) if row]):
            return
        widths, size = self.fit_columns(source, rows, setting.width)
        before = (setting.container._tc if setting.style == CELL else self.document.element.body).xpath("w:p|w:tbl")
        if before and before[-1].tag == qn("w:tbl"):  # Word joins tables that touch
            self.open_paragraph(replace(setting, style=CELL))
        table = setting.container.add_table(0, len(widths))
        table._tbl.tblStyle_val, table.autofit = self.style_ids["dossier table"], False
        look = table._tbl.tblPr.find(qn("w:tblLook"))
        look.attrib.clear()
        look.set(qn("w:val"), "0420" if has_head(source) else "0400")  # bit 0x20 gives the first row the head's look
        for column, width in zip(table.columns, widths, strict=True):
            column.width = Emu(width)
        for number, cells in enumerate(rows):
            row, is_head = table.add_row(), number == 0 and has_head(source)
            row._tr.get_or_add_trPr().extend([_element("cantSplit"), *[_element("tblHeader")] * is_head])
            holds_on = is_head or ("whole" in classes(source) and number < len(rows) - 1)
            targets, place = row.cells, 0
            for cell in cells:
                end = place + span_of(cell)
                target = targets[place].merge(targets[end - 1]) if end - place > 1 else targets[place]
                inner = TextSetting(
                    target, sum(widths[place:end]) - CELL_PADDING, CELL, size=size, keeps_with_next=holds_on
                )
                self.write_cell(cell, _within(cell, inner))
                place = end
        self.paragraph = None

    def fit_columns(self, table: Element, rows: list[list[Element]], width: int) -> tuple[list[int], float | None]:
        """Return widths that split no word on this paper in this font, and the type size if it must be smaller."""
        wanted = width * np.array(_column_shares(table, rows))
        regular = [[tostring(cell, "unicode") for cell in row] for row in rows if len(row) == len(wanted)]
        ems = [[min(least_width(cell, 1, WIDEST_WORD), WIDEST_WORD) for cell in row] for row in regular]
        per_point = Pt(1) * self.breadth * np.max([[1.0] * len(wanted), *ems], axis=0)
        fitting = (width - CELL_PADDING * len(wanted)) / per_point.sum()
        size = min(self.cell_size, max(LEAST_CELL_POINTS, floor(2 * fitting) / 2))  # Word has half points
        least = size * per_point + CELL_PADDING
        spare = np.maximum(wanted - least, 0)
        widths = least + spare * max(width - least.sum(), 0) / (spare.sum() or 1)
        return [int(width * each / widths.sum()) for each in widths], size if size < self.cell_size else None

    def write_cell(self, cell: Element, setting: TextSetting) -> None:
        content = setting.container._tc
        content.clear_content()
        self.paragraph = None
        self.write_children(cell, setting)
        if not content.p_lst:
            self.open_paragraph(setting)

    def add_page_furniture(self, title: str, mark: str) -> None:
        """Add the confidentiality mark to the headers, and page numbers unless the organisation's pages have them."""
        section = self.document.sections[0]
        pages = [(section.header, section.footer)]
        if self.document.settings.odd_and_even_pages_header_footer:
            pages.append((section.even_page_header, section.even_page_footer))
        for header, footer in pages:
            fields = [
                code for each in (header, footer) for code in each._element.xpath("//@w:instr|//w:instrText/text()")
            ]
            if not any(re.search(r"\bPAGE\b", code, re.IGNORECASE) for code in fields):
                line = self._last_line(footer, "footer")
                line.alignment = WD_ALIGN_PARAGRAPH.RIGHT
                for words, field in ((f"{title} · Page ", "PAGE"), (" of ", "NUMPAGES")):
                    line.add_run(words)
                    line._p.append(number := _element("fldSimple", instr=field))
                    number.append(line.add_run("1")._r)
        if mark:
            first = [section.first_page_header] * section.different_first_page_header_footer
            for header in [*first, *(header for header, _ in pages)]:
                self._last_line(header, "header").add_run(mark)

    def _last_line(self, margin: Any, style: str) -> Paragraph:
        """Return an empty paragraph at the end of a header or footer."""
        is_free = margin.paragraphs and not margin.paragraphs[-1]._p.xpath("*[not(self::w:pPr)]")
        line = margin.paragraphs[-1] if is_free else margin.add_paragraph()
        line._p.style = self.style_ids[style]
        return line


def _within(element: Element, outer: TextSetting) -> TextSetting:
    """Return the setting of an element's content."""
    names, tag = classes(element), element.tag
    setting = replace(outer, fonts=(*outer.fonts, TAG_FONTS[tag])) if tag in TAG_FONTS else outer
    if outer.style in (CELL, *BOX_STYLES.values()):
        if tag in TAG_STYLES:
            setting = replace(setting, fonts=("bold",), keeps_with_next=True, size=12 if tag == "h2" else None)
        elif "kicker" in names:
            setting = replace(setting, fonts=("bold",), tone="dossier label", keeps_with_next=True)
        elif "note" in names or tag == "th":
            setting = replace(setting, tone="dossier soft" if element.get("scope") != "col" else None)
    elif tag in BLOCKS:
        styles = [style for name, style in (BOX_STYLES | CLASS_STYLES).items() if name in names]
        setting = replace(setting, style=TAG_STYLES.get(tag, styles[0] if styles else outer.style))
    if (target := element.get("href", "")).startswith("#"):
        setting = replace(setting, link=target[1:], tone="dossier link")
    if tones := [TONES[name] for name in names if name in TONES]:
        setting = replace(setting, tone=f"dossier {tones[0]}")
    if "span" in names and element.text:  # an interval stays on one line
        element.text = element.text.replace(" ", "\N{NO-BREAK SPACE}")
    return replace(
        setting, is_number=outer.is_number or "num" in names, keeps_spaces=outer.keeps_spaces or tag == "pre"
    )


def _column_shares(table: Element, rows: list[list[Element]]) -> list[float]:
    """Return each column's share of the width. Those that state none share what is left."""
    count = max(sum(map(span_of, row)) for row in rows)
    stating = table.findall("colgroup/col") or rows[0]
    found = [re.search(r"width:([\d.]+)%", each.get("style", "")) for each in stating]
    stated = {place: float(width[1]) for place, width in enumerate(found) if width and len(stating) == count}
    if not stated and "facts" in classes(table) and count == 2:
        stated = {0: 24}
    rest = max(100 - sum(stated.values()), 10) / max(count - len(stated), 1)
    widths = [stated.get(place, rest) for place in range(count)]
    return [width / sum(widths) for width in widths]
