"""Selects the few changes that summarise a diff."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from auditor.record.changes import Change, MeasureChange


class Segment(NamedTuple):
    """A group under a scenario. Either may be empty."""

    group: frozenset[tuple[str, str]]
    scenario: str | None

    def within(self, breakdowns: set[frozenset[str]]) -> Iterator["Segment"]:
        """Yield the segments that contain this one: coarser groups, with and without the scenario."""
        for columns in breakdowns:
            group = frozenset((column, value) for column, value in self.group if column in columns)
            yield from (Segment(group, None), Segment(group, self.scenario))


def key_rows(measures: list[MeasureChange], key_metrics: list[str]) -> list[MeasureChange]:
    """Return the model's overall key measures, the headline first."""
    overall = {row.metric: row for row in reversed(measures) if row.is_models and row.is_overall}
    return [overall[metric] for metric in key_metrics if metric in overall]


def main_changes(measures: list[MeasureChange], key_metrics: list[str], change: Change) -> list[MeasureChange]:
    """Return the material changes in one direction, without redundant ones.

    Metrics are correlated, so one represents each group or scenario. A group that only moved with a wider one, or a
    scenario that only moved with the plain test, is left out.
    """
    rank = {metric: at for at, metric in enumerate(key_metrics)}
    by_segment: dict[Segment, list[MeasureChange]] = defaultdict(list)
    material = [row for row in measures if row.material and row.change == change]
    for row in sorted(material, key=lambda row: (rank.get(row.metric, len(rank)), row.p_value)):
        by_segment[Segment(frozenset(row.group.items()), row.scenario)].append(row)
    breakdowns = {frozenset(rows[0].group) for rows in by_segment.values()}
    kept: dict[Segment, list[MeasureChange]] = {}
    for segment in sorted(by_segment, key=lambda segment: (segment.scenario is not None, len(segment.group))):
        wider = (row for each in segment.within(breakdowns) for row in kept.get(each, []))
        if not any(_moved_with(by_segment[segment][0], row) for row in wider):
            kept[segment] = by_segment[segment]
    return [rows[0] for rows in kept.values()]


def unique_rows(rows: list[MeasureChange]) -> list[MeasureChange]:
    """Remove repeated rows, and keep the order."""
    return list({id(row): row for row in rows}.values())


def _moved_with(row: MeasureChange, wider: MeasureChange) -> bool:
    """Return whether a change is not significantly larger than that of a wider segment."""
    if row.low is None or row.high is None or wider.difference is None:
        return row.label == wider.label
    return row.label == wider.label and min(abs(row.low), abs(row.high)) <= abs(wider.difference)
