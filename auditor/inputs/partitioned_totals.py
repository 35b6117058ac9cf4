"""Refuses a table in partitions that holds totals. One without any costs only a look at its two ends."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.inputs.partitions import Partitions
from auditor.inputs.table import Table
from auditor.inputs.totals import HEAD, OUTSIZED, amount_columns, total_rows
from auditor.wording import listed

CONDENSED_RUN = 200  # ordinary rows that are summed into one
MAX_LISTED = 20


class _EndPartition(NamedTuple):
    """A summary of the first or last partition."""

    name: str
    totals: np.ndarray  # their lines
    medians: pd.Series  # of the amounts that are not zero
    outer_rows: pd.DataFrame


def refuse_totals(table: Partitions, named: Sequence[str]) -> None:
    """Raise InputError if a partitioned table holds totals. Usually only its first and last partitions are read.

    Totals of a few rows show within one partition. With totals of many rows, the table starts or ends with one.
    """

    def inspect(part: Table) -> _EndPartition:
        amounts = part.frame[amount_columns(part.frame, named)].astype(float).abs()
        usual = amounts[:: len(part) // HEAD + 1]
        return _EndPartition(
            part.name, part.lines[total_rows(part.frame, named)], usual[usual > 0].median(), amounts.iloc[[0, -1]]
        )

    ends = replace(table, items=[*table.items[:1], *table.items[1:][-1:]]).each(inspect)
    name, lines, limits = ends[0].name, ends[0].totals, OUTSIZED * ends[0].medians
    if not len(lines) and any(end.outer_rows.gt(limits).any(axis=None) for end in ends):
        condensed = pd.concat(table.each(lambda part: _condensed(part, limits)))
        lines = condensed.index[total_rows(condensed) & (condensed.index > 0)].to_numpy()
    if len(lines):
        raise InputError(
            f"{name} holds totals of other rows, which are no cases, at row {listed(map(str, lines), MAX_LISTED)}. "
            "Save the table without any totals."
        )


def _condensed(part: Table, limits: pd.Series) -> pd.DataFrame:
    """Return the outsized rows, indexed by their lines, and between them the sums of the others, indexed by 0."""
    amounts = part.frame[limits.index].astype(float)
    is_outsized = (amounts.abs() > limits).any(axis=1).to_numpy()
    starts = np.flatnonzero(is_outsized | np.roll(is_outsized, 1) | (np.arange(len(part)) % CONDENSED_RUN == 0))
    sums = np.add.reduceat(amounts.fillna(0).to_numpy(), starts)
    return pd.DataFrame(sums, (part.lines * is_outsized)[starts], limits.index)
