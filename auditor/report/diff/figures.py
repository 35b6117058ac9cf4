"""The figures of a diff."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from auditor.compare.conclusion import main_changes, was_flattered
from auditor.record.changes import Changes, CurveChange, MeasureChange
from auditor.record.rows import MODEL
from auditor.report.chapter import shortlist
from auditor.report.charts import (
    XY,
    Axis,
    Figure,
    Forest,
    ForestPanel,
    ForestRow,
    Heading,
    Panel,
    curve_line,
    interval_points,
)
from auditor.report.diff.outline import history_names
from auditor.wording import capital, exact_percent, group, listed, spaced

MOST_PANELS = 3
MOST_ROWS = 24
MOST_SCENARIOS = 12
MOST_CURVES = 6
MOST_TRENDS = 6


class RowName(NamedTuple):
    """The heading and the label of a row in a forest plot."""

    heading: str
    label: str


def groups_figure(changes: Changes) -> Figure | None:
    """Return a forest plot of the changes in each group. Intersections appear only if they changed materially."""

    def place(row: MeasureChange) -> RowName:
        return RowName(listed(map(spaced, row.group)), ", ".join(row.group.values()) or f"All {changes.terms.cases}")

    def is_shown(row: MeasureChange) -> bool:
        return row.scenario is None and (len(row.group) < 2 or row.where in material)

    rows = changes.measures
    if was_flattered(changes):  # only a group that fell further than the whole has lost
        lost = {id(row) for row in main_changes(rows, changes.key_metrics, "worse") if row.group}
        rows = [row if id(row) in lost else row.model_copy(update={"material": False}) for row in rows]
    material = {row.where for row in rows if row.material}
    return _forest(changes, [row for row in rows if is_shown(row)], place, "group", MOST_ROWS)


def scenarios_figure(changes: Changes) -> Figure | None:
    """Return a forest plot of the changes under each stress scenario."""

    def place(row: MeasureChange) -> RowName:
        return RowName("", f"{row.scenario}, {group(row.group)}" if row.group else str(row.scenario))

    if was_flattered(changes):  # every scenario would only repeat the fall
        return None
    rows = [row for row in changes.measures if row.scenario is not None]
    return _forest(changes, rows, place, "scenario", MOST_SCENARIOS)


def _forest(
    changes: Changes, rows: list[MeasureChange], place: Callable[[MeasureChange], RowName], noun: str, most: int
) -> Figure | None:
    rows = [row for row in rows if row.is_models]
    labels = _panel_labels(changes, [row for row in rows if not row.is_overall and row.difference is not None])
    table: dict[RowName, dict[str, MeasureChange]] = defaultdict(dict)
    for row in rows:
        if row.label in labels:
            table[place(row)][row.label] = row
    if not table:
        return None

    kept = shortlist(list(table), most, lambda at: _priority(list(table[at].values())))
    drawn: list[ForestRow | Heading] = []
    for heading in sorted(dict.fromkeys(at.heading for at in kept), key=bool):
        drawn += [Heading(heading)] if heading else []
        drawn += [_row(at.label, table[at], labels) for at in kept if at.heading == heading]
    left_out = f" Drawn: the {most} of {len(table):,} that changed most or are largest." if len(table) > most else ""
    diamonds = " Diamonds: materially worse." if any(row.is_loss for row in rows) else ""
    return Figure(
        Forest(drawn, [ForestPanel(capital(label), reference=0) for label in labels]),
        f"New minus old in each {noun}, with its number of {changes.terms.cases} and "
        f"{exact_percent(changes.confidence)} intervals. Dotted: no change.{diamonds}{left_out}",
        f"The change in {listed(labels)} in each {noun}.",
    )


def _priority(cells: list[MeasureChange]) -> tuple[bool, bool, int, float]:
    """Return a sort key for the rows to draw: losses, other material changes, large groups, large differences."""
    lost, material = any(row.is_loss for row in cells), any(row.material for row in cells)
    largest = max((abs(row.difference) for row in cells if row.difference is not None), default=0)
    return not lost, not material, -max(row.n for row in cells), -largest


def _panel_labels(changes: Changes, rows: list[MeasureChange]) -> list[str]:
    """Return the metrics to draw: the headline, those that got worse, and then the other key metrics."""
    labels = {row.metric: row.label for row in reversed(rows)}
    keys = [labels[metric] for metric in changes.key_metrics if metric in labels]
    worse = [row.label for row in main_changes(rows, changes.key_metrics, "worse")]
    return list(dict.fromkeys([*keys[:1], *worse, *keys]))[:MOST_PANELS]


def _row(name: str, cells: dict[str, MeasureChange], labels: list[str]) -> ForestRow:
    flagged = [at for at, label in enumerate(labels) if label in cells and cells[label].is_loss]
    note = f"{max(row.n for row in cells.values()):,}"
    return ForestRow(name, [cells.get(label) for label in labels], note, flagged, absent="not compared")


def curves_figure(changes: Changes) -> Figure | None:
    """Overlay the old and new curves: those of the first group that got worse, then one overall of each kind."""
    lost = [row.group for row in main_changes(changes.measures, changes.key_metrics, "worse") if row.group][:1]
    group_curves = [pair for pair in changes.curves if pair.new.group in lost][:2]
    kinds: dict[str, CurveChange] = {}
    for pair in sorted(changes.curves, key=lambda pair: pair.new.label != MODEL):
        if not pair.new.group:
            kinds.setdefault(pair.new.name, pair)
    pairs = [*group_curves, *kinds.values()][:MOST_CURVES]
    if not pairs:
        return None
    rest = f" {len(changes.curves) - len(pairs):,} more are in diff.json." if len(changes.curves) > len(pairs) else ""
    return Figure(
        XY([_overlay(pair) for pair in pairs], columns=3, height=115),
        f"The earlier audit’s curves under the new one’s; a band is the new curve’s interval.{rest}",
        f"Before and now: {listed(pair.new.title for pair in pairs)}.",
    )


def _overlay(pair: CurveChange) -> Panel:
    old, new = pair.old, pair.new
    whose = [new.label] if new.label != MODEL else []
    layers = [curve_line(old, "Before", "muted", band=False), curve_line(new, "Now", "main")]
    return Panel(", ".join([new.title, *whose, *new.group.values()]), layers, Axis(new.x_label), Axis(new.y_label))


def history_figure(changes: Changes) -> Figure | None:
    """Return the key measures across all the audits, if there are more than two."""
    if changes.history is None or not changes.history.trends:
        return None
    names, trends = history_names(changes.history.versions), changes.history.trends[:MOST_TRENDS]
    panels = [
        Panel(capital(trend.label), [interval_points(names, trend.values, joined=True)], Axis(kind="category"))
        for trend in trends
    ]
    return Figure(
        XY(panels, columns=min(len(panels), 3 if len(names) < 7 else 2)),
        "The key measures in each audit, with each audit’s own interval. Intervals that overlap can still hide a real "
        "change, which only the paired comparison shows.",
        f"The history of {listed(trend.label for trend in trends)}.",
    )
