"""Converts and escapes text. The card's Markdown may contain no HTML, images or links."""

import re
from functools import cache

from markdown_it import MarkdownIt
from markupsafe import Markup, escape


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    parser.disable(["image", "link", "autolink", "reference"])
    # Headings in prose would pass for the document's own, in its bookmarks too.
    parser.add_render_rule("heading_open", lambda *_: "<p><b>")
    parser.add_render_rule("heading_close", lambda *_: "</b></p>")
    return parser


def markdown(text: str) -> Markup:
    return Markup(_parser().render(text))


def keys(text: str) -> Markup:
    """Escape one of the audit's own sentences as HTML, with each `card.key` set as code."""
    curled = re.sub(r"\b(card|model|group|feature|developers|output|scenario)'", r"\1’", text)
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(curled))))


def plain(text: str) -> str:
    """Return Markdown as one line of plain text."""
    return markdown(text).striptags()


def paragraphs(text: str) -> list[str]:
    """Return the plain text of each paragraph and list item of some Markdown."""
    parts = re.split(r"</(?:p|li|tr|pre)>|<[uo]l\b[^>]*>", markdown(text))
    return [words for part in parts if (words := Markup(part).striptags())]


def as_markdown(text: str) -> str:
    """Escape text as one line of Markdown, in which nothing becomes markup, a link or a mention."""
    line = " ".join(printable(text).split())
    line = re.sub(r"[\\`*_\[\]<>|~&$#]|^[-+=]|(?<=:)/|(?<=[wW]{3})\.", r"\\\g<0>", line)
    line = re.sub(r"^(\d+)([.)])(?!\S)", r"\1\\\2", line)
    return re.sub(r"[@#]", "\\g<0>\N{WORD JOINER}", line)  # a code host finds mentions after the escapes are undone


def printable(markup: str) -> str:
    """Replace control characters, which no font can show and XML forbids, with spaces."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]", " ", markup)


def sentences(text: str) -> list[str]:
    """Split a text into sentences, but not after an initial or "e.g."."""
    return re.split(r"(?:(?<=[^.\s]{2}[.!?])|(?<=\d\.))\s+(?=[A-Z])", text)


def first_sentence(text: str) -> str:
    return sentences(plain(text))[0]
