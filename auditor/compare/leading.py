"""Of the many measures that a diff compares, the few that tell its story."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from auditor.record.changes import Change, MeasureChange


class Place(NamedTuple):
    group: frozenset[tuple[str, str]]
    scenario: str | None

    def within(self, breakdowns: set[frozenset[str]]) -> Iterator["Place"]:
        """The places that hold this one: its group by fewer of its columns, with its scenario or without."""
        for columns in breakdowns:
            group = frozenset((column, value) for column, value in self.group if column in columns)
            yield from (Place(group, None), Place(group, self.scenario))


def key_rows(measures: list[MeasureChange], key_metrics: list[str]) -> list[MeasureChange]:
    """The model's key measures on all cases, the headline first."""
    overall = {row.metric: row for row in reversed(measures) if row.is_models and row.is_overall}
    return [overall[metric] for metric in key_metrics if metric in overall]


def leading(measures: list[MeasureChange], key_metrics: list[str], change: Change) -> list[MeasureChange]:
    """The material changes of one kind, each told once.

    Metrics repeat each other, so one stands for each group or scenario. A group that only moved with a wider one, or
    a scenario with the plain test, is left out.
    """
    rank = {metric: at for at, metric in enumerate(key_metrics)}
    by_place: dict[Place, list[MeasureChange]] = defaultdict(list)
    material = [row for row in measures if row.material and row.change == change]
    for row in sorted(material, key=lambda row: (rank.get(row.metric, len(rank)), row.p_value)):
        by_place[Place(frozenset(row.group.items()), row.scenario)].append(row)
    breakdowns = {frozenset(rows[0].group) for rows in by_place.values()}
    told: dict[Place, list[MeasureChange]] = {}
    for place in sorted(by_place, key=lambda place: (place.scenario is not None, len(place.group))):
        wider = (row for each in place.within(breakdowns) for row in told.get(each, []))
        if not any(_moved_with(by_place[place][0], row) for row in wider):
            told[place] = by_place[place]
    return [rows[0] for rows in told.values()]


def each_once(rows: list[MeasureChange]) -> list[MeasureChange]:
    return list({id(row): row for row in rows}.values())


def _moved_with(row: MeasureChange, wider: MeasureChange) -> bool:
    """Whether it is not shown to have moved further."""
    if row.low is None or row.high is None or wider.difference is None:
        return row.label == wider.label
    return row.label == wider.label and min(abs(row.low), abs(row.high)) <= abs(wider.difference)
