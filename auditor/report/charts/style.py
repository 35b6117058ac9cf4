"""The style of all figures. Series differ in dash and marker too, so that nothing depends on colour."""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from auditor.report.charts import Tone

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
