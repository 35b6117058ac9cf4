"""Renders a figure as SVG, inline or as a standalone file."""

from markupsafe import Markup, escape

from auditor.report.charts import XY, Figure, Forest, Spans
from auditor.report.charts.canvas import WHITE, WIDTH, Canvas
from auditor.report.charts.rows import draw_forest, draw_heatmap, draw_spans
from auditor.report.charts.xy import draw_xy
from auditor.report.fonts import font_rules
from auditor.report.prose import printable

BORDER = 6  # points around a standalone figure
SCALE = 1.6  # pixels per point in a standalone figure, which gives 12 px text


def draw(figure: Figure) -> Markup:
    """Return a figure as inline SVG panels."""
    return Markup().join(canvas.html(alt) for canvas, alt in _panels(figure))


def draw_standalone(figure: Figure) -> str:
    """Return a standalone SVG document, with the panels in rows as they are on a page."""
    placed, left, top, right, bottom = [], 0.0, 0.0, 0.0, 0.0
    for canvas, _ in _panels(figure):
        if left + canvas.width > WIDTH + 1:
            left, top = 0, bottom
        placed.append(f'<g transform="translate({left + BORDER:.1f} {top + BORDER:.1f})">{canvas.elements()}</g>')
        left += canvas.width
        right, bottom = max(right, left), max(bottom, top + canvas.height)
    width, height = right + 2 * BORDER, bottom + 2 * BORDER
    body = "".join(placed)
    drawing = (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 {width:.1f} {height:.1f}" '
        f'width="{SCALE * width:.0f}" height="{SCALE * height:.0f}"><title>{escape(figure.alt)}</title>'
        f"<desc>{escape(figure.caption)}</desc><style>{font_rules(body, italics=False)}</style>"
        f'<rect width="100%" height="100%" fill="{WHITE}"/>{body}</svg>'
    )
    return printable(drawing)


def _panels(figure: Figure) -> list[tuple[Canvas, str]]:
    """Return each panel with its alternative text. The first carries that of the whole figure."""
    match chart := figure.chart:
        case XY():
            panels = enumerate(draw_xy(chart))
            return [(canvas, title if place and title else figure.alt) for place, (canvas, title) in panels]
        case Forest():
            canvases = draw_forest(chart)
        case Spans():
            canvases = draw_spans(chart)
        case _:
            canvases = [draw_heatmap(chart)]
    return [(canvas, figure.alt) for canvas in canvases]
