"""Reliability diagrams, and rates by grade."""

from auditor.record.record import Record
from auditor.record.sections.calibration import TOP_LABEL, Diagram, Grades
from auditor.report.charts import XY, Axis, Diagonal, Figure, Histogram, Layer, Line, Panel, Points, Rule
from auditor.report.phrases import level, shortened
from auditor.wording import capital

MOST_CLASSES_DRAWN = 7
MOST_GRADES_DRAWN = 25


def _panel(record: Record, diagram: Diagram, title: str, x: Axis, y: Axis) -> Panel:
    bands = diagram.bands
    curves = [curve for curve in record.curves_named("calibration") if curve.label == diagram.label and not curve.group]
    layers: list[Layer] = [Line(curve.x, curve.y, low=curve.low, high=curve.high, tone="main") for curve in curves]
    value, low, high = ([getattr(band.observed, end) for band in bands] for end in ("value", "low", "high"))
    dots = Points(
        [band.predicted for band in bands], value, "", None if curves else low, None if curves else high, "main"
    )
    layers += [dots, Diagonal()]
    return Panel(title, layers, x, y, Histogram(diagram.edges, diagram.shares, tone="muted"))


def _gaps(diagram: Diagram, y: Axis) -> Panel:
    def less_predicted(end: str) -> list[float | None]:
        pairs = ((getattr(band.observed, end), band.predicted) for band in diagram.bands)
        return [
            None if observed is None or predicted is None else observed - predicted for observed, predicted in pairs
        ]

    names = [str(place) for place in range(1, len(diagram.bands) + 1)]
    points = Points(names, less_predicted("value"), low=less_predicted("low"), high=less_predicted("high"), tone="main")
    return Panel("The gap in each band", [points, Rule(y=0)], Axis("Band, from the lowest predictions", "category"), y)


def _caption(record: Record) -> str:
    return (
        f"On the dotted line, predictions are right on average; above it, they are too low. Dots are bands of "
        f"{record.terms.cases} with like predictions, and the line is smoothed, with {level(record)} intervals. The "
        "grey strip shows how many get each prediction."
    )


def one_diagram(record: Record, diagram: Diagram, *, is_share: bool) -> Figure:
    def axis(label: str) -> Axis:
        return Axis(label, "percent", (0, None)) if is_share else Axis(label)

    panels = [
        _panel(record, diagram, "Observed against predicted", axis("Predicted"), axis("Observed")),
        _gaps(diagram, Axis("Observed minus predicted", "percent" if is_share else "number")),
    ]
    return Figure(XY(panels, height=140), _caption(record), "Observed against predicted outcomes, beside the diagonal.")


def by_class(record: Record, diagrams: list[Diagram]) -> Figure:
    x, y = Axis("Predicted", "percent", (0, 1)), Axis("Observed", "percent", (0, 1))
    panels = [
        _panel(record, each, capital(each.label) if each.label == TOP_LABEL else shortened(each.label, 20), x, y)
        for each in diagrams[: 1 + MOST_CLASSES_DRAWN]
    ]
    more = f" The first {MOST_CLASSES_DRAWN} classes are drawn." if len(panels) < len(diagrams) else ""
    chart = XY(panels, columns=3 if len(panels) in (5, 6) else 4, height=110)
    return Figure(chart, _caption(record) + more, "A reliability diagram for the likeliest class, and for each class.")


def by_grade(record: Record, found: Grades) -> Figure | None:
    if not (grades := [grade for grade in found.grades if grade.reason is None][:MOST_GRADES_DRAWN]):
        return None
    names = [grade.label for grade in grades]
    value, low, high = ([getattr(grade.observed, end) for grade in grades] for end in ("value", "low", "high"))
    x = Axis(f"{capital(found.column or 'score')}, from the lowest risk", "category")
    panel = Panel(
        "Observed rate", [Points(names, value, low=low, high=high, joined=True)], x, Axis("", "percent", (0, None))
    )
    caption = f"The share with the outcome in each band, with {level(record)} intervals. It should rise to the right."
    return Figure(XY([panel], height=105), caption, "The observed rate in each band of the score.")
