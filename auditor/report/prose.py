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
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def plain(text: str) -> str:
    """Its words alone, on one line."""
    return markdown(text).striptags()


def first_sentence(text: str) -> str:
    return re.split(r"(?<=[^.\s]{2}[.!?])\s+(?=[A-Z])", plain(text), maxsplit=1)[0]
