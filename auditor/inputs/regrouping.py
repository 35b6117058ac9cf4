"""A hash shuffle: puts the rows of one id, query or series in the same partition, in one table or several."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import ceil
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from auditor.inputs.partitions import Partitions, rows_in_partition
from auditor.inputs.table import SourceTable
from auditor.stats.resampling import splitmix64
from auditor.workers.base import Workers

T = TypeVar("T")
Tables = dict[str, SourceTable]
Hashes = Callable[[SourceTable], np.ndarray]  # equal for the rows that belong together

TITLE = "Regrouping the partitions"
SALT = 7000  # used only here, so that a row's partition is independent of its bucket, fold and place in a sample


@dataclass(frozen=True, eq=False)
class Regrouped:
    """Co-partitioned tables: the nth partition of each holds the same keys. Some partitions may be empty."""

    tables: dict[str, Partitions]
    workers: Workers | None

    @classmethod
    def of(cls, tables: Mapping[str, Partitions], by: Hashes) -> "Regrouped":
        workers = next((each.workers for each in tables.values() if each.workers), None)
        if workers is None:
            return cls(dict(tables), None)
        count = max(
            1 if each.fits else ceil(sum(each.sizes) / rows_in_partition(each.width)) for each in tables.values()
        )
        return cls({name: _shuffle(each, by, count, workers) for name, each in tables.items()}, workers)

    def from_largest(self, function: Callable[[Tables], T]) -> T:
        """Return `function` of the matching partitions that have the most rows in total."""
        item = self._items[np.sum([each.sizes for each in self.tables.values()], axis=0).argmax()]
        call = self._reader(function)
        return call(item) if self.workers is None else next(self.workers.each(call, [item]))

    def changed(self, change: Callable[[Tables], Tables]) -> dict[str, Partitions]:
        """Return the tables with `change` applied to each set of matching partitions. It must keep their rows."""
        call = self._reader(change)
        items = list(map(call, self._items)) if self.workers is None else self.workers.keep(TITLE, call, self._items)
        return {name: replace(each, items=items, read=itemgetter(name)) for name, each in self.tables.items()}

    @property
    def _items(self) -> list[tuple[Any, ...]]:
        return list(zip(*(each.items for each in self.tables.values()), strict=True))

    def _reader(self, function: Callable[[Tables], T]) -> Callable[[tuple[Any, ...]], T]:
        reads = {name: each.read for name, each in self.tables.items()}
        return lambda items: function({name: reads[name](item) for name, item in zip(reads, items, strict=True)})


class _SortedPartition(NamedTuple):
    """A partition whose rows are sorted by the partition that they move to."""

    table: SourceTable
    starts: np.ndarray  # of each new partition's rows, and then the end

    def rows_for(self, destination: int) -> SourceTable:
        return self.table.take(np.arange(self.starts[destination], self.starts[destination + 1]))


def _shuffle(table: Partitions, by: Hashes, count: int, workers: Workers) -> Partitions:
    def sort(part: SourceTable) -> _SortedPartition:
        destinations = (splitmix64(by(part), SALT) % np.uint64(count)).astype(np.intp)
        order = np.argsort(destinations, kind="stable")
        return _SortedPartition(part.take(order), np.searchsorted(destinations[order], np.arange(count + 1)))

    def join(pieces: list[SourceTable]) -> SourceTable:
        return replace(SourceTable.joined(pieces).in_order(), is_part=count > 1)

    kept = workers.keep(TITLE, table.reader(sort), table.items)
    sizes = np.sum(list(workers.each(lambda each: np.diff(each.starts), kept)), axis=0).tolist()
    items = workers.exchange(TITLE, kept, _SortedPartition.rows_for, join, count)
    return replace(table, items=items, read=lambda part: part, sizes=sizes, workers=workers)
