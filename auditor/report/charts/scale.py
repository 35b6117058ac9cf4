"""Maps an axis's values to canvas coordinates, and draws its ticks."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from math import ceil, floor, log10
from typing import TypeVar

import numpy as np
from matplotlib.ticker import MaxNLocator

from auditor.report.charts import Axis, Value
from auditor.report.charts.canvas import AXIS, GREY, LEADING, Canvas, cut, width_of, wrapped
from auditor.wording import number

T = TypeVar("T", float, np.ndarray)
Ticks = list[tuple[float, str]]
DAY = 86_400
MARGIN = 0.04  # of the data's range, at an open end
X_TICK_SPACING, Y_TICK_SPACING = 32, 19  # points per tick
NARROWEST_CATEGORY = 30


class AxisScale:
    """Maps values to coordinates from `start` to `end`. A vertical scale starts at the bottom, so `end < start`."""

    def __init__(self, axis: Axis, values: Iterable[Value], start: float, end: float) -> None:
        self.axis, self.start, self.end = axis, start, end
        values = [value for value in values if value is not None]
        names = dict.fromkeys(map(str, values)) if axis.kind == "category" else ()
        self._places = {name: place for place, name in enumerate(names)}
        self.low, self.high = (-0.5, max(len(names), 1) - 0.5) if axis.kind == "category" else self._range(values)
        self.ticks = [(self._place(at), text) for at, text in self._ticks() if self._holds(at)]

    def __call__(self, values: Iterable[Value]) -> np.ndarray:
        return self._place(self._numbers(values))

    def at(self, value: Value) -> float:
        return float(self([value])[0])

    def clipped(self, places: np.ndarray) -> np.ndarray:
        return np.clip(places, min(self.start, self.end), max(self.start, self.end))

    def shows(self, places: np.ndarray | float) -> np.ndarray:
        """Return whether each coordinate lies within the axis."""
        return np.abs(places - (self.start + self.end) / 2) <= abs(self.end - self.start) / 2 + 0.01

    def draw_horizontal(self, canvas: Canvas, y: float) -> float:
        """Draw the scale as a horizontal axis, and return the y at which its text ends."""
        canvas.line([(self.start, y), (self.end, y)], AXIS)
        room = min(np.diff([x for x, _ in self.ticks]), default=self.end - self.start) - 3
        depth, taken = 1, 0.0
        for x, text in self.ticks:
            canvas.line([(x, y), (x, y + 2.5)], AXIS)
            lines = wrapped(text, room) if self._places else [text]
            half = max(map(width_of, lines), default=0) / 2
            x = min(max(x, half), canvas.width - half)
            if x - half >= taken:
                canvas.lines_of_text(x, y + 4 + LEADING * len(lines) / 2, lines, GREY, "centre")
                depth, taken = max(depth, len(lines)), x + half + 2
        bottom = y + 5 + LEADING * depth
        title = wrapped(self.axis.label, self.end - self.start + 10)
        canvas.lines_of_text((self.start + self.end) / 2, bottom + 1 + LEADING * len(title) / 2, title, GREY, "centre")
        return bottom + LEADING * len(title) + 2

    def _place(self, numbers: T) -> T:
        return self.start + (numbers - self.low) / (self.high - self.low) * (self.end - self.start)

    def _holds(self, at: float) -> bool:
        return bool(self.shows(self._place(at)))

    def _numbers(self, values: Iterable[Value]) -> np.ndarray:
        """Convert values to the axis's linear units: category positions, days or logarithms."""
        if self.axis.kind == "category":
            return np.array([self._places.get(str(value)) for value in values], float)
        numbers = np.array([_days(value) if isinstance(value, str | date) else value for value in values], float)
        numbers[np.isinf(numbers)] = np.nan
        return np.log10(np.where(numbers > 0, numbers, np.nan)) if self.axis.kind == "log" else numbers

    def _range(self, values: Iterable[Value]) -> tuple[float, float]:
        """Return the axis's limits. An open end follows the data, with a margin."""
        limits = self._numbers(self.axis.limits)
        known = np.append(self._numbers(values), limits)
        known = known[~np.isnan(known)]
        least, most = (known.min(), known.max()) if known.size else (0.0, 1.0)
        fallback_margin = 15 if self.axis.kind == "date" else 0.1 * abs(most) or 1
        margin = MARGIN * (most - least) if most - least > 1e-9 * abs(most) else fallback_margin
        low, high = np.where(np.isnan(limits), (least - margin, most + margin), limits)
        return float(low), float(high if high > low else low + fallback_margin)

    def _ticks(self) -> Ticks:
        is_vertical, length = self.end < self.start, abs(self.end - self.start)
        most = min(max(int(length / (Y_TICK_SPACING if is_vertical else X_TICK_SPACING)), 4), 10)
        if self.axis.kind == "category":
            stride = ceil(len(self._places) * (LEADING if is_vertical else NARROWEST_CATEGORY) / length) or 1
            return [(at, cut(name, 70) if is_vertical else name) for name, at in list(self._places.items())[::stride]]
        if self.axis.kind == "date":
            return _date_ticks(self.low, self.high, most)
        if self.axis.kind == "log":
            return _log_ticks(self.low, self.high, most)
        return _number_ticks(self.low, self.high, most, percent=self.axis.kind == "percent")


def _days(value: str | date) -> float:
    moment = datetime.fromisoformat(str(value))
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / DAY


def _number_ticks(low: float, high: float, most: int, percent: bool = False) -> Ticks:
    ticks = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high))
    step = ticks[1] - ticks[0]
    units = [(1e12, "tn"), (1e9, "bn"), (1e6, "m"), (1e3, "k")]
    is_large = max(abs(low), abs(high)) >= 50_000
    unit, suffix = (0.01, "%") if percent else next((u for u in units if is_large and step >= u[0] / 5), (1, ""))
    decimals = max(0, -floor(log10(step / unit) + 1e-6))
    return [(float(tick), number(tick / unit, decimals) + suffix * bool(percent or tick)) for tick in ticks]


def _log_ticks(low: float, high: float, most: int) -> Ticks:
    if high - low < 0.8:
        return [(log10(at), text) for at, text in _number_ticks(10**low, 10**high, most) if at > 0]
    leads = (1, 2, 5) if 3 * (high - low) <= most + 1 else (1,)
    powers = range(floor(low), ceil(high) + 1, ceil((high - low) / most))
    return [(power + log10(lead), number(lead * 10.0**power, max(0, -power))) for power in powers for lead in leads]


def _date_ticks(low: float, high: float, most: int) -> Ticks:
    from matplotlib.dates import AutoDateLocator, num2date

    ends = [datetime.fromtimestamp(days * DAY, UTC) for days in (low, high)]
    ticks = AutoDateLocator(tz=UTC, minticks=2, maxticks=max(most, 6)).tick_values(*ends)
    step = min(np.diff(ticks), default=high - low)
    form = "%Y" if step > 360 else "%b %Y" if step > 27 else "%d %b %y" if step >= 1 else "%d %b %H:%M"
    moments = num2date(ticks, UTC)
    return [(moment.timestamp() / DAY, moment.strftime(form).removeprefix("0")) for moment in moments]
