"""The card's Markdown as HTML. It can hold no markup of its own, no image and no link."""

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
    """The audit's own sentences, which are plain text but for a `card.key` here and there."""
    curled = re.sub(r"\b(card|model|group|feature|developers|output|scenario)'", r"\1’", text)
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(curled))))


def plain(text: str) -> str:
    """Its words alone, on one line."""
    return markdown(text).striptags()


def paragraphs(text: str) -> list[str]:
    """The words of each paragraph, and of each item of a list."""
    parts = re.split(r"</(?:p|li|tr|pre)>|<[uo]l\b[^>]*>", markdown(text))
    return [words for part in parts if (words := Markup(part).striptags())]


def as_markdown(text: str) -> str:
    """Any text as one line of Markdown, in which nothing becomes markup, a link or a mention."""
    line = " ".join(printable(text).split())
    line = re.sub(r"[\\`*_\[\]<>|~&$#]|^[-+=]|(?<=:)/|(?<=[wW]{3})\.", r"\\\g<0>", line)
    line = re.sub(r"^(\d+)([.)])(?!\S)", r"\1\\\2", line)
    return re.sub(r"[@#]", "\\g<0>\N{WORD JOINER}", line)  # a code host finds mentions after the escapes are undone


def printable(markup: str) -> str:
    """Without control codes, which no font can show and no XML document may hold."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]", " ", markup)


def sentences(text: str) -> list[str]:
    """An initial, or the end of "e.g.", ends none."""
    return re.split(r"(?:(?<=[^.\s]{2}[.!?])|(?<=\d\.))\s+(?=[A-Z])", text)


def first_sentence(text: str) -> str:
    return sentences(plain(text))[0]
