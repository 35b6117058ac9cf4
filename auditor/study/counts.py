"""Writes out a table of counts case by case, so that nothing after it needs to know of `columns.count`.

A table that stands for more cases than fit in memory is written out lazily, one partition at a time.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from auditor.card.data import Columns
from auditor.errors import InputError
from auditor.inputs.partitions import Partitions, fits_in_memory, rows_in_partition
from auditor.inputs.table import SourceTable
from auditor.stats.resampling import splitmix64
from auditor.tasks.columns import finite_numbers, refuse
from auditor.workers.base import Workers

MAX_CASES = 1_000_000_000  # each is set aside on disk, so a column of amounts named by mistake would fill it


def written_out(table: Partitions, named: Columns, workers: Workers) -> Partitions:
    """Return a keyed table with each row repeated as often as its count says. A set without the column is unchanged."""
    column = named.count
    if column is None or not all(table.each(lambda part: column in part.frame)):
        return table
    totals = table.each(lambda part: int(_counts(part, column).sum()))
    if not 0 < sum(totals) <= MAX_CASES:
        remedy = "Check that it counts cases. If it says how much each row matters, name it under `columns.weight`."
        raise InputError(
            f"{table.sample.name}, column '{column}': the counts add up to {sum(totals):,}, and an audit takes from 1 "
            f"to {MAX_CASES:,} cases. {remedy}"
        )
    fits = fits_in_memory(sum(totals), table.width)
    step = sum(totals) if fits else rows_in_partition(table.width)
    before = np.cumsum([0, *totals]).tolist()
    items = [
        (item, before[place], start, min(start + step, total))
        for place, (item, total) in enumerate(zip(table.items, totals, strict=True))
        for start in range(0, total, step)
    ]
    read, cases_of = table.read, partial(_cases, column, named.id, not fits)

    def read_cases(item: tuple[Any, int, int, int]) -> SourceTable:
        return cases_of(read(item[0]), *item[1:])

    sizes = [end - start for *_, start, end in items]
    return replace(table, items=items, read=read_cases, sizes=sizes, workers=table.workers if fits else workers)


def _counts(table: SourceTable, column: str) -> np.ndarray:
    values = finite_numbers(table, column)
    refuse(table, column, ~(values >= 0), "a count is blank or negative. Give every row a count of 0 or more.")
    remedy = "If the column says how much each row matters, name it under `columns.weight`."
    refuse(table, column, values % 1 > 0, f"a count must be a whole number. {remedy}")
    refuse(table, column, values > MAX_CASES, f"an audit takes at most {MAX_CASES:,} cases. {remedy}")
    return values.astype(np.int64)


def _cases(
    column: str, id_column: str | None, is_part: bool, table: SourceTable, before: int, start: int, end: int
) -> SourceTable:
    """Return the cases from `start` to `end` of those that the rows stand for. `before` counts earlier partitions'.

    A case is keyed by its position, as in a file that lists it. With an id, a row's first case keeps the row's key,
    so that it can be looked up and a repeated id is still found.
    """
    counts, places = _counts(table, column), np.arange(start, end)
    ends = counts.cumsum()
    rows = np.searchsorted(ends, places, side="right")
    if id_column in table.frame:
        own, rank = table.derived["key"][rows], places - (ends - counts)[rows]
        key = np.where(rank == 0, own, splitmix64(own ^ splitmix64(rank)))
    else:
        key = splitmix64(before + places)
    return replace(table.take(rows), is_part=is_part or table.is_part).with_derived(key=key)
