"""The performance of a model that predicts a number."""

from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.report.charts import XY, Axis, Diagonal, Figure, Histogram, Panel, Rule
from auditor.report.layers import curve_line, share_axis
from auditor.sections.performance.chapter.evidence import Evidence
from auditor.wording import decimals_of, number


def evidence(record: Record) -> Evidence:
    return Evidence(lean(record), {"errors": _figure(record)})


def lean(record: Record) -> str:
    """Whether the predictions are too high or too low on average."""
    bias = record.measure("mean_error")
    if bias is None or bias.value is None or bias.low is None or bias.high is None:
        return ""
    if not side_of(bias):
        return "On average its predictions are not clearly too high or too low."
    size = number(abs(bias.value), decimals_of(bias))
    return f"On average its predictions are too {'low' if bias.value > 0 else 'high'}, by {size}."


def _figure(record: Record) -> Figure | None:
    panels, captions = [], []
    for curve in record.curves_named("predicted_actual")[:1]:
        layers = (curve_line(curve, "median outcome"), Diagonal("perfect"))
        panels.append(Panel(curve.title, layers, Axis(curve.x_label), Axis(curve.y_label)))
        captions.append("The median outcome at each level of prediction; eight in ten outcomes lie in the shaded band.")
    for curve in record.curves_named("residuals")[:1]:
        bins = (Histogram(curve.x, curve.y), Rule(x=0, label="no error"))
        panels.append(Panel(curve.title, bins, Axis(curve.x_label), share_axis(curve.y_label, top=None)))
        captions.append("An error above zero is a prediction that was too low.")
    alt = f"Outcomes against predictions, and a histogram of the errors. {lean(record)}"
    return Figure(XY(panels, height=175), " ".join(captions), alt) if panels else None
