"""The calibration chapter's opening figures: reliability diagrams, and observed rates by band."""

from dataclasses import replace

from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.record.rows import Curve
from auditor.report.charts import (
    XY,
    Axis,
    Diagonal,
    Figure,
    Histogram,
    Panel,
    ReferenceLine,
    curve_line,
    interval_points,
    share_axis,
)
from auditor.report.phrases import level, shortened
from auditor.sections.calibration.results import (
    TOP_LABEL,
    Band,
    Diagram,
    Grades,
)
from auditor.wording import (
    capital,
)

MAX_CLASSES_DRAWN = 7
MAX_GRADES_DRAWN = 25


def _curves(record: Record, diagram: Diagram) -> list[Curve]:
    return [curve for curve in record.curves_named("calibration") if curve.label == diagram.label and not curve.group]


def _diagram_panel(record: Record, diagram: Diagram, title: str, x: Axis, y: Axis) -> Panel:
    lines = [curve_line(curve, tone="main") for curve in _curves(record, diagram)]
    dots = interval_points([band.predicted for band in diagram.bands], [band.observed for band in diagram.bands])
    if lines:  # their band shows the uncertainty
        dots = replace(dots, low=None, high=None)
    return Panel(title, [*lines, dots, Diagonal()], x, y, Histogram(diagram.edges, diagram.shares, tone="muted"))


def _gap(band: Band) -> Interval:
    predicted = band.predicted
    return Interval() if predicted is None else band.observed.mapped(lambda observed: observed - predicted)


def _caption(record: Record, diagram: Diagram) -> str:
    smoothed = ", and the line is smoothed" if _curves(record, diagram) else ""
    return (
        "On the dotted line, predictions are right on average; above it, they are too low. Dots are bands of "
        f"{record.terms.cases} with similar predictions{smoothed}, with {level(record)} intervals. The grey strip "
        "shows how many get each prediction."
    )


def diagram_figure(record: Record, diagram: Diagram, *, is_share: bool) -> Figure:
    x, y = (share_axis(label, top=None) if is_share else Axis(label) for label in ("Predicted", "Observed"))
    gaps = interval_points([str(at + 1) for at in range(len(diagram.bands))], [_gap(band) for band in diagram.bands])
    band_axis = Axis("Band, from the lowest predictions", "category")
    gap_axis = Axis("Observed minus predicted", "percent" if is_share else "number")
    panels = [
        _diagram_panel(record, diagram, "Observed against predicted", x, y),
        Panel("The gap in each band", [gaps, ReferenceLine(y=0)], band_axis, gap_axis),
    ]
    alt = "Observed against predicted outcomes, beside the diagonal."
    return Figure(XY(panels, height=115), _caption(record, diagram), alt)


def class_figure(record: Record, diagrams: list[Diagram]) -> Figure:
    x, y = share_axis("Predicted"), share_axis("Observed")
    drawn = diagrams[: 1 + MAX_CLASSES_DRAWN]
    titles = [capital(each.label) if each.label == TOP_LABEL else shortened(each.label, 20) for each in drawn]
    panels = [_diagram_panel(record, each, title, x, y) for each, title in zip(drawn, titles, strict=True)]
    more = f" The first {MAX_CLASSES_DRAWN} classes are drawn." if len(panels) < len(diagrams) else ""
    chart = XY(panels, columns=3 if len(panels) in (5, 6) else 4, height=110)
    alt = "A reliability diagram for the likeliest class, and for each class."
    return Figure(chart, _caption(record, diagrams[0]) + more, alt)


def grade_figure(record: Record, found: Grades) -> Figure | None:
    if not (grades := [grade for grade in found.grades if grade.reason is None][:MAX_GRADES_DRAWN]):
        return None
    rates = interval_points([grade.label for grade in grades], [grade.observed for grade in grades], joined=True)
    x = Axis(f"{capital(found.column or 'score')}, from the lowest risk", "category")
    panel = Panel("Observed rate", [rates], x, share_axis(top=None))
    caption = f"The share with the outcome in each band, with {level(record)} intervals. It should rise to the right."
    return Figure(XY([panel], height=90), caption, "The observed rate in each band of the score.")
