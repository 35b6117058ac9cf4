"""Brings rows that belong together into one partition: those of an id, a query or a series, in one table or several."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import ceil
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from auditor.inputs.partitions import Partitions, rows_in_partition
from auditor.inputs.table import Table
from auditor.stats.resampling import mix
from auditor.workers.base import Workers

T = TypeVar("T")
Tables = dict[str, Table]
Hashes = Callable[[Table], np.ndarray]  # equal for the rows that belong together

TITLE = "Regrouping the partitions"
SALT = 7000  # of its own, so that a row's partition says nothing of its bucket, its fold or its place in a sample


@dataclass(frozen=True, eq=False)
class Regrouped:
    """Tables whose first partitions belong together, as do their second ones, and so on. Some may be empty."""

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
        return cls({name: _regrouped(each, by, count, workers) for name, each in tables.items()}, workers)

    def from_largest(self, function: Callable[[Tables], T]) -> T:
        """Call a function on those partitions that have the most rows between them."""
        item = self._items[np.sum([each.sizes for each in self.tables.values()], axis=0).argmax()]
        call = self._reader(function)
        return call(item) if self.workers is None else next(self.workers.each(call, [item]))

    def changed(self, change: Callable[[Tables], Tables]) -> dict[str, Partitions]:
        """`change` gets the partitions that belong together, and gives each of them back with the same rows."""
        call = self._reader(change)
        items = list(map(call, self._items)) if self.workers is None else self.workers.keep(TITLE, call, self._items)
        return {name: replace(each, items=items, read=itemgetter(name)) for name, each in self.tables.items()}

    @property
    def _items(self) -> list[tuple[Any, ...]]:
        return list(zip(*(each.items for each in self.tables.values()), strict=True))

    def _reader(self, function: Callable[[Tables], T]) -> Callable[[tuple[Any, ...]], T]:
        reads = {name: each.read for name, each in self.tables.items()}
        return lambda items: function({name: reads[name](item) for name, item in zip(reads, items, strict=True)})


class _Sorted(NamedTuple):
    """A partition, with its rows in the order of the new partitions that they go to."""

    table: Table
    starts: np.ndarray  # of each new partition's rows, and then the end

    def bound_for(self, place: int) -> Table:
        return self.table.take(np.arange(self.starts[place], self.starts[place + 1]))


def _regrouped(table: Partitions, by: Hashes, count: int, workers: Workers) -> Partitions:
    def sort(part: Table) -> _Sorted:
        places = (mix(by(part), SALT) % np.uint64(count)).astype(np.intp)
        order = np.argsort(places, kind="stable")
        return _Sorted(part.take(order), np.searchsorted(places[order], np.arange(count + 1)))

    def join(pieces: list[Table]) -> Table:
        return replace(Table.joined(pieces).in_order(), is_part=count > 1)

    kept = workers.keep(TITLE, table.reader(sort), table.items)
    sizes = np.sum(list(workers.each(lambda each: np.diff(each.starts), kept)), axis=0).tolist()
    items = workers.exchange(TITLE, kept, _Sorted.bound_for, join, count)
    return replace(table, items=items, read=lambda part: part, sizes=sizes, workers=workers)
