"""Lays out a table's columns, so that no word or number is split, and large amounts have their scale in the head.

Tables are set with fixed columns, which WeasyPrint lays out fastest, so their widths are found here from the font.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from html import unescape
from typing import NamedTuple

import numpy as np
from markupsafe import Markup, escape

from auditor import wording
from auditor.report.fonts import advance

# Lengths are in rem, as in style.css.
PAGE_WIDTH = 53  # of the text on A4; letter and a screen are wider
TYPE_SIZE, SMALL_TYPE_SIZE, HEAD_SIZE = 0.93, 0.86, 0.84
PADDING, NUMBER_PADDING = 0.9, 1.3  # a little more than is set, for an interval's margin
WIDEST_NAMES = (18, 9)  # a wider name may wrap after "_", "." or "/"; the second holds where columns are crowded
LEAST_ZOOM = 0.6
LEAST_SCALED = 1e8  # for a plain number, which may be a count; an estimate is scaled from a million
LEAST_BESIDE_SCALED = 1e4  # a smaller number would read as zero under a head in millions

TAG = re.compile(r"(<(?:svg\b.*?</svg|head>.*?</head|[^>]*)>)", re.DOTALL)  # or an element that holds no running text
NUMBER = re.compile(r"(?<![\w.,#])[+−]?\d+(?:,\d{3})*(?:\.\d+)?(?![\w%]|[.,]\d)")
WORD = re.compile(r"[^ \t\n]+?(?:-(?=[^\W\d])|(?=[ \t\n]|$))")
JOINT = re.compile(r"(?<=[_./])(?=[^\W\d])|(?<=_)(?=\d)")


class TableLayout(NamedTuple):
    titles: list[str]
    widths: list[float]  # percentages
    rows: list[Markup]
    size: float | None  # of the type, where it must be smaller than usual


_ARE_WHOLE = ContextVar("are_whole", default=False)


@contextmanager
def whole_tables() -> Iterator[None]:
    """Let tables have all of their rows meanwhile, and leave their cells as they are written, for a spreadsheet."""
    token = _ARE_WHOLE.set(True)
    try:
        yield
    finally:
        _ARE_WHOLE.reset(token)


def row_cap(most: int) -> int:
    """Return how many rows a table may have: `most` on a page, and any number in a spreadsheet."""
    return sys.maxsize if _ARE_WHOLE.get() else most


def table_layout(columns: Sequence[tuple], rows: Sequence[str], is_small: bool = False) -> TableLayout:
    """Return the layout for columns of (title, relative width[, "num"]) and the markup of each row's cells."""
    if _ARE_WHOLE.get():
        return TableLayout([each[0] for each in columns], [each[1] for each in columns], [*map(Markup, rows)], None)
    cells = [re.split(r"(?=<t[dh]\b)", str(row).strip())[1:] for row in rows]
    titles = [column[0] for column in columns]
    regular = [row for row in cells if len(row) == len(columns)]  # the others have a cell that spans, or a table
    for place in (place for place, column in enumerate(columns) if column[2:]):
        scale, scaled = _scaled_column([row[place] for row in regular])
        titles[place] = wording.with_unit(titles[place], scale and f"{scale}s")
        for row, cell in zip(regular, scaled, strict=True):
            row[place] = cell

    size = SMALL_TYPE_SIZE if is_small else TYPE_SIZE
    paddings = [NUMBER_PADDING if column[2:] else PADDING for column in columns]
    room = PAGE_WIDTH - sum(paddings)
    sized = [
        [(escape(title), HEAD_SIZE), *((row[place], size) for row in cells if row[place:])]
        for place, title in enumerate(titles)
    ]
    for widest in WIDEST_NAMES:
        needs = [max(least_width(*each, widest) for each in column) for column in sized]
        if sum(needs) <= room:
            break
    zoom = max(LEAST_ZOOM, min(1, room / (sum(needs) or 1)))
    least = [zoom * need + padding for need, padding in zip(needs, paddings, strict=True)]
    unwrapped = [max(_unwrapped_width(*each) for each in column) * zoom for column in sized]
    return TableLayout(
        [with_joints(escape(title), widest / HEAD_SIZE) for title in titles],
        _widths([column[1] for column in columns], least, np.add(unwrapped, paddings).tolist()),
        [with_joints(_with_titles(row, titles), widest / size) for row in cells],
        round(zoom * size, 3) if zoom < 1 else None,
    )


def _widths(shares: Sequence[float], least: Sequence[float], unwrapped: Sequence[float]) -> list[float]:
    """Return percentages in proportion to `shares`, except that no column wraps while another has room to spare."""
    full = np.maximum(least, unwrapped)
    low, high = (full, np.inf) if full.sum() <= PAGE_WIDTH else (np.array(least), full)
    # The total width is piecewise linear in the width of a share, with a corner wherever a column meets a bound.
    corners = np.sort(np.concatenate([[PAGE_WIDTH / sum(shares)], np.divide(least, shares), full / shares]))
    totals = [np.clip(unit * np.array(shares), low, high).sum() for unit in corners]
    widths = np.clip(np.interp(PAGE_WIDTH, totals, corners) * np.array(shares), low, high)
    return [round(float(100 * width / widths.sum()), 2) for width in widths]


def _text(cell: str) -> str:
    """Return a cell's text, with a line for each block and no-break spaces within an interval."""
    cell = re.sub(r"[ \t\n]+", " ", cell)
    cell = re.sub(r'(?<=<span class="span">)[^<]+', lambda span: span[0].replace(" ", "\xa0"), cell)
    return unescape(TAG.sub("", re.sub(r"<(?:div|p|li|br)\b", r"\n\g<0>", cell)))


def _unwrapped_width(cell: str, size: float) -> float:
    return size * max(_width(line.strip(), "<b" in cell) for line in _text(cell).split("\n"))


def least_width(cell: str, size: float, widest: float) -> float:
    """Return the width of the longest run in a cell that has no place to wrap."""
    is_bold, widths = "<b" in cell, [0.0]
    for word in WORD.findall(_text(cell)):
        width = size * _width(word, is_bold)
        if width > widest and not NUMBER.match(word):
            width = min(WIDEST_NAMES[0], size * max(_width(piece, is_bold) for piece in JOINT.split(word)))
        widths.append(width)
    return max(widths)


@lru_cache(maxsize=4096)
def _width(word: str, is_bold: bool) -> float:
    """Return a word's width in ems. A letter from a font of the system counts as one em."""
    return sum(1 if (width := advance(letter, is_bold)) is None else width for letter in word)


def with_joints(markup: str, widest: float) -> Markup:
    """Let each name that is wider than `widest` ems wrap between its parts."""

    def jointed(word: re.Match[str]) -> str:
        is_wide = JOINT.search(word[0]) and _width(unescape(word[0]), True) > widest
        return JOINT.sub("<wbr>", word[0]) if is_wide else word[0]

    pieces = TAG.split(markup)
    pieces[::2] = [re.sub(r"\S{10,}", jointed, text) for text in pieces[::2]]
    return Markup("".join(pieces))


def _with_titles(cells: Sequence[str], titles: Sequence[str]) -> str:
    """Join a row's cells, each with its column's title, which a narrow screen shows in place of the table's head."""
    padded = [*titles, *[""] * len(cells)]
    return "".join(
        cell.rstrip().replace("<td", f'<td data-title="{escape(title)}"', 1)
        for cell, title in zip(cells, padded, strict=False)
    )


def _scaled_column(cells: list[str]) -> tuple[str | None, list[str]]:
    """Return the scale for a column's head, and its cells. Beside small numbers, each large one names its own."""
    values = [list(map(_value, NUMBER.findall(TAG.sub(" ", cell)))) for cell in cells]
    sizes = [max(map(abs, own), default=0) for own in values]
    is_large = [
        size >= (wording.SCALES["million"] if '</b> <span class="span">' in cell else LEAST_SCALED)
        for size, cell in zip(sizes, cells, strict=True)
    ]
    if not any(is_large):
        return None, cells
    if (smallest := min(filter(None, sizes))) >= LEAST_BESIDE_SCALED:
        scale = wording.scale_of(smallest) or "million"
        decimals = max(wording.scaled_decimals(own, scale) for own in values if any(own))
        return scale, [_scaled(cell, scale, decimals) for cell in cells]
    return None, [
        _scaled(cell, own_scale, wording.scaled_decimals(own, own_scale), is_named=True)
        if large and (own_scale := wording.scale_of(size))
        else cell
        for cell, own, size, large in zip(cells, values, sizes, is_large, strict=True)
    ]


def _scaled(cell: str, scale: str, decimals: int, is_named: bool = False) -> str:
    def rewritten(number: re.Match[str]) -> str:
        text = wording.number(_value(number[0]) / wording.SCALES[scale], decimals, signed=number[0].startswith("+"))
        opens_interval = number.string.startswith(" to ", number.end())
        return f"{text}\xa0{scale}" if is_named and not opens_interval else text

    pieces = TAG.split(cell)
    pieces[::2] = [NUMBER.sub(rewritten, text) for text in pieces[::2]]
    return "".join(pieces)


def _value(number: str) -> float:
    return float(number.replace(",", "").replace("−", "-"))
