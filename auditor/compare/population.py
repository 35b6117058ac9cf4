"""Describes how the test populations of two audits differ, from their stored profiles."""

from collections.abc import Iterator
from typing import NamedTuple

from auditor.record.changes import Shift
from auditor.record.record import Record
from auditor.sections.data.results import ColumnInSet
from auditor.wording import group

MOST_SHIFTS = 10
LEAST_SHIFT = 0.01  # of the cases
CASES_PER_SPREAD = 0.4  # moving the median by the interquartile range carries about this share of the cases past it


class GroupLevel(NamedTuple):
    """One value of a single grouping column."""

    column: str
    value: str


class SizedShift(NamedTuple):
    """A shift, with a size by which to rank it."""

    size: float  # the share of the cases that moved
    column: str
    shift: Shift


def population_shifts(old: Record, new: Record) -> list[Shift]:
    """Return the change in prevalence, and the largest shift of each of the columns that moved most."""
    largest: dict[str, Shift] = {}
    for size, column, shift in sorted(
        [*_group_shifts(old, new), *_column_shifts(old, new)], key=lambda each: -each.size
    ):
        if size >= LEAST_SHIFT:
            largest.setdefault(column, shift)
    was, now = old.measure("prevalence"), new.measure("prevalence")
    rate = [Shift(name=f"Share that are {new.terms.events}", old=was.value, new=now.value)] if was and now else []
    if rate:
        largest.pop(new.card.columns.target, None)
    return [*rate, *largest.values()][:MOST_SHIFTS]


def group_sizes(record: Record) -> dict[GroupLevel, int]:
    """Return the number of test rows in each single-column group."""
    rows = (row for row in record.measures if row.is_plain and len(row.group) == 1)
    return {GroupLevel(*item): row.n for row in rows for item in row.group.items()}


def _group_shifts(old: Record, new: Record) -> Iterator[SizedShift]:
    before, after = group_sizes(old), group_sizes(new)
    for level in (each for each in before if each in after):
        yield _share_shift(level.column, _name(level), _share(before[level], old), _share(after[level], new))


def _column_shifts(old: Record, new: Record) -> Iterator[SizedShift]:
    before, after = _profiles(old), _profiles(new)
    for column in (name for name in before if name in after):
        was, now = before[column], after[column]
        yield _share_shift(column, f"Share with no {column}", _share(was.missing, old), _share(now.missing, new))
        for value, share in (was.shares or {}).items():
            if share is not None and (new_share := (now.shares or {}).get(value)) is not None:
                yield _share_shift(column, _name(GroupLevel(column, value)), share, new_share)
        match was.percentiles, now.percentiles:
            case [_, float(low), float(first), float(high), _], [_, _, float(second), _, _] if high > low:
                shift = Shift(name=f"Median {column}", old=first, new=second, is_share=False)
                yield SizedShift(CASES_PER_SPREAD * abs(second - first) / (high - low), column, shift)


def _share_shift(column: str, name: str, was: float, now: float) -> SizedShift:
    return SizedShift(abs(now - was), column, Shift(name=name, old=was, new=now))


def _name(level: GroupLevel) -> str:
    return f"Share in the group {group({level.column: level.value})}"


def _profiles(record: Record) -> dict[str, ColumnInSet]:
    """Return the test set's profiles of the features, the grouping columns and the outcome."""
    profiles, given = record.sections.data.profiles, record.card.columns
    used = {*record.study.features, *given.grouped_by, given.target}
    columns = profiles.columns if profiles else []
    return {each.name: each.sets["test"] for each in columns if each.name in used and "test" in each.sets}


def _share(rows: int, record: Record) -> float:
    return rows / max(record.study.sets["test"].rows, 1)
