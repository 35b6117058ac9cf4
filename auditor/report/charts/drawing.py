"""Draws any figure as inline SVG."""

from markupsafe import Markup

from auditor.report.charts import XY, Bars, Figure, Forest, Spans
from auditor.report.charts.heatmap import draw_heatmap
from auditor.report.charts.rows import draw_bars, draw_forest, draw_spans
from auditor.report.charts.xy import draw_xy


def draw(figure: Figure) -> Markup:
    match chart := figure.chart:
        case XY():  # the first panel carries the description of them all
            panels = enumerate(draw_xy(chart))
            return Markup().join(
                canvas.html(title if place and title else figure.alt) for place, (canvas, title) in panels
            )
        case Forest():
            canvases = draw_forest(chart)
        case Bars():
            canvases = draw_bars(chart)
        case Spans():
            canvases = draw_spans(chart)
        case _:
            canvases = [draw_heatmap(chart)]
    return Markup().join(canvas.html(figure.alt) for canvas in canvases)
