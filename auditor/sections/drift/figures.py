"""Ranks the shifted columns, and draws the figures of the drift chapter."""

from dataclasses import dataclass
from datetime import date

from auditor.card.data import SET_NAMES
from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.report.charts import (
    XY,
    Axis,
    Figure,
    Forest,
    ForestPanel,
    ForestRow,
    Layer,
    Panel,
    ReferenceLine,
    interval_line,
    interval_points,
)
from auditor.report.phrases import level, shortened
from auditor.sections.drift.results import ColumnShift, DatasetPair, InputShifts, OverTime, TimeWindow
from auditor.sections.drift.thresholds import NOTABLE_PSI
from auditor.wording import about, capital, exact, is_date, listed, number

MOST_COLUMNS = 6
MOST_PANELS = 3
MOST_BANDS = 2


@dataclass(frozen=True)
class RankedColumn:
    name: str
    shifts: list[ColumnShift | None]  # one for each pair of sets
    reliance: Interval | None  # its permutation importance

    @property
    def excess(self) -> float:
        return max(shift.excess for shift in self.shifts if shift)

    def is_past(self, limit: float) -> bool:
        return any(shift and shift.is_past(limit) for shift in self.shifts)

    @property
    def moved(self) -> bool:
        return self.is_past(NOTABLE_PSI)


def ranked_columns(record: Record) -> list[RankedColumn]:
    """Return the columns that moved, by the model's reliance on them, and then the others by their PSI."""
    importance = record.sections.explanations.importance
    reliance = {each.name: each.loss for each in importance.features} if importance else {}
    by_name = [{column.name: column for column in pair.columns} for pair in record.sections.drift.inputs]
    names = dict.fromkeys(name for pair in by_name for name in pair)

    def place(column: RankedColumn) -> tuple[bool, float, float]:
        loss = column.reliance.value if column.moved and column.reliance else None
        relied_on = 0 if loss is None else max(loss, 0)
        return not column.moved, -relied_on, -column.excess

    return sorted(
        (RankedColumn(name, [pair.get(name) for pair in by_name], reliance.get(name)) for name in names), key=place
    )


def are_stable(columns: list[RankedColumn]) -> bool:
    """Return whether every PSI's upper confidence bound is under the notable level."""
    ends = [shift.psi.high for column in columns for shift in column.shifts if shift]
    return all(end is not None and end < NOTABLE_PSI for end in ends)


def notable_shifts(record: Record, columns: list[RankedColumn]) -> list[tuple[RankedColumn, InputShifts, ColumnShift]]:
    """Return the shifts that get a row in the table."""
    return [
        (column, pair, shift)
        for column in columns
        for pair, shift in zip(record.sections.drift.inputs, column.shifts, strict=True)
        if shift and (shift.is_past(NOTABLE_PSI) or shift.has_recording_change)
    ]


def pair_title(pair: DatasetPair) -> str:
    return capital(f"{SET_NAMES[pair.reference]} to {SET_NAMES[pair.later]}")


def shifts_figure(record: Record, columns: list[RankedColumn], limit: float) -> Figure | None:
    if not columns or (are_stable(columns) and limit >= NOTABLE_PSI):  # the lead has said it
        return None
    rows = [
        ForestRow(
            record.column_label(column.name),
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


def _x_position(text: str) -> date | float:
    return date.fromisoformat(text) if is_date(text) else float(text)


def _middle(window: TimeWindow) -> date | float:
    if not is_date(window.start):
        return (float(window.start) + float(window.end)) / 2
    start, end = date.fromisoformat(window.start), date.fromisoformat(window.end)
    return start + (end - start) / 2


def _layers(record: Record, metric: str) -> list[Layer]:
    drift = record.sections.drift
    measured, estimated = drift.over_time, drift.pending and drift.pending.over_time
    layers: list[Layer] = []
    if measured:
        own = [each for each in measured.series if each.metric == metric and not each.group]
        layers += [interval_line(list(map(_middle, measured.windows)), each.values) for each in own]
    if estimated and estimated.series[0].metric == metric:
        x = list(map(_middle, estimated.windows))
        layers.append(interval_points(x, estimated.series[0].values, "estimated", "warning"))
    if (ideal := record.metrics[metric].ideal) is not None:
        layers.append(ReferenceLine(y=ideal))
    return layers


def _change_marks(record: Record, metric: str, columns: tuple[str, ...] = ()) -> list[Layer]:
    changes = record.sections.drift.changes
    own = [each for each in changes if each.is_significant and (each.metric, tuple(each.group)) == (metric, columns)]
    return [ReferenceLine(x=_x_position(each.at), label="change") for each in own[:1] if each.at]


def _groups_panel(record: Record, measured: OverTime, axis: Axis) -> Panel | None:
    """Return a panel of the groups of the column with a significant change, or else of the first column."""
    changes = record.sections.drift.changes
    groups = [each.group for each in changes if each.is_significant] + [each.group for each in measured.series]
    if not (columns := next((tuple(group) for group in groups if group), ())):
        return None
    own = [each for each in measured.series if tuple(each.group) == columns]
    x, band = list(map(_middle, measured.windows)), len(own) <= MOST_BANDS
    lines = [interval_line(x, each.values, shortened(each.group[columns[0]], 16), None, band=band) for each in own]
    title = f"{capital(record.label(own[0].metric))} by {shortened(record.column_label(columns[0]), 20)}"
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
        XY([*panels, *filter(None, [by_group])], height=95),
        f"Over time, in windows of about {about(rows)} {record.terms.cases}, with {level(record)} intervals. "
        "Single windows vary by chance; a lasting step, if there is one, is marked.",
        f"{capital(listed(map(record.label, metrics)))} in {len(shown.windows)} windows of time.",
    )
