"""The figures of the subgroups chapter."""

from auditor import wording
from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import Curve, Measure
from auditor.record.sections.subgroups import Breakdown, GroupFacts
from auditor.report.charts import (
    XY,
    Axis,
    Diagonal,
    Figure,
    Forest,
    ForestPanel,
    ForestRow,
    Heading,
    Layer,
    Line,
    Panel,
    Rule,
    Tone,
)
from auditor.report.phrases import level

MOST_ROWS = 20
FEWEST_OF_A_COLUMN = 3
MOST_PANELS = 4
PANELS = {
    "binary": ("roc_auc", "recall", "fpr", "observed_expected", "precision", "selection_rate"),
    "multiclass": ("roc_auc", "balanced_accuracy", "accuracy"),
    "regression": ("mae", "mean_error", "mean_prediction"),
    "forecast": ("mase", "wape", "mean_error"),
    "ranking": ("ndcg", "recall", "exposure"),
}
CALIBRATION = ("observed_expected", "mean_error")
ACROSS_THRESHOLDS = {"demographic_parity": "selection_rate", "predictive_parity": "precision"}


def name_of(group: Group) -> str:
    return ", ".join(group.values())


def in_group(record: Record, metric: str, group: Group) -> Measure | None:
    """A metric that has several cut-offs is given at the first."""
    return next(
        (row for row in record.measures if row.metric == metric and row.group == group and _is_plain(row)), None
    )


def _is_plain(row: Measure) -> bool:
    return (row.dataset, row.subject, row.scenario) == ("test", "model", None)


def panel_metrics(record: Record) -> list[str]:
    measured = {row.metric for row in record.measures if row.group and _is_plain(row)}
    return [name for name in PANELS[record.study.task] if name in measured][:MOST_PANELS]


def flagged(record: Record) -> list[tuple[Group, str]]:
    """Each group and metric with a gap that is material and sure."""
    found = record.sections.subgroups
    gaps = [(gap.group, gap.metric) for gap in found.gaps.gaps] if found.gaps else []
    shifted = found.miscalibration.groups if found.miscalibration else []
    return gaps + [(each.group, name) for each in shifted if each.fault.endswith("stated") for name in CALIBRATION]


def overview(record: Record, breakdowns: list[Breakdown]) -> Figure | None:
    metrics, marked = panel_metrics(record), flagged(record)
    singles = [each for each in breakdowns if len(each.columns) == 1]
    if not metrics:
        return None

    def is_marked(facts: GroupFacts) -> bool:
        return any(group == facts.group for group, _ in marked)

    def row(facts: GroupFacts) -> ForestRow:
        return ForestRow(
            name_of(facts.group),
            [in_group(record, metric, facts.group) for metric in metrics],
            note=f"{facts.rows:,}" + ("" if facts.events is None else f" / {facts.events:,}"),
            flagged=[place for place, metric in enumerate(metrics) if (facts.group, metric) in marked],
            absent="withheld" if facts.withheld else wording.NO_VALUE,
        )

    rows: list[ForestRow | Heading] = []
    room, left_out = MOST_ROWS, 0
    shown = sorted(singles, key=lambda each: not any(map(is_marked, each.groups)))[: MOST_ROWS // FEWEST_OF_A_COLUMN]
    quota = {}
    for place, each in enumerate(sorted(shown, key=lambda each: len(each.groups))):
        quota[each.columns[0]] = min(len(each.groups), room // (len(shown) - place))
        room -= quota[each.columns[0]]
    for each in singles:
        kept = sorted(each.groups, key=lambda facts: (not is_marked(facts), -facts.rows))[
            : quota.get(each.columns[0], 0)
        ]
        left_out += len(each.groups) + each.groups_left_out - len(kept)
        rows += (
            [Heading(wording.spaced(each.columns[0])), *(row(facts) for facts in each.groups if facts in kept)]
            if kept
            else []
        )
    for each in breakdowns:
        if len(each.columns) > 1 and (kept := [facts for facts in each.groups if is_marked(facts)]):
            rows += [Heading(wording.listed(map(wording.spaced, each.columns))), *map(row, kept)]
    panels = [_panel(record, metric) for metric in metrics]
    labels = wording.listed(record.label(metric) for metric in metrics)
    return Figure(
        Forest(rows, panels), _caption(record, left_out, bool(marked)), f"Dot plot of {labels} in each group."
    )


def _panel(record: Record, metric: str) -> ForestPanel:
    whole = in_group(record, metric, {})
    return ForestPanel(
        wording.capital(record.label(metric, whole.at if whole else None)), whole.value if whole else None
    )


def _caption(record: Record, left_out: int, has_marks: bool) -> str:
    found, terms = record.sections.subgroups, record.terms
    counts = terms.cases + (f" / {terms.events}" if record.study.sets["test"].events is not None else "")
    comparisons = sum(each.comparisons for each in (found.gaps, found.miscalibration) if each)
    corrected = f"after correcting for the {wording.counted(comparisons, 'comparison')} made"
    sentences = [
        f"Each group with its {counts}, and {level(record)} intervals.",
        f"Dotted: all {terms.cases}." * bool(record.sections.performance.overall),
        f"Diamonds: gaps that are material and hold {corrected}." * has_marks,
        f"Not drawn: {wording.counted(left_out, 'more group')}." * bool(left_out),
    ]
    return " ".join(filter(None, sentences))


def side_by_side(record: Record, column: str) -> Figure | None:
    """The groups of one column: their calibration, and the criterion's measure at other thresholds."""
    metric = ACROSS_THRESHOLDS.get(record.card.fairness.criterion or "", "recall")
    marked = [group for group, _ in flagged(record)]
    threshold = record.study.threshold
    in_use = [Rule(x=threshold, label="in use")] if threshold is not None else []
    references: dict[str, list[Layer]] = {
        "calibration": [Diagonal()] if "probability" in record.study.outputs else [],
        metric: [*in_use],
        "fpr": [*in_use],
    }
    panels = []
    for name, reference in references.items():
        if curves := [curve for curve in record.curves_named(f"group_{name}") if list(curve.group) == [column]]:
            first = next((curve for curve in curves if curve.group in marked), None)
            lines = [_line(curve, "alert" if curve is first else None, len(curves) < 4) for curve in curves]
            title = curves[0].title if name == "calibration" else curves[0].y_label
            y = Axis(curves[0].y_label if name == "calibration" else "", "percent", (0, None))
            panels.append(Panel(title, [*lines, *reference], Axis(curves[0].x_label), y))
    caption = (
        f"The groups by “{wording.spaced(column)}”. "
        f"Where their lines coincide on the left, a score means the same in each. "
        "The other panels show what one common threshold gives each group."
    )
    return Figure(XY(panels, height=125), caption, f"Calibration and error rates by {column}.") if panels else None


def _line(curve: Curve, tone: Tone, with_band: bool) -> Line:
    low, high = (curve.low, curve.high) if with_band else (None, None)
    return Line(curve.x, curve.y, name_of(curve.group), low, high, tone)
