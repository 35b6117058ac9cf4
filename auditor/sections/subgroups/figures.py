"""The figures of the subgroups chapter."""

from auditor import wording
from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.report.chapter import shortlist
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
    Panel,
    ReferenceLine,
    curve_line,
    share_axis,
)
from auditor.report.phrases import level
from auditor.sections.subgroups.results import GroupBreakdown, GroupFacts

GAP_TAGS = (Tag.GROUP_GAP, Tag.GROUP_CALIBRATION)
MAX_ROWS = 20
MIN_ROWS_PER_COLUMN = 3
MAX_PANELS = 4
MAX_BANDS = 3
AXIS_REACH = 5  # times the largest estimate: how far an axis follows an interval
CALIBRATION = ("observed_expected", "mean_error")
ACROSS_THRESHOLDS = {"demographic_parity": "selection_rate", "predictive_parity": "precision"}


def name_of(group: Group) -> str:
    return ", ".join(group.values())


def raised_about_groups(record: Record) -> list[Finding | Question]:
    """Return the findings and questions that name a group: serious findings, questions, and then the others."""
    findings = record.findings_tagged(*GAP_TAGS)
    questions = [each for each in record.questions if each.code in record.codes_tagged(*GAP_TAGS) and each.group]
    return [
        *(each for each in findings if each.is_serious),
        *questions,
        *(each for each in findings if not each.is_serious),
    ]


def _metrics(record: Record) -> list[str]:
    """Return the metrics to plot, preferring those with a reported gap."""
    measured = {row.metric for row in record.measures if row.group and row.is_plain}
    with_gaps = {metric for _, metric in _flagged(record)}
    return shortlist(
        [name for name in record.traits.group_metrics.plotted if name in measured],
        MAX_PANELS,
        lambda name: name not in with_gaps,
    )


def _flagged(record: Record) -> list[tuple[Group, str]]:
    """Return each group and metric with a gap that a finding or a question reports."""
    found, raised = record.sections.subgroups, [each.group for each in raised_about_groups(record)]
    gaps = [(gap.group, gap.metric) for gap in found.listed_gaps if gap.group in raised]
    shifted = found.miscalibration.groups if found.miscalibration else []
    return gaps + [(each.group, name) for each in shifted if each.is_bias for name in CALIBRATION]


def overview(record: Record, breakdowns: list[GroupBreakdown]) -> Figure | None:
    """Return a forest plot of the main metrics in each group, with the reported gaps marked."""
    metrics, marked = _metrics(record), _flagged(record)
    singles = [each for each in breakdowns if len(each.columns) == 1]
    if not metrics:
        return None

    def is_marked(facts: GroupFacts) -> bool:
        return any(group == facts.group for group, _ in marked)

    def row(facts: GroupFacts) -> ForestRow:
        return ForestRow(
            name_of(facts.group),
            [record.measure(metric, group=facts.group) for metric in metrics],
            note=f"{facts.rows:,}" + ("" if facts.events is None else f" / {facts.events:,}"),
            flagged=[place for place, metric in enumerate(metrics) if (facts.group, metric) in marked],
            absent="withheld" if facts.withheld else wording.NO_VALUE,
        )

    rows: list[ForestRow | Heading] = []
    quotas, left_out = _quotas(sorted(singles, key=lambda each: not any(map(is_marked, each.groups)))), 0
    for each in singles:
        column = each.columns[0]
        kept = shortlist(each.groups, quotas.get(column, 0), lambda facts: (not is_marked(facts), -facts.rows))
        left_out += len(each.groups) + each.groups_left_out - len(kept)
        rows += [Heading(record.column_label(column)), *map(row, kept)] if kept else []
    for each in breakdowns:
        if len(each.columns) > 1 and (kept := [facts for facts in each.groups if is_marked(facts)]):
            rows += [Heading(wording.listed(map(record.column_label, each.columns))), *map(row, kept)]
    drawn = [each for each in rows if isinstance(each, ForestRow)]
    panels = [_panel(record, metric, [each.values[place] for each in drawn]) for place, metric in enumerate(metrics)]
    labels = wording.listed(record.label(metric) for metric in metrics)
    caption = _caption(record, left_out, has_marks=any(each.flagged for each in drawn))
    if any(panel.axis != Axis() for panel in panels):
        caption += " An interval that reaches the right edge goes on beyond it."
    return Figure(Forest(rows, panels), caption, f"Dot plot of {labels} in each group.")


def _quotas(breakdowns: list[GroupBreakdown]) -> dict[str, int]:
    """Share the plot's rows equally among the first columns. What a short column leaves goes to the longer ones."""
    shown = sorted(breakdowns[: MAX_ROWS // MIN_ROWS_PER_COLUMN], key=lambda each: len(each.groups))
    quotas: dict[str, int] = {}
    for each in shown:
        share = (MAX_ROWS - sum(quotas.values())) // (len(shown) - len(quotas))
        quotas[each.columns[0]] = min(len(each.groups), share)
    return quotas


def _panel(record: Record, metric: str, estimates: list[wording.Bounded | None]) -> ForestPanel:
    """Return one metric's panel. The axis of observed / expected is cut, since a few events give a vast interval."""
    whole, known = record.measure(metric), list(filter(None, estimates))
    edge = AXIS_REACH * max((each.value for each in known if each.value is not None), default=0)
    is_cut = metric == "observed_expected" and any(each.high is not None and each.high > edge for each in known)
    axis = Axis(limits=(None, edge)) if is_cut else Axis()
    return ForestPanel(wording.capital(record.label(metric)), whole.value if whole else None, axis)


def _caption(record: Record, left_out: int, *, has_marks: bool) -> str:
    terms = record.terms
    counts = terms.cases + (f" / {terms.events}" if record.study.sets["test"].events is not None else "")
    return wording.paragraph(
        f"Each group with its number of {counts}, and {level(record)} intervals.",
        f"Dotted: all {terms.cases}." if record.sections.performance.overall else "",
        "Diamonds: material gaps that chance does not explain, each with a finding or a question." if has_marks else "",
        f"Not drawn: {wording.counted(left_out, 'more group')}." if left_out else "",
    )


def side_by_side(record: Record, column: str) -> Figure | None:
    """Return the reliability curves of one column's groups, and their error rates across thresholds."""
    metric = ACROSS_THRESHOLDS.get(record.card.fairness.criterion or "", "recall")
    marked = [group for group, _ in _flagged(record)]
    threshold = record.study.threshold
    in_use = [ReferenceLine(x=threshold, label="in use")] if threshold is not None else []
    references: dict[str, list[Layer]] = {
        "calibration": [Diagonal()] if "probability" in record.study.outputs else [],
        metric: [*in_use],
        "fpr": [*in_use],
    }
    panels = []
    for name, reference in references.items():
        if curves := [curve for curve in record.curves_named(f"group_{name}") if list(curve.group) == [column]]:
            first = next((curve for curve in curves if curve.group in marked), None)
            band = len(curves) <= MAX_BANDS
            lines = [
                curve_line(one, name_of(one.group), "alert" if one is first else None, band=band) for one in curves
            ]
            title = curves[0].title if name == "calibration" else curves[0].y_label
            y = share_axis(curves[0].y_label if name == "calibration" else "", top=None)
            panels.append(Panel(title, [*lines, *reference], Axis(curves[0].x_label), y))
    caption = (
        f"The groups by “{record.column_label(column)}”. Where their calibration lines coincide, a score means the "
        "same in each. The other panels show what one common threshold gives each group."
    )
    return Figure(XY(panels, height=110), caption, f"Calibration and error rates by {column}.") if panels else None
