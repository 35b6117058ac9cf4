"""Draws the charts that consist of labelled rows: forest plots, timelines and heatmaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Generic, TypeVar

import numpy as np

from auditor.report.charts import Forest, ForestRow, Heading, Heatmap, Span, Spans
from auditor.report.charts.canvas import (
    BLUE,
    GREY,
    GRID,
    INK,
    LEADING,
    RED,
    REFERENCE,
    TEXT_SIZE,
    WHITE,
    WIDTH,
    Canvas,
    cut,
    pen_of,
    width_of,
    wrapped,
)
from auditor.report.charts.scale import AxisScale
from auditor.wording import Bounded

R = TypeVar("R", ForestRow, Span)
WIDEST_LABEL, WIDEST_NOTE, WIDEST_TEXT = 140, 80, 130
ROW_HEIGHT = 12.5
# A long chart continues on another canvas, which can go on the next page: at a heading if it can, and else at any row.
BREAK_AT_HEADING, BREAK_AT_ROW = 330, 520
FEW_ROWS = 5  # too few for a canvas of their own
GUTTER = 14
BAR = 4  # half the thickness of a timeline's bar
WIDEST_GRID_LABEL, WIDEST_CELL, TALLEST_GRID, TALLEST_LABEL = 120, 90, 450, 85
SMALLEST_TEXT = 5.5
SHADES = 12  # cells of one shade share a path


@dataclass
class RowCanvas(Generic[R]):
    """A canvas with its row labels drawn, and the vertical centre of each row."""

    canvas: Canvas
    rows: list[tuple[R, float]]
    top: float
    bottom: float


def _label_edges(rows: Sequence[R | Heading]) -> tuple[float, float]:
    """Return the right edges of the label column and of the note column."""
    labels = min(max((width_of(row.label, isinstance(row, Heading)) for row in rows), default=0), WIDEST_LABEL) + 1
    notes = max((width_of(row.note) for row in rows if not isinstance(row, Heading)), default=0)
    return labels, labels + (min(notes, WIDEST_NOTE) + 7 if notes else 0)


def _is_full(sheet: RowCanvas[R], rest: Sequence[R | Heading]) -> bool:
    """Return whether the remaining rows should start a new canvas."""
    if not isinstance(rest[0], Heading):
        return sheet.bottom > BREAK_AT_ROW
    beneath = list(takewhile(lambda row: not isinstance(row, Heading), rest[1:]))
    return min(len(sheet.rows), len(rest)) > FEW_ROWS and sheet.bottom + ROW_HEIGHT * len(beneath) > BREAK_AT_HEADING


def _paginate(rows: Sequence[R | Heading], top: float) -> Iterator[RowCanvas[R]]:
    """Draw the row labels on as many canvases as they need."""
    labels, notes = _label_edges(rows)
    sheet: RowCanvas[R] = RowCanvas(Canvas(WIDTH, 0), [], top, top)
    for place, row in enumerate(rows):
        if _is_full(sheet, rows[place:]):
            yield sheet
            sheet = RowCanvas(Canvas(WIDTH, 0), [], top, top)
        if isinstance(row, Heading):
            lines = wrapped(row.label, notes, bold=True)
            sheet.bottom += LEADING * len(lines) + 5
            sheet.canvas.lines_of_text(0, sheet.bottom - 1 - LEADING * len(lines) / 2, lines, bold=True)
            continue
        lines = wrapped(row.label, labels)
        height = max(ROW_HEIGHT, LEADING * len(lines) + 3)
        middle, sheet.bottom = sheet.bottom + height / 2, sheet.bottom + height
        sheet.canvas.lines_of_text(labels, middle, lines, align="right")
        sheet.canvas.text(notes, middle, cut(row.note, WIDEST_NOTE), GREY, "right")
        sheet.rows.append((row, middle))
    yield sheet


def _draw_axis(sheet: RowCanvas[R], scale: AxisScale) -> None:
    sheet.canvas.height = max(sheet.canvas.height, scale.draw_horizontal(sheet.canvas, sheet.bottom + 2))


def _estimate(row: ForestRow, column: int) -> Bounded | None:
    found = row.values[column]
    return None if found is None or found.value is None else found


def draw_forest(chart: Forest) -> list[Canvas]:
    left = _label_edges(chart.rows)[1] + GUTTER
    width = (WIDTH - left + GUTTER - 6) / max(len(chart.panels), 1)
    titles = [wrapped(panel.title, width - GUTTER + 6, most=3, bold=True) for panel in chart.panels]
    top = 4 + LEADING * max(map(len, titles), default=0)
    sheets = list(_paginate(chart.rows, top))
    for column, (panel, title) in enumerate(zip(chart.panels, titles, strict=True)):
        shown = [found for sheet in sheets for row, _ in sheet.rows if (found := _estimate(row, column))]
        values = [panel.reference, *(end for found in shown for end in (found.value, found.low, found.high))]
        scale = AxisScale(panel.axis, values, left + column * width, left + (column + 1) * width - GUTTER)
        for sheet in sheets:
            sheet.canvas.lines_of_text(scale.start, top - 3 - LEADING * len(title) / 2, title, bold=True)
            for row, y in sheet.rows:
                _draw_estimate(sheet.canvas, scale, row, column, y)
            _draw_axis(sheet, scale)
            _draw_reference(sheet, scale, panel.reference, column)
    return [sheet.canvas for sheet in sheets]


def _draw_reference(sheet: RowCanvas[ForestRow], scale: AxisScale, reference: float | None, column: int) -> None:
    """Draw the reference line, with a break at each row that has text in place of a value."""
    if scale.shows(x := scale.at(reference)):
        breaks = [y for row, y in sheet.rows if row.absent and not _estimate(row, column)]
        ys = [sheet.top, *(end for y in breaks for end in (y - 5, np.nan, y + 5)), sheet.bottom + 2]
        sheet.canvas.line([(x, y) for y in ys], REFERENCE)


def _draw_estimate(canvas: Canvas, scale: AxisScale, row: ForestRow, column: int, y: float) -> None:
    if (found := _estimate(row, column)) is None:
        canvas.text(scale.start, y, cut(row.absent, scale.end - scale.start + GUTTER / 2), GREY)
        return
    canvas.line([(scale.start, y), (scale.end, y)], GRID)
    pen = pen_of("alert" if column in row.flagged else "main")
    value, low, high = scale([found.value, found.low, found.high])
    canvas.line([(end, y) for end in scale.clipped(np.array([low, high]))], pen._replace(dash=(), width=1.2))
    if scale.shows(value):
        canvas.marker(value, y, pen)
    elif not np.isnan(value):  # beyond the axis: point to where it lies
        edge, side = (scale.end, 1) if value > scale.end else (scale.start, -1)
        canvas.area([(edge, y - 2.5), (edge + 5 * side, y), (edge, y + 2.5)], pen.colour)


def draw_spans(chart: Spans) -> list[Canvas]:
    spans = [row for row in chart.rows if isinstance(row, Span)]
    texts = min(max((width_of(span.text) for span in spans), default=0), WIDEST_TEXT)
    ends = [end for span in spans for end in (span.start, span.end)]
    scale = AxisScale(chart.axis, ends, _label_edges(chart.rows)[1] + 8, WIDTH - 8 - texts)
    sheets = list(_paginate(chart.rows, top=2))
    for sheet in sheets:
        _draw_axis(sheet, scale)
        for span, y in sheet.rows:
            left, right = scale.clipped(scale([span.start, span.end]))
            if np.isnan(left + right):
                right = scale.start
            else:
                sheet.canvas.box(left, y - BAR, max(right, left + 1.5), y + BAR, pen_of(span.tone).colour, 0.85)
            sheet.canvas.text(right + 4, y, cut(span.text, WIDEST_TEXT), GREY)
    return [sheet.canvas for sheet in sheets]


def draw_heatmap(chart: Heatmap) -> Canvas:
    labels = min(max(map(width_of, chart.rows), default=0), WIDEST_GRID_LABEL) + 1
    left = labels + 5 + (LEADING + 4 if chart.row_title else 0)
    width = min((WIDTH - left) / max(len(chart.columns), 1), WIDEST_CELL)
    height = min(TALLEST_GRID / max(len(chart.rows), 1), 20 if len(chart.rows) <= 8 else 18.5)
    canvas = Canvas(WIDTH, 0)
    top = _write_columns(canvas, chart, left, width)
    canvas.height = top + height * len(chart.rows) + 4
    title = cut(chart.row_title, canvas.height)
    canvas.text(
        5, min((top + canvas.height) / 2, canvas.height - width_of(title) / 2), title, GREY, "centre", upright=True
    )
    for row, label in enumerate(chart.rows):
        lines = wrapped(label, labels, most=2 if height >= 2 * LEADING else 1)
        canvas.lines_of_text(left - 5, top + height * (row + 0.5), lines, align="right")
    values = np.nan_to_num(np.array(chart.values, float).reshape(len(chart.rows), len(chart.columns)))
    strengths = np.ceil(SHADES * (np.abs(values) / (np.abs(values).max(initial=0) or 1))) / SHADES
    widest = max((width_of(text) for texts in chart.texts for text in texts), default=0)
    size = round(min(TEXT_SIZE * min(1, (width - 3) / (widest or 1)), height - 2), 1)
    for (row, column), strength in np.ndenumerate(strengths):
        x, y = left + width * column, top + height * row
        is_dark = strength > 0.7
        opacity = strength if is_dark else 0.03 + 0.75 * strength  # no middle shade, on which neither ink reads
        colour = RED if values[row, column] < 0 else BLUE
        canvas.box(x, y, x + width - 0.8, y + height - 0.8, colour, max(opacity, 0.85) if is_dark else opacity)
        if chart.texts and size >= SMALLEST_TEXT:
            ink = WHITE if is_dark else INK
            canvas.text(x + width / 2, y + height / 2, chart.texts[row][column], ink, "centre", size=size)
    return canvas


def _write_columns(canvas: Canvas, chart: Heatmap, left: float, width: float) -> float:
    """Draw the column labels, rotated if they do not fit horizontally. Return the top of the grid."""
    top = LEADING + 3 if chart.column_title else 0.0
    span = width * len(chart.columns)
    canvas.text(left + span / 2, 5, cut(chart.column_title, span), GREY, "centre")
    level = [wrapped(label, width - 3) for label in chart.columns]
    if width > 60 or all(" ".join(lines) == label for lines, label in zip(level, chart.columns, strict=True)):
        top += LEADING * max(map(len, level), default=0) + 3
        for column, lines in enumerate(level):
            canvas.lines_of_text(
                left + width * (column + 0.5), top - 3 - LEADING * len(lines) / 2, lines, INK, "centre"
            )
        return top
    top += min(max(map(width_of, chart.columns)), TALLEST_LABEL) + 5
    for column, label in enumerate(chart.columns):
        canvas.text(left + width * (column + 0.5), top - 3, cut(label, TALLEST_LABEL), upright=True)
    return top
