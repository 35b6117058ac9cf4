"""Reads a document's HTML as a tree, for conversion to another format."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import tinyhtml5

from auditor.report.prose import printable

BLOCKS = {
    *("main", "section", "header", "footer", "aside", "article", "div", "p", "pre", "blockquote", "hr"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li", "dl", "dt", "dd"),
    *("figure", "figcaption", "details", "summary", "table"),
}
UNSEEN = {"style", "script", "nav"}
SPACES = re.compile(r"[ \t\r\n]+")
# A figure's panels, a drawing on its own, or an embedded image. Users' text is escaped, so it cannot match.
DRAWING = re.compile(
    r'<div class="panels".*?</div>(?=\s*<figcaption)|<svg\b.*?</svg>|<img\b[^>]*\bsrc="data:[^>]*>', re.DOTALL
)


class Page:
    """A document's tree. Each drawing is taken out, and leaves an `<img>` whose `data-drawing` is its index."""

    def __init__(self, html: str) -> None:
        self.drawings: list[str] = []
        text = DRAWING.sub(self._set_aside, printable(html).replace("<wbr>", ""))
        root = tinyhtml5.parse(text, namespace_html_elements=False)
        self.title = SPACES.sub(" ", root.findtext(".//title", "")).strip()
        self.body: Element = next(root.iter("body"))

    def _set_aside(self, drawing: re.Match[str]) -> str:
        self.drawings.append(drawing[0])
        return f'<img data-drawing="{len(self.drawings) - 1}">'


def classes(element: Element) -> list[str]:
    return element.get("class", "").split()


def is_seen(element: Element) -> bool:
    return isinstance(element.tag, str) and element.tag not in UNSEEN  # a comment's tag is a function


def text_of(element: Element) -> str:
    """Return an element's text, with a line for each block."""
    lines = (SPACES.sub(" ", line).strip() for line in "".join(_pieces(element)).split("\n"))
    return "\n".join(filter(None, lines))


def _pieces(element: Element) -> Iterator[str]:
    edge = "\n" if element.tag in (*BLOCKS, "br", "tr") else " " if element.tag in ("td", "th") else ""
    opening, closing = {"del": ("[removed: ", "]"), "ins": ("[added: ", "]")}.get(element.tag, (edge, edge))
    yield opening + SPACES.sub(" ", element.text or "")
    for child in element:
        if is_seen(child):
            yield from _pieces(child)
        yield SPACES.sub(" ", child.tail or "")
    yield closing


def rows_of(table: Element) -> list[list[Element]]:
    """Return the cells of each of a table's rows, its head first."""
    return [[cell for cell in row if cell.tag in ("th", "td")] for row in table.iterfind("./*/tr")]


def has_head(table: Element) -> bool:
    return table.find("thead/tr") is not None


def span_of(cell: Element) -> int:
    return int(cell.get("colspan", "1"))
