"""Tables that are read one partition at a time. A table in memory is a single partition."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, compress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from auditor.inputs import columnar
from auditor.inputs.files import file_digest, reading
from auditor.inputs.table import SourceTable, plain_frame
from auditor.stats.merging import add
from auditor.workers.base import Workers

T = TypeVar("T")

ROWS_IN_MEMORY, CELLS_IN_MEMORY = 2_000_000, 100_000_000  # a table with more of either is partitioned
PARTITION_ROWS, PARTITION_CELLS = 500_000, 10_000_000
SAMPLE_ROWS = 200_000


def fits_in_memory(rows: int, width: int) -> bool:
    return rows <= min(ROWS_IN_MEMORY, CELLS_IN_MEMORY // width)


def rows_in_partition(width: int) -> int:
    return min(PARTITION_ROWS, PARTITION_CELLS // width)


@dataclass(frozen=True, eq=False)
class Partitions:
    """A lazy table. Functions sent to workers must not refer to it, since its items belong to this process."""

    items: Sequence[Any]  # one for each partition: the argument of `read`
    read: Callable[[Any], SourceTable]
    sizes: Sequence[int]  # in rows
    width: int  # in columns
    digest: str
    workers: Workers | None = None  # none for a table in memory

    @classmethod
    def of(cls, table: SourceTable) -> "Partitions":
        return cls([None], lambda _: table, [len(table)], table.frame.shape[1], table.digest)

    @property
    def fits(self) -> bool:
        return fits_in_memory(sum(self.sizes), self.width)

    def reader(self, function: Callable[[SourceTable], T]) -> Callable[[Any], T]:
        """Return a function that reads an item's partition and applies `function` to it."""
        read = self.read
        return lambda item: function(read(item))

    def each(self, function: Callable[[SourceTable], T]) -> list[T]:
        if self.workers is None:
            return list(map(self.reader(function), self.items))
        return self.workers.map("Reading the partitions", self.reader(function), self.items)

    def fold(self, count: Callable[[SourceTable], T]) -> T:
        """Call `count` on each partition, and add up the results (see `stats.merging.add`)."""
        return reduce(add, self.each(count))

    def mapped(self, change: Callable[[SourceTable], SourceTable]) -> "Partitions":
        """Return the table with `change` applied lazily to each partition."""
        return replace(self, read=self.reader(change))

    def subset(self, rows: Callable[[SourceTable], np.ndarray], sizes: Sequence[int]) -> "Partitions":
        """Return the rows in the mask that `rows` gives. `sizes` is their number in each partition."""
        return replace(self.mapped(lambda part: part.take(np.flatnonzero(rows(part)))), sizes=sizes)

    def numbered(self, change: Callable[[SourceTable, int], SourceTable]) -> "Partitions":
        """Like `mapped`, but `change` also gets the number of rows before the partition."""
        read, starts = self.read, accumulate(self.sizes, initial=0)
        items = list(zip(self.items, starts, strict=False))
        return replace(self, items=items, read=lambda item: change(read(item[0]), item[1]))

    def settled(self) -> "Partitions":
        """Drop empty partitions, and load the table if it fits in memory. A cluster keeps a single partition."""
        used = replace(self, items=list(compress(self.items, self.sizes)), sizes=list(filter(None, self.sizes)))
        stays = not self.fits or (self.workers and self.workers.are_remote and len(used.items) == 1)
        return used if self.workers and stays else Partitions.of(used.gathered(lambda part: part))

    def gathered(self, pick: Callable[[SourceTable], SourceTable]) -> SourceTable:
        """Return what `pick` selects from each partition as one table, in source order."""
        return replace(SourceTable.joined(self.each(pick)).in_order(), digest=self.digest, is_part=False)

    @cached_property
    def sample(self) -> SourceTable:
        """All the rows if they fit in memory, and otherwise a seeded sample from every partition."""
        if self.fits or self.workers is None:
            return self.gathered(lambda part: part)
        share = SAMPLE_ROWS / sum(self.sizes)
        return replace(self.gathered(lambda part: _bernoulli_sample(part, share)), is_part=True)

    def every_value(self, column: str) -> SourceTable:
        """Return rows that between them hold every distinct value of a column."""
        return self.gathered(lambda part: part.take(np.flatnonzero(~part.frame[column].duplicated())))


def _bernoulli_sample(part: SourceTable, share: float) -> SourceTable:
    chances = np.random.default_rng(part.lines[:1] - 1).random(len(part))
    return part.take(np.flatnonzero(chances < share))


def parquet_partitions(path: Path, expected: Collection[str], workers: Workers) -> Partitions | None:
    """Return the partitions of a Parquet table, or None for another format or a table that is to be read whole.

    On a cluster, a table that fits in memory is one partition.
    """
    with reading(path) as reader:
        fragments = columnar.row_groups(path) if reader is columnar else []
        if not (rows := sum(fragment.rows for fragment in fragments)):
            return None
        width, numeric_keys = len(columnar.names(path)), columnar.numeric_keys(path)
    fits = fits_in_memory(rows, width)
    if fits and not workers.are_remote:
        return None

    def read(item: tuple[list[columnar.Fragment], int]) -> SourceTable:
        batch, start = item
        with reading(path):
            arrow = columnar.read_fragments(path, batch, numeric_keys)
        lines = start + 1 + np.arange(len(arrow))
        return SourceTable(plain_frame(arrow, path.name, expected), path.name, "", lines, is_part=not fits)

    batches = [fragments] if fits else list(_batches(fragments, rows_in_partition(width)))
    sizes = [sum(fragment.rows for fragment in batch) for batch in batches]
    items = list(zip(batches, accumulate(sizes, initial=0), strict=False))
    return Partitions(items, read, sizes, width, file_digest(path, columnar.data_files(path)), workers)


def _batches(fragments: list[columnar.Fragment], rows: int) -> Iterator[list[columnar.Fragment]]:
    batch, size = [], 0
    for fragment in fragments:
        batch.append(fragment)
        if (size := size + fragment.rows) >= rows:
            yield batch
            batch, size = [], 0
    if size:
        yield batch
