"""The empty Word document that the dossier is written into: the organisation's own, or a plain one."""

from copy import deepcopy
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.constants import CONTENT_TYPE
from docx.opc.oxml import serialize_part_xml
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Mm, Pt

from auditor.errors import InputError
from auditor.output import archive, unpacked
from auditor.report.look import Look

HOUSE_NAMES = ("styles.docx", "styles.dotx")
TEMPLATE_TYPE = b"application/vnd.openxmlformats-officedocument.wordprocessingml.template.main+xml"
# The parts that make up a house style. Any other belongs to the file's own text, as do its pictures and comments.
STYLE_PARTS = {"styles", "stylesWithEffects", "numbering", "settings", "webSettings", "fontTable", "theme", "customXml"}
NOTE_PARTS = {"footnotes", "endnotes"}  # the settings refer to their separators
PAPER = {"a4": (Mm(210), Mm(297)), "letter": (Inches(8.5), Inches(11))}
GREY, RULE = "5A6678", "DDE2E9"


class Style(NamedTuple):
    """A style as WordprocessingML, for a document that has none of its name."""

    paragraph: str = ""
    run: str = ""
    kind: str = "paragraph"
    table: str = ""


def _spacing(before: float, after: float) -> str:
    return f'<w:spacing w:before="{20 * before:.0f}" w:after="{20 * after:.0f}" w:line="250" w:lineRule="auto"/>'


def _font(size: float | None = None, colour: str | None = None, *, bold: bool = False) -> str:
    colouring = f'<w:color w:val="{colour}"/>' if colour else ""
    return "<w:b/>" * bold + colouring + (f'<w:sz w:val="{2 * size:.0f}"/>' if size else "")


def _line(side: str, colour: str, eighths: int = 4, gap: int = 0) -> str:
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="{gap}" w:color="{colour}"/>'


def _box(colour: str) -> str:
    shade = '<w:shd w:val="clear" w:color="auto" w:fill="F3F5F9"/>'
    return f'<w:keepLines/><w:pBdr>{_line("left", colour, 18, 6)}</w:pBdr>{shade}{_spacing(5, 4)}<w:ind w:left="160"/>'


def _heading(level: int, size: float) -> Style:
    outline = f'<w:outlineLvl w:val="{level - 1}"/>'
    return Style(f"<w:keepNext/><w:keepLines/>{_spacing(22 - 5 * level, 4)}{outline}", _font(size, bold=True))


def _styles(ink: str) -> dict[str, Style]:
    """Return every style that the dossier uses, by the name that Word stores."""
    margins = '<w:top w:w="40" w:type="dxa"/><w:left w:w="0" w:type="dxa"/><w:bottom w:w="40" w:type="dxa"/>'
    table = (
        f"<w:tblPr><w:tblBorders>{_line('bottom', RULE)}{_line('insideH', RULE)}</w:tblBorders>"
        f'<w:tblCellMar>{margins}<w:right w:w="110" w:type="dxa"/></w:tblCellMar></w:tblPr>'
        f'<w:tblStylePr w:type="firstRow"><w:rPr>{_font(colour=GREY)}</w:rPr>'
        f"<w:tcPr><w:tcBorders>{_line('bottom', GREY)}</w:tcBorders></w:tcPr></w:tblStylePr>"
    )
    frame = "".join(_line(side, "1A2230", 6, 4) for side in ("top", "left", "bottom", "right"))
    colours = {"Soft": GREY, "Good": "1B7340", "Bad": "B3261E", "Caution": "8A5B00", "Link": ink}
    return {
        "Title": Style(f"<w:keepNext/>{_spacing(0, 5)}", _font(21, bold=True)),
        **{f"heading {level}": _heading(level, size) for level, size in enumerate((14, 11, 10), 1)},
        "Body Text": Style(_spacing(3, 5)),
        "caption": Style(f"<w:keepLines/>{_spacing(3, 9)}", _font(8, GREY)),
        "header": Style(_spacing(0, 0), _font(7.5, ink, bold=True)),
        "footer": Style(_spacing(0, 0), _font(7.5, GREY)),
        "Dossier Kicker": Style(f"<w:keepNext/>{_spacing(0, 2)}", _font(colour=ink, bold=True)),
        "Dossier Note": Style(_spacing(3, 5), _font(8, GREY)),
        "Dossier Small": Style(_spacing(3, 4), _font(8)),
        "Dossier List": Style(f'{_spacing(0, 2)}<w:ind w:left="280" w:hanging="280"/>'),
        "Dossier Figure": Style(f"<w:keepNext/>{_spacing(6, 0)}"),
        "Dossier Opinion": Style(f'<w:pBdr>{frame}</w:pBdr>{_spacing(5, 4)}<w:ind w:left="120" w:right="120"/>'),
        "Dossier Box": Style(_box(ink)),
        "Dossier Finding": Style(_box("8893A3")),
        "Dossier Cell": Style(f'{_spacing(0, 0)}<w:ind w:left="0" w:firstLine="0"/><w:jc w:val="left"/>', _font(8)),
        "Dossier Table": Style(kind="table", table=table),
        "Dossier Label": Style(run=_font(9.5, ink), kind="character"),
        **{f"Dossier {name}": Style(run=_font(colour=colour), kind="character") for name, colour in colours.items()},
    }


def styled_document(look: Look, templates: Path | None) -> tuple[Document, dict[str, str]]:
    """Return an empty document that has every style, and each style's id by its name in lower case."""
    styles = _styles(look.ink[1:].upper())
    document = house_document(templates) or _plain_document(look.paper, {name.lower() for name in styles})
    root = document.styles.element
    ids = {each.name_val.lower(): each.styleId for each in root.style_lst if each.name_val}
    base = root.default_for(WD_STYLE_TYPE.PARAGRAPH)
    for name, style in styles.items():
        if name.lower() in ids:
            continue
        new_id = name.title().replace(" ", "")
        while new_id in ids.values():
            new_id += "0"
        ids[name.lower()] = new_id
        is_paragraph = style.kind == "paragraph"
        element = parse_xml(
            f'<w:style {nsdecls("w")} w:type="{style.kind}" w:styleId="{new_id}"><w:name w:val="{name}"/><w:qFormat/>'
            f"{f'<w:pPr>{style.paragraph}</w:pPr>' * is_paragraph}<w:rPr>{style.run}</w:rPr>{style.table}</w:style>"
        )
        if is_paragraph and base is not None:
            element.basedOn_val = base.styleId
        root.append(element)
    return document, ids


def _plain_document(paper: str, replaced: set[str]) -> Document:
    """Return python-docx's own document on this paper, without the styles that the dossier defines."""
    document = docx.Document()
    for style in document.styles.element.style_lst:
        if style.name_val.lower() in replaced:
            style.delete()
    font = document.styles["Normal"].font
    font.name, font.size = "Arial", Pt(9)
    document.styles.element.xpath("w:docDefaults//w:lang")[0].set(qn("w:val"), "en-GB")
    for mode in document.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']"):
        mode.set(qn("w:val"), "15")  # or Word opens it in compatibility mode
    section = document.sections[0]
    section.page_width, section.page_height = PAPER[paper]
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Mm(18.5)
    section.header_distance = section.footer_distance = Mm(9)
    return _emptied(document)


def house_document(templates: Path | None) -> Document | None:
    """Return the organisation's own file without its text, if the templates folder has one."""
    paths = [templates / name for name in HOUSE_NAMES if (templates / name).is_file()] if templates else []
    if not paths:
        return None
    try:
        parts = unpacked(paths[0].read_bytes())
        types = parts["[Content_Types].xml"].replace(TEMPLATE_TYPE, CONTENT_TYPE.WML_DOCUMENT_MAIN.encode())
        return _emptied(docx.Document(BytesIO(archive(parts | {"[Content_Types].xml": types}))))
    except (OSError, BadZipFile, KeyError, ValueError, SyntaxError, AttributeError):  # lxml raises SyntaxError
        raise InputError(
            f"{paths[0]}: this cannot be read as a Word file. Save it as a Word document, with no password or macros."
        ) from None


def _emptied(document: Document) -> Document:
    """Remove a document's text and what only that uses. Its last section stays, with the headers that it inherits."""
    body = document.element.body
    last = body.get_or_add_sectPr()
    for reference in reversed(body.xpath(".//w:p//w:headerReference | .//w:p//w:footerReference")):
        if not any(own.get(qn("w:type")) == reference.get(qn("w:type")) for own in last.findall(reference.tag)):
            last.insert(0, deepcopy(reference))
    body.clear_content()

    used = set(document.element.xpath("//@r:id | //@r:embed"))
    for key, link in list(document.part.rels.items()):
        kind = link.reltype.rpartition("/")[2]
        if kind in NOTE_PARTS:
            notes = parse_xml(link.target_part.blob)
            notes[:] = [note for note in notes if note.get(qn("w:type"), "normal") != "normal"]
            link.target_part._blob = serialize_part_xml(notes)
        elif kind not in STYLE_PARTS and key not in used:
            del document.part.rels[key]
    links = document.part.package.rels
    for key in [key for key, link in links.items() if link.reltype.endswith(("/thumbnail", "/core-properties"))]:
        del links[key]
    return document
