"""The figures of the re-validation: the steps to the honest result, and the curves."""

from collections.abc import Sequence

from auditor import wording
from auditor.record.record import Record
from auditor.report.charts import (
    XY,
    Axis,
    Figure,
    Forest,
    ForestPanel,
    ForestRow,
    Layer,
    Line,
    Panel,
    Rule,
    Values,
)
from auditor.report.layers import interval_points
from auditor.sections.refit.results import CurvePoint, Refit, Step

CHANGES = {
    "reported": "As audited",
    "refitted": "Fitted again, on the same split",
    "folds": "In folds, with every leak left in",
    "copies": "Without copied rows",
    "entities": "With {entities} kept apart",
    "time": "Tested on later periods",
    "late": "Without {columns}, known too late",
    "leaking": "Without leaking {columns}",
    "identifiers": "Without the identifier {columns}",
}


def _change(step: Step, record: Record) -> str:
    columns = wording.in_quotes(step.columns, 2)
    return CHANGES[step.change].format(entities=record.terms.entities, columns=columns)


def steps(found: Refit, record: Record) -> Figure | None:
    if not found.steps[2:]:
        return None
    rows = []
    for step in found.steps:
        scores = [step.scores.get(metric) for metric in found.metrics]
        note = "  ·  ".join(wording.point(each) for each in scores if each and each.value is not None)
        honest = range(len(scores)) if step is found.steps[-1] else ()
        rows.append(ForestRow(_change(step, record), scores, note, flagged=honest))
    panels = [ForestPanel(wording.capital(record.label(m)), found.steps[0].scores[m].value) for m in found.metrics]
    caption = (
        "From the audited result (dotted) to the honest one (diamond). Each row keeps the changes above it, so what "
        "a leak is worth depends on this order. A feature is removed by making it constant."
    )
    alt = "; ".join(f"{row.label}: {row.note}" for row in rows)
    return Figure(Forest(rows, panels), caption, f"The result with one leak removed at a time. {alt}.")


def curves(found: Refit, record: Record) -> Figure | None:
    y, panels = Axis(wording.capital(record.label(found.metrics[0]))), []
    if learning := found.learning:
        panels.append(Panel("With more rows", _layers(learning.rows, learning.points), Axis("Training rows"), y))
    if curve := found.complexity:
        layers = _layers([each.at for each in curve.points], curve.points)
        layers += [Rule(x=curve.in_use, label="in use")] if curve.in_use else []
        panels.append(Panel("With another setting", layers, Axis(curve.setting, "category"), y))
    if not panels:
        return None
    caption = (
        "Copies of the model on the rows that they learnt from, and on held-out rows. A wide gap means that they learn "
        "noise (variance). Two poor results that meet mean that they cannot learn more from these features (bias)."
    )
    return Figure(XY(panels, columns=2, height=105), caption, "Training and held-out results of refitted copies.")


def _layers(x: Values, points: Sequence[CurvePoint]) -> list[Layer]:
    return [
        Line(x, [each.train for each in points], "training", tone="muted"),
        interval_points(x, [each.held_out for each in points], "held out", joined=True),
    ]
