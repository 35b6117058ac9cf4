"""The pens, text measurement and drawing surface of all figures, in points from the top left corner.

Shapes become one SVG path for each style: matplotlib's Axes and ticks would take ten times as long to draw, and their
many elements as long again to print.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Literal, NamedTuple

import numpy as np
from markupsafe import Markup, escape
from matplotlib.path import Path
from numpy.typing import ArrayLike

from auditor.report.charts import Tone
from auditor.report.fonts import FAMILIES, advance

WIDTH = 490.0  # points: the page between its margins
TEXT_SIZE = 7.5
LEADING = 9.0
INK, GREY, FAINT, WHITE = "#1a2230", "#5a6678", "#e3e7ed", "#ffffff"
BLUE, RED = "#1f5fb0", "#b3261e"


class Pen(NamedTuple):
    colour: str
    dash: tuple[float, ...] = ()
    marker: str = "circle"
    width: float = 1.3


# Series differ in dash and marker too, so that nothing depends on colour.
PALETTE = (
    Pen(BLUE),
    Pen("#b85400", (4.5, 2), "square"),
    Pen("#00775f", (6, 1.6, 1.3, 1.6), "triangle"),
    Pen("#7b4ea3", (1.6, 1.4), "wedge"),
    Pen(INK, (9, 2.5), "diamond"),
    Pen("#a8327c", (4, 1.4, 1.2, 1.4, 1.2, 1.4), "cross"),
    Pen("#7a6a00", (2.8, 2.8), "circle"),
)
NAMED_PENS = {
    "main": PALETTE[0],
    "alert": Pen(RED, (7, 1.6), "diamond"),
    "warning": Pen("#946200", (3, 1.6), "triangle"),
    "muted": Pen("#6b7686", (3.5, 2), "square", 1.0),
}
AXIS = Pen(GREY, width=0.6)
GRID = Pen(FAINT, width=0.5)
REFERENCE = Pen(GREY, (1.2, 1.6), width=0.8)


def pen_of(tone: Tone) -> Pen:
    return NAMED_PENS[tone] if isinstance(tone, str) else PALETTE[0 if tone is None else tone % len(PALETTE)]


def pens_of(tones: Iterable[Tone]) -> list[Pen]:
    """Return a pen for each series. Those without a tone get the unused pens of the palette."""
    tones = list(tones)
    taken = {0 if tone == "main" else tone for tone in tones}
    free = (place for place in count() if place not in taken)
    return [pen_of(next(free) if tone is None else tone) for tone in tones]


# Scripts whose letters join or change places (Hebrew to Khmer, and their presentation forms), and combining marks.
NEEDS_SHAPING = re.compile("[\u0300-\u036f\u0590-\u109f\u1780-\u18af\u200c-\u200f\ufb1d-\ufdff\ufe70-\ufeff]")


def _advance(letter: str, bold: bool) -> float:
    """Return a letter's width in ems. That of a system font is estimated, to be the same on every machine."""
    if (known := advance(letter, bold)) is not None:
        return known
    return 1.0 if unicodedata.east_asian_width(letter) in "WF" else 0.62


def width_of(text: str, bold: bool = False, size: float = TEXT_SIZE) -> float:
    return size * sum(_advance(letter, bold) for letter in text)


def _fitting(text: str, width: float, bold: bool) -> int:
    """Return how many leading characters fit in the width."""
    for place, letter in enumerate(text):
        width -= width_of(letter, bold)
        if width < -0.01:
            return place
    return len(text)


def cut(text: str, width: float, bold: bool = False) -> str:
    """Truncate text to one line. The middle is dropped, since long names often differ only at their end."""
    text = " ".join(text.split())
    if _fitting(text, width, bold) == len(text):
        return text
    room = width - width_of("…", bold)
    head, tail = _fitting(text, 0.65 * room, bold), _fitting(text[::-1], 0.35 * room, bold)
    return f"{text[:head]}…{text[len(text) - tail :]}"


def wrapped(text: str, width: float, most: int = 2, bold: bool = False) -> list[str]:
    """Wrap text into at most `most` lines, and truncate the last."""
    rest, lines = " ".join(text.split()), list[str]()
    while len(lines) < most - 1 and (fits := _fitting(rest, width, bold)) < len(rest):
        end = max(rest.rfind(" ", 0, fits + 1), rest.rfind("_", 0, fits), rest.rfind("-", 0, fits)) + 1
        end = end if end > fits / 3 else max(fits, 1)
        lines.append(rest[:end].rstrip())
        rest = rest[end:]
    return [*lines, cut(rest, width, bold)] if rest else lines


Align = Literal["left", "centre", "right"]
ALIGN_OFFSETS = {"left": 0.0, "centre": 0.5, "right": 1.0}
MARKERS = {
    "circle": [(np.cos(angle), np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False)],
    "square": [(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)],
    "diamond": [(0, -1.6), (1.35, 0), (0, 1.6), (-1.35, 0)],
    "triangle": [(0, -1.35), (1.25, 0.95), (-1.25, 0.95)],
    "wedge": [(0, 1.35), (-1.25, -0.95), (1.25, -0.95)],
    "cross": [(0, -0.5), (1.1, -1.1), (0.5, 0), (1.1, 1.1), (0, 0.5), (-1.1, 1.1), (-0.5, 0), (-1.1, -1.1)],
}
LEGEND_LINE = 16  # the length of a line in a legend
FEW_POINTS = 16  # a path of fewer is not worth simplifying


class ShapedText(NamedTuple):
    """Text that needs shaping. WeasyPrint sets SVG text letter by letter, so pages overlay it as HTML."""

    x: float
    y: float
    text: str
    style: str  # its CSS, for HTML
    element: str  # its element, for standalone SVG


def finite_runs(points: np.ndarray) -> list[np.ndarray]:
    """Split an array into its contiguous runs of finite rows."""
    edges = np.flatnonzero(np.diff(np.isfinite(points).all(axis=1), prepend=False, append=False))
    return [points[start:end] for start, end in edges.reshape(-1, 2)]


def _simplified(points: np.ndarray) -> np.ndarray:
    return points if len(points) < FEW_POINTS else np.asarray(Path(points).cleaned(simplify=True).vertices)[:-1]


def _path(shapes: Iterable[np.ndarray], attributes: str) -> str:
    data = "".join("M" + "L".join(f"{x:g} {y:g}" for x, y in shape.round(1).tolist()) for shape in shapes if len(shape))
    return f'<path d="{data}" {attributes}/>' if data else ""


def _stroke(pen: Pen) -> str:
    dashes = f' stroke-dasharray="{",".join(map(str, pen.dash))}"'
    return f'stroke="{pen.colour}" stroke-width="{pen.width:g}" fill="none"' + dashes * bool(pen.dash)


def _filled(areas: Mapping[tuple[str, float], list[np.ndarray]]) -> list[str]:
    return [
        _path(shapes, f'fill="{colour}"' + f' fill-opacity="{opacity:.3g}"' * int(opacity < 1))
        for (colour, opacity), shapes in areas.items()
    ]


def _text_group(texts: list[str]) -> str:
    return f'<g font-family="{",".join(FAMILIES)}" font-size="{TEXT_SIZE}" fill="{INK}">{"".join(texts)}</g>'


class Canvas:
    """Collects shapes and text. Areas lie under lines, and lines under markers and text. The height may grow."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self._areas: dict[tuple[str, float], list[np.ndarray]] = defaultdict(list)
        self._lines: dict[Pen, list[np.ndarray]] = defaultdict(list)
        self._markers: dict[tuple[str, float], list[np.ndarray]] = defaultdict(list)
        self._texts: list[str] = []
        self._shaped: list[ShapedText] = []

    def line(self, points: ArrayLike, pen: Pen) -> None:
        self._lines[pen] += [_simplified(run) for run in finite_runs(np.asarray(points, float)) if len(run) > 1]

    def area(self, points: ArrayLike, colour: str, opacity: float = 1) -> None:
        corners = np.asarray(points, float)
        self._areas[colour, opacity].append(_simplified(corners[np.isfinite(corners).all(axis=1)]))

    def box(self, left: float, top: float, right: float, bottom: float, colour: str, opacity: float = 1) -> None:
        self.area([(left, top), (right, top), (right, bottom), (left, bottom)], colour, opacity)

    def marker(self, x: float, y: float, pen: Pen, radius: float = 2.2) -> None:
        self._markers[pen.colour, 1].append(np.array(MARKERS[pen.marker]) * radius + (x, y))

    def text(
        self,
        x: float,
        y: float,
        text: str,
        colour: str = INK,
        align: Align = "left",
        *,
        bold: bool = False,
        upright: bool = False,
        size: float = TEXT_SIZE,
    ) -> None:
        """Draw one line of text, centred vertically at `y`. Upright text is rotated to read from the bottom."""
        if not text:
            return
        shift, drop = ALIGN_OFFSETS[align] * width_of(text, bold, size), 0.35 * size
        place = f'x="{x - shift:.1f}" y="{y + drop:.1f}"' + f' transform="rotate(-90 {x:.1f} {y:.1f})"' * upright
        look = f' fill="{colour}"' * (colour != INK) + ' font-weight="bold"' * bold
        look += f' font-size="{size:g}"' * (size != TEXT_SIZE)
        element = f"<text {place}{look}>{escape(text)}</text>"
        if NEEDS_SHAPING.search(text):
            move = f"{'rotate(-90deg) ' * upright}translate({-ALIGN_OFFSETS[align]:.0%},-50%)"
            style = f"color:{colour};font-weight:{700 if bold else 400};transform:{move}"
            self._shaped.append(ShapedText(x, y, text, style, element))
        else:
            self._texts.append(element)

    def lines_of_text(
        self, x: float, y: float, lines: Sequence[str], colour: str = INK, align: Align = "left", *, bold: bool = False
    ) -> None:
        for place, line in enumerate(lines):
            self.text(x, y + LEADING * (place - (len(lines) - 1) / 2), line, colour, align, bold=bold)

    def legend(self, left: float, entries: Sequence[tuple[str, Pen, bool]]) -> None:
        """Add a legend beneath. Each entry is a label, a pen, and whether to show a marker in place of a line."""
        x = self.width
        for label, pen, has_marker in entries:
            label = cut(label, self.width - left - LEGEND_LINE - 6)
            if x + LEGEND_LINE + 4 + width_of(label) > self.width:
                x, self.height = left, self.height + LEADING + 1
            y = self.height - LEADING / 2
            if has_marker:
                self.marker(x + LEGEND_LINE - 3, y, pen)
            else:
                self.line([(x, y), (x + LEGEND_LINE, y)], pen)
            self.text(x + LEGEND_LINE + 3, y, label, pen.colour)
            x += LEGEND_LINE + width_of(label) + 13

    def html(self, alt: str) -> Markup:
        """Return inline SVG. It has no ids, so any number can share a page."""
        shaped = "".join(
            f'<span style="left:{x / self.width:.2%};top:{y / self.height:.2%};{look};'
            f'--size:{100 * TEXT_SIZE / self.width:.2f}cqw">{escape(text)}</span>'
            for x, y, text, look, _ in self._shaped
        )
        kind = "panel across" if self.width == WIDTH else "panel"  # a page may break between two that go across
        return Markup(
            f'<div class="{kind}" style="width:{self.width / WIDTH - 0.0001:.2%};--points:{self.width:.0f}">'
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 {self.width:.1f} {self.height:.1f}">'
            f"<title>{escape(alt)}</title>{self._paths()}{_text_group(self._texts)}</svg>{shaped}</div>"
        )

    def elements(self) -> str:
        """Return the SVG elements, for a standalone file."""
        return self._paths() + _text_group([*self._texts, *(each.element for each in self._shaped)])

    def _paths(self) -> str:
        lines = (_path(shapes, _stroke(pen)) for pen, shapes in self._lines.items())
        paths = [*_filled(self._areas), *lines, *_filled(self._markers)]
        return f'<g stroke-linejoin="round">{"".join(paths)}</g>'
