"""Curves across thresholds, and the measured effect of the action."""

from auditor.record.record import Record
from auditor.record.rows import MODEL, Curve
from auditor.report.charts import XY, Axis, Figure, Layer, Line, Panel, ReferenceLine, Tone, curve_line, share_axis
from auditor.report.phrases import level, shortened
from auditor.sections.decisions.amounts import CASES
from auditor.sections.decisions.results import EVERYBODY

MAX_DECISION_CURVES = 4
SHARE_ACTED_ON = share_axis("Share acted on")
BY_THRESHOLD = {"threshold_recall": "recall", "threshold_precision": "precision", "threshold_share": "flagged"}


def _scaled(curve: Curve, times: float, label: str = "") -> Line:
    def scaled(values: list[float | None] | None) -> list[float | None]:
        return [None if value is None else times * value for value in values or []]

    return Line(curve.x, scaled(curve.y), label, scaled(curve.low), scaled(curve.high), "main")


def _threshold_rule(record: Record) -> ReferenceLine:
    return ReferenceLine(x=record.study.threshold, label="assumed" if record.study.threshold_assumed else "in use")


def _value_axis_label(record: Record) -> str:
    return f"{record.card.decision.currency or 'Value'} for every {CASES:,}"


def _decision_curve(record: Record, curves: list[Curve]) -> Panel:
    """Return the panel of net benefit. That of acting on everybody is unbounded below, so the axis is cut."""
    names = {MODEL: "model", EVERYBODY: "everybody"}
    tones: dict[str, Tone] = {MODEL: "main", EVERYBODY: "muted"}
    layers: list[Layer] = [
        curve_line(each, names.get(each.label, shortened(each.label, 18)), tones.get(each.label, at), band=at == 0)
        for at, each in enumerate(curves[:MAX_DECISION_CURVES])
    ]
    top = max((y for curve in curves for y in curve.high or curve.y if y is not None), default=0)
    limits = (-top / 4, 1.05 * top) if top > 0 else (None, None)
    return Panel(
        "Decision curve",
        [*layers, ReferenceLine(y=0), _threshold_rule(record)],
        Axis("Threshold"),
        Axis("Net benefit", limits=limits),
    )


def _value_curve(record: Record, curve: Curve) -> Panel:
    """Return the panel of value by threshold. A loss far deeper than the best gain is cut off."""
    best = CASES * max((y for y in curve.high or [] if y is not None), default=0)
    worst = CASES * min((y for y in curve.y if y is not None), default=0)
    y = Axis(_value_axis_label(record), limits=(-best / 2, 1.05 * best) if worst < -best / 2 < 0 else (None, None))
    layers: list[Layer] = [_scaled(curve, CASES), ReferenceLine(y=0), _threshold_rule(record)]
    return Panel("Value over acting on nobody", layers, Axis("Threshold"), y)


def value_curves(record: Record) -> Figure | None:
    panels, caption = [], f"Higher is better. Shaded: the model’s {level(record)} interval."
    if curves := record.curves_named("threshold_value"):
        panels.append(_value_curve(record, curves[0]))
    if curves := record.curves_named("decision_curve"):
        panels.append(_decision_curve(record, curves))
        caption += (
            " Net benefit counts the positive cases found, less the false alarms at the rate that each threshold "
            "implies. Acting on nobody is 0, and the highest line is the best policy."
        )
    if not panels:
        return None
    return Figure(XY(panels, height=130), caption, "What acting on the model is worth at each threshold.")


def threshold_curves(record: Record) -> Figure | None:
    if not (gains := record.curves_named("gains")):
        return None
    lines = [
        curve_line(record.curves_named(name)[0], label, at) for at, (name, label) in enumerate(BY_THRESHOLD.items())
    ]
    capacity = [ReferenceLine(x=share, label="capacity")] if (share := record.card.decision.capacity) else []
    chance = Line([0, 1], [0, 1], "chance", tone="muted")
    lift: list[Layer] = [curve_line(record.curves_named("lift")[0], tone="main"), ReferenceLine(y=1), *capacity]
    panels = [
        Panel("At each threshold", [*lines, _threshold_rule(record)], Axis("Threshold"), share_axis()),
        Panel("Gains", [curve_line(gains[0], tone="main"), chance, *capacity], SHARE_ACTED_ON, share_axis("Recall")),
        Panel("Lift", lift, SHARE_ACTED_ON, Axis("Times chance", limits=(0, None))),
    ]
    caption = (
        f"Gains: the share of {record.terms.events} that is reached by acting on the highest risks first. Lift: how "
        "many times more that is than a random choice would reach."
    )
    return Figure(XY(panels, height=120), caption, "Recall, precision and the share flagged by threshold; gains; lift.")


def effects(record: Record) -> Figure | None:
    if not (qini := record.curves_named("qini")):
        return None
    is_share = record.traits.has_positive_class
    times, verb = CASES if is_share else 1, "caused" if record.card.decision.aim == "cause" else "prevented"
    model = _scaled(qini[0], times, "model")
    random = Line([0, 1], [0, model.y[-1]], "at random", tone="muted")
    y = Axis(f"{verb.capitalize()}, for every {CASES:,}" if is_share else "Effect, over all cases")
    panels = [Panel("Qini curve", [model, random], SHARE_ACTED_ON, y)]
    if value := record.curves_named("measured_value"):
        operation = record.sections.decisions.operation
        layers: list[Layer] = [_scaled(value[0], CASES), ReferenceLine(y=0)]
        layers += [ReferenceLine(x=operation.flagged.value, label="flagged")] if operation and operation.flagged else []
        panels.append(Panel("Value, as measured", layers, SHARE_ACTED_ON, Axis(_value_axis_label(record))))
    caption = (
        "Acting on the highest predictions first. Where the Qini curve is flat, the action changes nothing. Shaded: "
        f"{level(record)} intervals."
    )
    return Figure(XY(panels, height=120), caption, "What the randomised action changed, by the share acted on.")
