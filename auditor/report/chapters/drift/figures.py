"""The figures of the drift chapter."""

from datetime import date

from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.sections.drift import NOTABLE_PSI, OverTime, Pair, Series, Window
from auditor.report.chapters.drift.ranking import Ranked, are_still
from auditor.report.charts import XY, Axis, Figure, Forest, ForestPanel, ForestRow, Layer, Line, Panel, Points, Rule
from auditor.report.phrases import level, shortened
from auditor.wording import about, capital, exact, listed, number, spaced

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
    by_reliance = " Those that moved are ordered by how much the model relies on them." * any(
        column.moved and column.reliance for column in columns
    )
    capped = f" These are the first {MOST_COLUMNS} of {len(columns):,}." * (len(columns) > MOST_COLUMNS)
    return Figure(
        Forest(rows, panels),
        f"How far each column moved: its population stability index (PSI), with a {level(record)} interval. Under 0.1 "
        f"is slight. Dotted: the limit of {exact(limit)}; diamonds are past it.{by_reliance}{capped}",
        f"The shift of each column. The first is {columns[0].name}, with a PSI of {number(columns[0].excess, 2)}.",
    )


def _place(text: str) -> date | float:
    return date.fromisoformat(text) if text[4:5] == "-" else float(text)


def _middle(window: Window) -> date | float:
    start, end = _place(window.start), _place(window.end)
    return start + (end - start) / 2  # type: ignore[operator]


def _coordinates(over_time: OverTime, series: Series) -> dict:
    ends = {name: [getattr(each, name) for each in series.values] for name in ("low", "high")}
    return {"x": list(map(_middle, over_time.windows)), "y": [each.value for each in series.values], **ends}


def _layers(record: Record, metric: str) -> list[Layer]:
    drift = record.sections.drift
    measured, estimated = drift.over_time, drift.pending and drift.pending.over_time
    layers: list[Layer] = []
    if measured:
        own = [each for each in measured.series if each.metric == metric and not each.group]
        layers += [Line(**_coordinates(measured, each), tone="main") for each in own]
    if estimated and estimated.series[0].metric == metric:
        layers.append(Points(**_coordinates(estimated, estimated.series[0]), label="estimated", tone="warning"))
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
    bands: dict = {} if len(own) <= MOST_BANDS else {"low": None, "high": None}
    lines = [
        Line(**(_coordinates(measured, each) | bands), label=shortened(each.group[columns[0]], 16)) for each in own
    ]
    title = f"{capital(record.label(own[0].metric))} by {shortened(spaced(columns[0]), 20)}"
    return Panel(title, [*lines, *_change_marks(record, own[0].metric, columns)], axis)


def time_figure(record: Record) -> Figure | None:
    drift = record.sections.drift
    if not (shown := drift.over_time or (drift.pending and drift.pending.over_time)):
        return None
    axis = Axis(kind="date") if isinstance(_place(shown.windows[0].start), date) else Axis("Period")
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
