"""Reliability diagrams, and rates by grade."""

from dataclasses import replace

from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.record.rows import Curve
from auditor.report.charts import XY, Axis, Diagonal, Figure, Histogram, Panel, Rule
from auditor.report.layers import curve_line, interval_points, share_axis
from auditor.report.phrases import level, shortened
from auditor.sections.calibration.results import TOP_LABEL, Band, Diagram, Grades
from auditor.wording import capital

MOST_CLASSES_DRAWN = 7
MOST_GRADES_DRAWN = 25


def _curves(record: Record, diagram: Diagram) -> list[Curve]:
    return [curve for curve in record.curves_named("calibration") if curve.label == diagram.label and not curve.group]


def _panel(record: Record, diagram: Diagram, title: str, x: Axis, y: Axis) -> Panel:
    lines = [curve_line(curve, tone="main") for curve in _curves(record, diagram)]
    dots = interval_points([band.predicted for band in diagram.bands], [band.observed for band in diagram.bands])
    if lines:  # their band shows the uncertainty
        dots = replace(dots, low=None, high=None)
    return Panel(title, [*lines, dots, Diagonal()], x, y, Histogram(diagram.edges, diagram.shares, tone="muted"))


def _gap(band: Band) -> Interval:
    return band.observed.mapped(lambda observed: observed - (band.predicted or 0))


def _gaps(diagram: Diagram, y: Axis) -> Panel:
    names = [str(place) for place in range(1, len(diagram.bands) + 1)]
    points = interval_points(names, [_gap(band) for band in diagram.bands])
    return Panel("The gap in each band", [points, Rule(y=0)], Axis("Band, from the lowest predictions", "category"), y)


def _caption(record: Record, diagram: Diagram) -> str:
    smoothed = ", and the line is smoothed" if _curves(record, diagram) else ""
    return (
        "On the dotted line, predictions are right on average; above it, they are too low. Dots are bands of "
        f"{record.terms.cases} with like predictions{smoothed}, with {level(record)} intervals. The grey strip shows "
        "how many get each prediction."
    )


def one_diagram(record: Record, diagram: Diagram, *, is_share: bool) -> Figure:
    def axis(label: str) -> Axis:
        return share_axis(label, top=None) if is_share else Axis(label)

    panels = [
        _panel(record, diagram, "Observed against predicted", axis("Predicted"), axis("Observed")),
        _gaps(diagram, Axis("Observed minus predicted", "percent" if is_share else "number")),
    ]
    alt = "Observed against predicted outcomes, beside the diagonal."
    return Figure(XY(panels, height=140), _caption(record, diagram), alt)


def by_class(record: Record, diagrams: list[Diagram]) -> Figure:
    x, y = share_axis("Predicted"), share_axis("Observed")
    panels = [
        _panel(record, each, capital(each.label) if each.label == TOP_LABEL else shortened(each.label, 20), x, y)
        for each in diagrams[: 1 + MOST_CLASSES_DRAWN]
    ]
    more = f" The first {MOST_CLASSES_DRAWN} classes are drawn." if len(panels) < len(diagrams) else ""
    chart = XY(panels, columns=3 if len(panels) in (5, 6) else 4, height=110)
    alt = "A reliability diagram for the likeliest class, and for each class."
    return Figure(chart, _caption(record, diagrams[0]) + more, alt)


def by_grade(record: Record, found: Grades) -> Figure | None:
    if not (grades := [grade for grade in found.grades if grade.reason is None][:MOST_GRADES_DRAWN]):
        return None
    rates = interval_points([grade.label for grade in grades], [grade.observed for grade in grades], joined=True)
    x = Axis(f"{capital(found.column or 'score')}, from the lowest risk", "category")
    panel = Panel("Observed rate", [rates], x, share_axis(top=None))
    caption = f"The share with the outcome in each band, with {level(record)} intervals. It should rise to the right."
    return Figure(XY([panel], height=105), caption, "The observed rate in each band of the score.")
