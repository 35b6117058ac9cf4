"""The figures of the drift chapter."""

from datetime import date

from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.report.charts import XY, Axis, Figure, Forest, ForestPanel, ForestRow, Layer, Panel, Rule
from auditor.report.layers import interval_line, interval_points
from auditor.report.phrases import level, shortened
from auditor.sections.drift.results import NOTABLE_PSI, OverTime, Pair, Window
from auditor.sections.drift.tables import Ranked, are_still
from auditor.wording import about, capital, exact, is_date, listed, number, spaced

MOST_COLUMNS = 8
MOST_PANELS = 3
MOST_BANDS = 2


def pair_title(pair: Pair) -> str:
    return capital(f"{SET_NAMES[pair.reference]} to {SET_NAMES[pair.later]}")


def shifts_figure(record: Record, columns: list[Ranked], limit: float) -> Figure | None:
    if not columns or (are_still(columns) and limit >= NOTABLE_PSI):  # the lead has said it
        return None
    rows = [
        ForestRow(
            column.name,
            [shift.psi if shift else None for shift in column.shifts],
            flagged=[index for index, shift in enumerate(column.shifts) if shift and shift.is_past(limit)],
            absent="not compared",
        )
        for column in columns[:MOST_COLUMNS]
    ]
    axis = Axis(limits=(0, None))
    panels = [ForestPanel(f"{pair_title(pair)}, PSI", limit, axis) for pair in record.sections.drift.inputs]
    diamonds = " Diamonds are past it." if any(row.flagged for row in rows) else ""
    is_ranked = sum(bool(column.moved and column.reliance) for column in columns) > 1
    by_reliance = " Those that moved are ordered by how much the model relies on them." if is_ranked else ""
    capped = f" These are the first {MOST_COLUMNS} of {len(columns):,}." if len(columns) > MOST_COLUMNS else ""
    return Figure(
        Forest(rows, panels),
        f"How far each column moved: its population stability index (PSI), with a {level(record)} interval. "
        f"Under {NOTABLE_PSI} is slight. Dotted: the limit of {exact(limit)}.{diamonds}{by_reliance}{capped}",
        f"The shift of each column. The first is {columns[0].name}, with a PSI of {number(columns[0].excess, 2)}.",
    )


def _place(text: str) -> date | float:
    return date.fromisoformat(text) if is_date(text) else float(text)


def _middle(window: Window) -> date | float:
    if not is_date(window.start):
        return (float(window.start) + float(window.end)) / 2
    start, end = date.fromisoformat(window.start), date.fromisoformat(window.end)
    return start + (end - start) / 2


def _middles(over_time: OverTime) -> list[date | float]:
    return [_middle(window) for window in over_time.windows]


def _layers(record: Record, metric: str) -> list[Layer]:
    drift = record.sections.drift
    measured, estimated = drift.over_time, drift.pending and drift.pending.over_time
    layers: list[Layer] = []
    if measured:
        own = [each for each in measured.series if each.metric == metric and not each.group]
        layers += [interval_line(_middles(measured), each.values) for each in own]
    if estimated and estimated.series[0].metric == metric:
        layers.append(interval_points(_middles(estimated), estimated.series[0].values, "estimated", "warning"))
    if (ideal := record.metrics[metric].ideal) is not None:
        layers.append(Rule(y=ideal))
    return layers


def _change_marks(record: Record, metric: str, columns: tuple[str, ...] = ()) -> list[Layer]:
    changes = record.sections.drift.changes
    own = [each for each in changes if each.is_real and (each.metric, tuple(each.group)) == (metric, columns)]
    return [Rule(x=_place(each.at), label="change") for each in own[:1] if each.at]


def _groups_panel(record: Record, measured: OverTime, axis: Axis) -> Panel | None:
    """Of the column in which a group changed most, or else the first."""
    changes = record.sections.drift.changes
    groups = [each.group for each in changes if each.is_real] + [each.group for each in measured.series]
    if not (columns := next((tuple(group) for group in groups if group), ())):
        return None
    own = [each for each in measured.series if tuple(each.group) == columns]
    x, band = _middles(measured), len(own) <= MOST_BANDS
    lines = [interval_line(x, each.values, shortened(each.group[columns[0]], 16), None, band=band) for each in own]
    title = f"{capital(record.label(own[0].metric))} by {shortened(spaced(columns[0]), 20)}"
    return Panel(title, [*lines, *_change_marks(record, own[0].metric, columns)], axis)


def time_figure(record: Record) -> Figure | None:
    drift = record.sections.drift
    if not (shown := drift.over_time or (drift.pending and drift.pending.over_time)):
        return None
    axis = Axis(kind="date") if is_date(shown.windows[0].start) else Axis("Period")
    by_group = _groups_panel(record, shown, axis)
    metrics = [each.metric for each in shown.series if not each.group][: MOST_PANELS - bool(by_group)]
    panels = [
        Panel(capital(record.label(name)), [*_layers(record, name), *_change_marks(record, name)], axis)
        for name in metrics
    ]
    rows = sorted(window.n for window in shown.windows)[len(shown.windows) // 2]
    return Figure(
        XY([*panels, *filter(None, [by_group])], height=105),
        f"Over time, in windows of about {about(rows)} {record.terms.cases}, with {level(record)} intervals. "
        "Single windows vary by chance; a lasting step, if there is one, is marked.",
        f"{capital(listed(map(record.label, metrics)))} in {len(shown.windows)} windows of time.",
    )
