"""Compares a saved PDF or HTML document with what its record gives."""

import re
from dataclasses import dataclass, field
from html import unescape
from io import BytesIO
from itertools import zip_longest
from typing import TYPE_CHECKING
from unicodedata import normalize

from auditor.record.record import Record
from auditor.wording import listed

if TYPE_CHECKING:
    from pypdf import PageObject

EXCERPT = 60  # characters shown of a difference
TITLE_PREFIX = 20  # leading characters that must match of a title, which a page may truncate
CONCLUSION_PREFIX = 200  # and of the conclusion
LOGO = re.compile(r'<div class="logo"><img alt="Logo" src="data:[^"]*"></div>')
EMBEDDED_FONT = re.compile(r"url\(data:font/ttf;base64,[\w+/=]*\)")  # other versions of HarfBuzz give other bytes


class UnreadableError(Exception):
    """The file is damaged, or is no document."""


@dataclass(frozen=True)
class DocumentComparison:
    """The differences found in a document, and the parts of it that could not be compared."""

    differences: list[str] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)


def against_rendered(filed: bytes, rendered: bytes) -> DocumentComparison:
    """Compare a PDF or an HTML page with the one that was rendered again from its record."""
    if filed == rendered:
        return DocumentComparison()
    if rendered.startswith(b"%PDF"):
        return _compare_pdfs(filed, rendered)
    old, new = (each.decode(errors="replace") for each in (filed, rendered))
    logo = ["its logo"] if LOGO.findall(old) != LOGO.findall(new) else []
    old, new = (EMBEDDED_FONT.sub("", LOGO.sub("", each)) for each in (old, new))
    if difference := _first_difference(_html_text(old), _html_text(new)):
        return DocumentComparison([f"it {difference}"])
    if difference := _first_difference(old, new):
        return DocumentComparison([f"its markup {difference}"])
    return DocumentComparison(not_compared=logo)


def against_record(filed: bytes, record: Record, is_dossier: bool) -> DocumentComparison:
    """Check that a document that cannot be rendered again quotes the record's name, digests and verdicts."""
    is_pdf = filed.startswith(b"%PDF")
    pages = [text for _, text in _pages(filed)] if is_pdf else [_html_text(filed.decode(errors="replace"))]
    first, whole = _normalised(pages[0] if pages else ""), _normalised("".join(pages))
    missing = (
        [] if _normalised(record.card.model.name)[:TITLE_PREFIX] in first else ["the model's name on its first page"]
    )
    verdict = [record.conclusion.headline, record.conclusion.body] if record.conclusion else []
    if any(_normalised(text)[:CONCLUSION_PREFIX] not in first for text in verdict):
        missing.append("the conclusion on its first page")
    serious = [each for each in record.findings if each.is_serious and not each.waiver]
    if serious and not any(
        _normalised(each.title)[:TITLE_PREFIX] in (first if is_dossier else whole) for each in serious
    ):
        missing.append("the leading findings")
    if is_dossier:
        missing += [
            f"the digest of {name}" for name, digest in record.provenance.digests.items() if digest not in whole
        ]
        missing += [
            f"the finding “{each.title}”" for each in serious if _normalised(each.title)[:TITLE_PREFIX] not in whole
        ]
    if missing:
        return DocumentComparison([f"it lacks {listed(missing, most=3)}"])
    return DocumentComparison(
        not_compared=[f"all but the model's name{', the digests' * is_dossier} and the main verdicts"]
    )


def _compare_pdfs(filed: bytes, rendered: bytes) -> DocumentComparison:
    """Compare the text of two PDFs. Drawing commands may differ, as they vary with WeasyPrint and Pango."""
    old, new = _pages(filed), _pages(rendered)
    differences = [f"it has {len(old)} pages, and not {len(new)}"] if len(old) != len(new) else []
    redrawn = []
    for number, ((page, text), (expected, expected_text)) in enumerate(zip(old, new, strict=False), 1):
        if _normalised(text) != _normalised(expected_text):
            differences.append(f"page {number} {_first_difference(text, expected_text)}")
        elif _annotations(page) - {"/Link", "/Widget"}:  # a widget is a signature's field
            differences.append(f"page {number} has annotations, which may cover or add text")
        elif _drawing(page) != _drawing(expected) or "/Widget" in _annotations(page):
            redrawn.append(str(number))
    return DocumentComparison(differences, [f"all but the text of page {listed(redrawn, most=5)}"] if redrawn else [])


def _pages(pdf: bytes) -> list[tuple["PageObject", str]]:
    """Return each page with its text."""
    from pypdf import PdfReader

    try:
        return [(page, page.extract_text()) for page in PdfReader(BytesIO(pdf), strict=True).pages]
    except Exception as error:  # pypdf raises many kinds for a damaged file
        raise UnreadableError from error


def _annotations(page: "PageObject") -> set[str]:
    return {each.get_object().get("/Subtype") for each in page.annotations or []}


def _drawing(page: "PageObject") -> bytes | None:
    contents = page.get_contents()
    return None if contents is None else contents.get_data()


def _html_text(html: str) -> str:
    return unescape(re.sub(r"(?s)<style\b.*?</style>|<[^>]*>", " ", html))


def _normalised(text: str) -> str:
    """Normalise text: drop spaces, which extraction guesses, and the quote marks that templates change."""
    return re.sub(r"[\s`'’]", "", normalize("NFKC", text))


def _first_difference(filed: str, expected: str) -> str | None:
    """Quote both texts around their first difference. Return None if only their spacing differs."""
    old, new = " ".join(filed.split()), " ".join(expected.split())
    if old == new:
        return None
    place = next(place for place, (one, other) in enumerate(zip_longest(old, new)) if one != other)
    start = max(place - EXCERPT // 3, 0)
    return f"says “{old[start : start + EXCERPT]}” where the record gives “{new[start : start + EXCERPT]}”"
