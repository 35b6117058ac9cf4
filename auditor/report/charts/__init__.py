"""Figures as plain data, and their layers from a record's estimates. `drawing` renders them.

A value of None makes a gap. A date is a `date` or its ISO text, and a category is its name.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from auditor.record.base import Interval
from auditor.record.rows import Curve
from auditor.wording import NO_VALUE, Bounded

Value = float | str | date | None
Values = Sequence[Value]
# A named style, or an index into the palette (to keep a series alike across panels). None takes the next free index.
Tone = Literal["main", "alert", "warning", "muted"] | int | None


@dataclass(frozen=True)
class Axis:
    label: str = ""
    kind: Literal["number", "percent", "date", "log", "category"] = "number"  # percent takes fractions
    limits: tuple[Value, Value] = (None, None)  # an open end follows the data; what lies outside is cut off


@dataclass(frozen=True)
class Line:
    """A line, with a band from `low` to `high`."""

    x: Values
    y: Values
    label: str = ""
    low: Values | None = None
    high: Values | None = None
    tone: Tone = None


@dataclass(frozen=True)
class Points:
    """Points, with vertical error bars from `low` to `high`."""

    x: Values
    y: Values
    label: str = ""
    low: Values | None = None
    high: Values | None = None
    tone: Tone = None
    joined: bool = False


@dataclass(frozen=True)
class Histogram:
    """A shaded step outline. `x` holds the bins' edges (one more than `y`) or their centres."""

    x: Values
    y: Values
    label: str = ""
    tone: Tone = None


@dataclass(frozen=True)
class ReferenceLine:
    """A dotted reference line: vertical at `x`, or horizontal at `y`."""

    x: Value = None
    y: Value = None
    label: str = ""


@dataclass(frozen=True)
class Diagonal:
    """The dotted line y = x."""

    label: str = ""


@dataclass(frozen=True)
class Mark:
    """One named point, such as the threshold in use."""

    x: Value
    y: Value
    label: str = ""
    tone: Tone = "main"


Layer = Line | Points | Histogram | ReferenceLine | Diagonal | Mark


@dataclass(frozen=True)
class Panel:
    title: str
    layers: Sequence[Layer]
    x: Axis = Axis()
    y: Axis = Axis()
    counts: Histogram | None = None  # a small histogram beneath, on the same x axis


@dataclass(frozen=True)
class XY:
    """Panels side by side; beyond `columns` of them, a grid. By default up to four share a row."""

    panels: Sequence[Panel]
    columns: int | None = None
    height: float | None = None  # of a panel, in points


@dataclass(frozen=True)
class Heading:
    """A bold row that names the rows beneath it."""

    label: str


@dataclass(frozen=True)
class ForestRow:
    """`values` has an entry for each panel: a Measure, an Interval or None."""

    label: str
    values: Sequence[Bounded | None]
    note: str = ""  # beside the label, such as its counts
    flagged: Collection[int] = ()  # the panels in which it is a red diamond
    absent: str = NO_VALUE  # written where it has no value


@dataclass(frozen=True)
class ForestPanel:
    title: str
    reference: float | None = None
    axis: Axis = Axis()


@dataclass(frozen=True)
class Forest:
    """A forest plot: a row of estimates with intervals for each label, in one or more panels."""

    rows: Sequence[ForestRow | Heading]
    panels: Sequence[ForestPanel]


@dataclass(frozen=True)
class Span:
    """A bar from `start` to `end`."""

    label: str
    start: Value
    end: Value
    text: str = ""
    tone: Tone = None
    note: str = ""


@dataclass(frozen=True)
class Spans:
    """A timeline."""

    rows: Sequence[Span | Heading]
    axis: Axis = Axis(kind="date")


@dataclass(frozen=True)
class Heatmap:
    """Cells shaded by `values`: blue above zero and red below. Their texts are left out where cells are too small."""

    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float | None]]
    texts: Sequence[Sequence[str]]
    row_title: str = ""
    column_title: str = ""


Chart = XY | Forest | Spans | Heatmap


@dataclass(frozen=True)
class Figure:
    chart: Chart
    caption: str  # how to read it
    alt: str  # what it shows, for a reader who cannot see it


def interval_line(
    x: Values, estimates: Sequence[Interval], label: str = "", tone: Tone = "main", *, band: bool = True
) -> Line:
    """Return a line through the estimates, with their intervals as a band."""
    value, low, high = _values_and_bounds(estimates)
    return Line(x, value, label, low, high, tone) if band else Line(x, value, label, tone=tone)


def interval_points(
    x: Values, estimates: Sequence[Interval], label: str = "", tone: Tone = "main", *, joined: bool = False
) -> Points:
    """Return a point for each estimate, with its interval as an error bar."""
    value, low, high = _values_and_bounds(estimates)
    return Points(x, value, label, low, high, tone, joined)


def _values_and_bounds(estimates: Sequence[Interval]) -> tuple[Values, Values, Values]:
    return [each.value for each in estimates], [each.low for each in estimates], [each.high for each in estimates]


def curve_line(curve: Curve, label: str = "", tone: Tone = None, *, band: bool = True) -> Line:
    return (
        Line(curve.x, curve.y, label, curve.low, curve.high, tone) if band else Line(curve.x, curve.y, label, tone=tone)
    )


def share_axis(label: str = "", top: float | None = 1) -> Axis:
    """Return a percentage axis from zero to `top`, or to the data's maximum if that is None."""
    return Axis(label, "percent", (0, top))
