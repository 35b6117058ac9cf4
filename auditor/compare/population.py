"""How the test cases differ, as far as two records show it."""

from collections.abc import Iterator

from auditor.record.changes import Shift
from auditor.record.record import Record
from auditor.record.rows import MODEL
from auditor.record.sections.data import ColumnInSet
from auditor.wording import group

MOST_SHIFTS = 10
LEAST_SHIFT = 0.01  # of the cases
CASES_PER_SPREAD = 0.4  # moving the median by the interquartile range carries about this share of the cases past it

Sized = tuple[float, str, Shift]  # the share of the cases that moved, and the column


def population_shifts(old: Record, new: Record) -> list[Shift]:
    """The outcome's rate, and then the largest shift of each column that moved most."""
    largest: dict[str, Shift] = {}
    for size, column, shift in sorted([*_groups(old, new), *_columns(old, new)], key=lambda each: -each[0]):
        if size >= LEAST_SHIFT:
            largest.setdefault(column, shift)
    was, now = old.measure("prevalence"), new.measure("prevalence")
    rate = [Shift(name=f"Share that are {new.terms.events}", old=was.value, new=now.value)] if was and now else []
    if rate:
        largest.pop(new.card.columns.target, None)
    return [*rate, *largest.values()][:MOST_SHIFTS]


def group_sizes(record: Record) -> dict[tuple[str, str], int]:
    """The test rows in each group of a single column."""
    rows = (row for row in record.measures if (row.dataset, row.subject, row.scenario) == ("test", MODEL, None))
    return {next(iter(row.group.items())): row.n for row in rows if len(row.group) == 1}


def _groups(old: Record, new: Record) -> Iterator[Sized]:
    before, after = group_sizes(old), group_sizes(new)
    for column, value in before:
        if (column, value) in after:
            was, now = _share(before[column, value], old), _share(after[column, value], new)
            yield abs(now - was), column, Shift(name=f"Share with {group({column: value})}", old=was, new=now)


def _columns(old: Record, new: Record) -> Iterator[Sized]:
    before, after = _profiles(old), _profiles(new)
    for column in (name for name in before if name in after):
        was, now = before[column], after[column]
        shares = {f"Share with no {column}": (_share(was.missing, old), _share(now.missing, new))}
        for value, share in (was.shares or {}).items():
            shares[f"Share with {group({column: value})}"] = (share or 0, (now.shares or {}).get(value, share) or 0)
        for name, (first, second) in shares.items():
            yield abs(second - first), column, Shift(name=name, old=first, new=second)
        match was.percentiles, now.percentiles:
            case [_, float(low), float(first), float(high), _], [_, _, float(second), _, _] if high > low:
                shift = Shift(name=f"Median {column}", old=first, new=second, is_share=False)
                yield CASES_PER_SPREAD * abs(second - first) / (high - low), column, shift


def _profiles(record: Record) -> dict[str, ColumnInSet]:
    """Of the columns that describe the cases; a prediction describes the model."""
    profiles, given = record.sections.data.profiles, record.card.columns
    used = {*record.study.features, *given.grouped_by, given.target}
    columns = profiles.columns if profiles else []
    return {each.name: each.sets["test"] for each in columns if each.name in used and "test" in each.sets}


def _share(rows: int, record: Record) -> float:
    return rows / max(record.study.sets["test"].rows, 1)
