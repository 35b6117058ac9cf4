"""Draws a grid of shaded cells, such as a confusion matrix."""

import numpy as np

from auditor.report.charts import Heatmap
from auditor.report.charts.canvas import Canvas
from auditor.report.charts.style import BLUE, GREY, INK, LEADING, RED, TEXT_SIZE, WHITE, WIDTH
from auditor.report.charts.text import cut, width_of, wrapped

WIDEST_LABEL, WIDEST_CELL, TALLEST_GRID, TALLEST_LABEL = 120, 90, 450, 85
SMALLEST_TEXT = 5.5
SHADES = 12  # cells of one shade share a path


def draw_heatmap(chart: Heatmap) -> Canvas:
    labels = min(max(map(width_of, chart.rows), default=0), WIDEST_LABEL) + 1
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
