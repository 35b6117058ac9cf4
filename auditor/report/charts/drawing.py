"""Draws any figure as SVG: inside a page, or as a file of its own."""

from markupsafe import Markup, escape

from auditor.report.charts import XY, Figure, Forest, Spans
from auditor.report.charts.canvas import Canvas
from auditor.report.charts.heatmap import draw_heatmap
from auditor.report.charts.rows import draw_forest, draw_spans
from auditor.report.charts.style import WHITE, WIDTH
from auditor.report.charts.xy import draw_xy
from auditor.report.fonts import font_rules
from auditor.report.prose import printable

BORDER = 6  # points around a figure that stands alone
SCALE = 1.6  # pixels to a point there, which gives text of 12 px


def draw(figure: Figure) -> Markup:
    return Markup().join(canvas.html(alt) for canvas, alt in _panels(figure))


def draw_alone(figure: Figure) -> str:
    """One SVG document, with the panels in rows as they are on a page."""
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
    """Each with its description. The first panel carries that of them all."""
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
