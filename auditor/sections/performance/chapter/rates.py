"""The performance chapter's details for rates: observed over expected, the Lorenz curve and the double lift."""

import numpy as np

from auditor.record.record import Record
from auditor.record.rows import MODEL, Curve
from auditor.report.chapter import Chapter
from auditor.report.charts import XY, Axis, Diagonal, Figure, Layer, Panel, Points, curve_line, share_axis
from auditor.report.phrases import level, shortened, subject_label
from auditor.wording import estimate, paragraph

MAX_LABEL = 24  # letters, in a legend


def rate_details(record: Record) -> Chapter:
    lead = paragraph(*record.study.notes, _totals_sentence(record))
    return Chapter("", lead, {"errors": _lift_figure(record)}, {"template": "regression.html"})


def _totals_sentence(record: Record) -> str:
    sentences = {
        "observed_expected": "Observed over expected is {}, where 1 is right.",
        "gini": "The Gini index is {}, where 0 sorts no better than chance.",
    }
    rows = filter(None, map(record.measure, sentences))
    return paragraph(*(sentences[row.metric].format(estimate(row)) for row in rows if row.value is not None))


def _name(record: Record, subject: str) -> str:
    return shortened(subject_label(record, subject).removeprefix("the "), MAX_LABEL)


def _lift_figure(record: Record) -> Figure | None:
    panels, captions = [], []
    if curves := record.curves_named("lorenz"):
        lines = [
            curve_line(curve, _name(record, curve.label), place, band=curve.label == MODEL)
            for place, curve in enumerate(curves)
        ]
        unit = "exposure" if record.card.columns.exposure else record.terms.cases
        axes = share_axis(f"Share of {unit}, lowest prediction first"), share_axis(curves[0].y_label)
        panels.append(Panel(curves[0].title, [*lines, Diagonal("no sorting")], *axes))
        captions.append("The further the Lorenz curve sags, the better the predictions sort low outcomes from high.")
    lifts = (record.curves_named(name) for name in ("double_lift", "double_lift_model", "double_lift_rival"))
    for place, (observed, ours, theirs) in enumerate(zip(*lifts, strict=True), 1):
        rival = _name(record, observed.label)
        layers: list[Layer] = [
            curve_line(ours, _name(record, MODEL), 0),
            curve_line(theirs, rival, place),
            Points(observed.x, observed.y, "observed", observed.low, observed.high, "muted"),
        ]
        panels.append(Panel(observed.title, layers, Axis(f"Model’s prediction ÷ {rival}"), Axis(observed.y_label)))
        captions.append(_double_lift_sentence(record, observed, ours, theirs))
    if not panels:
        return None
    caption = paragraph(*captions, f"Shading and bars: {level(record)} intervals.")
    alt = f"The share of outcomes against the share of exposure. {_totals_sentence(record)}"
    return Figure(XY(panels, columns=2, height=175), caption, alt)


def _double_lift_sentence(record: Record, observed: Curve, ours: Curve, theirs: Curve) -> str:
    seen, own, other = (np.array(curve.y, float) for curve in (observed, ours, theirs))
    nearer = np.count_nonzero(abs(seen - own) < abs(seen - other))
    return (
        f"In bands of how far the model and {subject_label(record, observed.label)} disagree, the observed rate is "
        f"nearer to the model’s in {nearer} of {len(seen)}."
    )
