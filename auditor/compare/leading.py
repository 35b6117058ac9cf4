"""Of the many measures that a diff compares, the few that tell its story."""

from collections import defaultdict

from auditor.record.changes import Change, MeasureChange


def key_rows(measures: list[MeasureChange], key_metrics: list[str]) -> list[MeasureChange]:
    """The model's key measures on all cases, the headline first."""
    overall = {row.metric: row for row in reversed(measures) if row.is_models and row.is_overall}
    return [overall[metric] for metric in key_metrics if metric in overall]


def leading(measures: list[MeasureChange], key_metrics: list[str], change: Change) -> list[MeasureChange]:
    """The material changes of one kind, each told once.

    Metrics repeat each other, so one stands for each group or scenario. A group that only moved with a wider one, or
    a scenario with the plain test, is left out.
    """
    rank = {metric: place for place, metric in enumerate(key_metrics)}
    by_place: dict[str, list[MeasureChange]] = defaultdict(list)
    for row in sorted(measures, key=lambda row: (rank.get(row.metric, len(rank)), row.p_value or 0)):
        if row.material and row.change == change:
            by_place[row.where].append(row)
    told: list[list[MeasureChange]] = []
    for rows in sorted(by_place.values(), key=lambda rows: (rows[0].scenario is not None, len(rows[0].group))):
        if not any(_moved_with(rows[0], wider) for each in told if _is_within(rows[0], each[0]) for wider in each):
            told.append(rows)
    return [rows[0] for rows in told]


def each_once(rows: list[MeasureChange]) -> list[MeasureChange]:
    return list({id(row): row for row in rows}.values())


def _is_within(row: MeasureChange, wider: MeasureChange) -> bool:
    return wider.group.items() <= row.group.items() and wider.scenario in (None, row.scenario)


def _moved_with(row: MeasureChange, wider: MeasureChange) -> bool:
    """Whether it is not shown to have moved further."""
    return row.label == wider.label and min(abs(row.low or 0), abs(row.high or 0)) <= abs(wider.difference or 0)
