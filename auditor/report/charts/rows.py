"""Draws the charts that have a labelled row for each thing: forest plots, bars and spans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from auditor.report.charts import Bar, Bars, Forest, ForestRow, Heading, Rule, Span, Spans
from auditor.report.charts.canvas import Canvas
from auditor.report.charts.lettering import cut, width_of, wrapped
from auditor.report.charts.scale import Scale
from auditor.report.charts.style import GREY, GRID, INK, LEADING, REFERENCE, WHITE, WIDTH, Pen, pen_of
from auditor.wording import Bounded

R = TypeVar("R", ForestRow, Bar, Span)
WIDEST_LABEL, WIDEST_NOTE, WIDEST_TEXT = 140, 80, 130
PITCH = 12.5
TALLEST = 520  # a longer chart continues on another canvas, which can go on the next page
GUTTER = 14
BAR = 4  # half its thickness
LINE_OF_BAR = Pen(INK, width=0.8)


@dataclass
class Sheet(Generic[R]):
    """A canvas with its labels written, and the middle of each row."""

    canvas: Canvas
    rows: list[tuple[R, float]]
    top: float
    bottom: float


def _margin(rows: Sequence[R | Heading]) -> tuple[float, float]:
    """Where the labels end, and where the notes beside them end."""
    labels = min(max((width_of(row.label, isinstance(row, Heading)) for row in rows), default=0), WIDEST_LABEL) + 1
    notes = max((width_of(row.note) for row in rows if not isinstance(row, Heading)), default=0)
    return labels, labels + (min(notes, WIDEST_NOTE) + 7 if notes else 0)


def _sheets(rows: Sequence[R | Heading], top: float, pitch: float = PITCH) -> Iterator[Sheet[R]]:
    labels, notes = _margin(rows)
    sheet: Sheet[R] = Sheet(Canvas(WIDTH, 0), [], top, top)
    for row in rows:
        if sheet.bottom > TALLEST - (3 * pitch if isinstance(row, Heading) else 0):
            yield sheet
            sheet = Sheet(Canvas(WIDTH, 0), [], top, top)
        if isinstance(row, Heading):
            lines = wrapped(row.label, notes, bold=True)
            sheet.bottom += LEADING * len(lines) + 5
            sheet.canvas.lines_of_text(0, sheet.bottom - 1 - LEADING * len(lines) / 2, lines, bold=True)
            continue
        lines = wrapped(row.label, labels)
        height = max(pitch, LEADING * len(lines) + 3)
        middle, sheet.bottom = sheet.bottom + height / 2, sheet.bottom + height
        sheet.canvas.lines_of_text(labels, middle, lines, align="right")
        sheet.canvas.text(notes, middle, cut(row.note, WIDEST_NOTE), GREY, "right")
        sheet.rows.append((row, middle))
    yield sheet


def _finish(sheet: Sheet[R], scale: Scale, rules: Sequence[Rule]) -> None:
    """Draw the axis and the rules, whose labels stand above the rows."""
    canvas, taken = sheet.canvas, 0.0
    canvas.height = max(canvas.height, scale.draw_across(canvas, sheet.bottom + 2))
    for x, label in sorted((scale.at(rule.x), rule.label) for rule in rules if scale.shows(scale.at(rule.x))):
        canvas.line([(x, sheet.top), (x, sheet.bottom + 2)], REFERENCE)
        label = cut(label, WIDEST_TEXT)
        left = max(min(x - width_of(label) / 2, WIDTH - width_of(label)), taken)
        canvas.text(left, sheet.top - 6, cut(label, WIDTH - left), GREY)
        taken = left + width_of(label) + 6


def _series(entry: Bounded | Sequence[Bounded | None] | None) -> list[tuple[int, Bounded]]:
    estimates = entry if isinstance(entry, Sequence) else [entry]
    return [(place, one) for place, one in enumerate(estimates) if one is not None and one.value is not None]


def draw_forest(chart: Forest) -> list[Canvas]:
    left = _margin(chart.rows)[1] + GUTTER
    width = (WIDTH - left + GUTTER - 6) / max(len(chart.panels), 1)
    titles = [wrapped(panel.title, width - GUTTER + 6, most=3, bold=True) for panel in chart.panels]
    top = 4 + LEADING * max(map(len, titles), default=0)
    sheets = list(_sheets(chart.rows, top, max(PITCH, 5.5 * len(chart.series) + 5)))
    for column, panel in enumerate(chart.panels):
        shown = [one for sheet in sheets for row, _ in sheet.rows for _, one in _series(row.values[column])]
        values = [panel.reference, *(end for one in shown for end in (one.value, one.low, one.high))]
        scale = Scale(panel.axis, values, left + column * width, left + (column + 1) * width - GUTTER)
        for sheet in sheets:
            title = titles[column]
            sheet.canvas.lines_of_text(scale.start, top - 3 - LEADING * len(title) / 2, title, bold=True)
            for row, y in sheet.rows:
                _draw_estimates(sheet.canvas, scale, row, column, y, len(chart.series))
            _finish_forest(sheet, scale, panel.reference, column)
    for sheet in sheets:
        sheet.canvas.key(left, [(name, pen_of(place), "marker") for place, name in enumerate(chart.series)])
    return [sheet.canvas for sheet in sheets]


def _finish_forest(sheet: Sheet[ForestRow], scale: Scale, reference: float | None, column: int) -> None:
    """The reference line is broken where a row has words instead of a value."""
    _finish(sheet, scale, [])
    if scale.shows(x := scale.at(reference)):
        breaks = [y for row, y in sheet.rows if row.absent and not _series(row.values[column])]
        ys = [sheet.top, *(end for y in breaks for end in (y - 5, np.nan, y + 5)), sheet.bottom + 2]
        sheet.canvas.line([(x, y) for y in ys], REFERENCE)


def _draw_estimates(canvas: Canvas, scale: Scale, row: ForestRow, column: int, y: float, count: int) -> None:
    estimates = _series(row.values[column])
    if not estimates:
        canvas.text(scale.start, y, cut(row.absent, scale.end - scale.start + GUTTER / 2), GREY)
        return
    canvas.line([(scale.start, y), (scale.end, y)], GRID)
    for place, one in estimates:
        pen = pen_of("alert" if column in row.flagged and place == 0 else place)
        level = y + 5.5 * (place - (max(count, 1) - 1) / 2)
        value, low, high = scale([one.value, one.low, one.high])
        canvas.line([(end, level) for end in scale.clipped(np.array([low, high]))], pen._replace(dash=(), width=1.2))
        if scale.shows(value):
            canvas.marker(value, level, pen)
        elif not np.isnan(value):  # beyond the axis: point to where it lies
            edge, side = (scale.end, 1) if value > scale.end else (scale.start, -1)
            canvas.area([(edge, level - 2.5), (edge + 5 * side, level), (edge, level + 2.5)], pen.colour)


def _pieces(bar: Bar) -> list[tuple[int, float, float]]:
    """Each series' place, start and end. Gains stack to the right, and losses to the left."""
    reached, pieces = {True: bar.start, False: bar.start}, []
    for place, value in enumerate(bar.value if isinstance(bar.value, Sequence) else [bar.value]):
        if value is not None:
            pieces.append((place, reached[value >= 0], reached[value >= 0] + value))
            reached[value >= 0] += value
    return pieces


def _layout(chart: Bars | Spans, rows: Sequence[R | Heading], values: list) -> tuple[Scale, list[Sheet[R]]]:
    texts = max((width_of(row.text) for row in chart.rows if not isinstance(row, Heading)), default=0)
    values = [*values, *(rule.x for rule in chart.rules)]
    scale = Scale(chart.axis, values, _margin(rows)[1] + 8, WIDTH - 8 - min(texts, WIDEST_TEXT))
    sheets = list(_sheets(rows, 13 if any(rule.label for rule in chart.rules) else 2))
    for sheet in sheets:
        _finish(sheet, scale, chart.rules)
    return scale, sheets


def _write_beside(canvas: Canvas, scale: Scale, rules: Sequence[Rule], x: float, y: float, text: str) -> None:
    """Write after a bar's end, or after a rule that would cross the text."""
    text = cut(text, WIDEST_TEXT)
    for place in np.sort(scale(rule.x for rule in rules)):
        if x < place < x + width_of(text) + 6 and scale.shows(place):
            x = place
    canvas.text(x + 4, y, text, GREY)


def draw_bars(chart: Bars) -> list[Canvas]:
    bars = [row for row in chart.rows if isinstance(row, Bar)]
    values = [end for bar in bars for end in (bar.low, bar.high, *(x for _, *ends in _pieces(bar) for x in ends))]
    scale, sheets = _layout(chart, chart.rows, values)
    for sheet in sheets:
        for bar, y in sheet.rows:
            reach = [scale.start]
            for place, start, end in _pieces(bar):
                left, right = np.sort(np.nan_to_num(scale.clipped(scale([start, end])), nan=scale.start))
                pen = pen_of(place if bar.tone is None else bar.tone)
                sheet.canvas.box(left, y - BAR, max(right, left + 0.5), y + BAR, pen.colour, 0.85)
                if place and right - left > 7 and len(chart.series) > 1:  # the marker tells series apart in grey
                    sheet.canvas.marker((left + right) / 2, y, pen._replace(colour=WHITE), 1.7)
                reach.append(right)
            if not np.isnan(ends := scale.clipped(scale([bar.low, bar.high]))).any():
                sheet.canvas.line([(end, y) for end in ends], LINE_OF_BAR)
                reach.append(ends[1])
            _write_beside(sheet.canvas, scale, chart.rules, max(reach), y, bar.text)
        key = [(name, pen_of(place), "marker" if place else "box") for place, name in enumerate(chart.series)]
        sheet.canvas.key(scale.start, key)
    return [sheet.canvas for sheet in sheets]


def draw_spans(chart: Spans) -> list[Canvas]:
    ends = [end for row in chart.rows if isinstance(row, Span) for end in (row.start, row.end)]
    scale, sheets = _layout(chart, chart.rows, ends)
    for sheet in sheets:
        for span, y in sheet.rows:
            left, right = scale.clipped(scale([span.start, span.end]))
            if np.isnan(left + right):
                right = scale.start
            else:
                sheet.canvas.box(left, y - BAR, max(right, left + 1.5), y + BAR, pen_of(span.tone).colour, 0.85)
            _write_beside(sheet.canvas, scale, chart.rules, right, y, span.text)
    return [sheet.canvas for sheet in sheets]
