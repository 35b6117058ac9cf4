"""Cuts a Parquet data set into partitions that are read one at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from auditor.inputs import columnar
from auditor.inputs.files import file_digest, reading
from auditor.inputs.frames import plain_frame
from auditor.inputs.table import Table
from auditor.workers.base import Workers

ROWS_IN_MEMORY, CELLS_IN_MEMORY = 2_000_000, 100_000_000  # a data set with more of either is partitioned
PARTITION_ROWS, PARTITION_CELLS = 500_000, 10_000_000
SAMPLE_ROWS = 200_000


@dataclass(frozen=True)
class Partition:
    path: Path
    pieces: list[columnar.Piece]
    numeric_keys: list[str]
    expected: list[str]
    start: int  # the rows before it

    def read(self) -> Table:
        with reading(self.path):
            arrow = columnar.read_pieces(self.path, self.pieces, self.numeric_keys)
        frame = plain_frame(arrow, self.path.name, self.expected)
        return Table(frame, self.path.name, "", self.start + 1 + np.arange(len(frame)))


@dataclass(frozen=True)
class PartitionedTable:
    partitions: list[Partition]
    sample: Table  # drawn from every partition, and with the digest of the whole


def partition(path: Path, expected: Collection[str], workers: Workers) -> PartitionedTable | None:
    """None for a file that is no Parquet, or that fits in memory (on a cluster, that is one partition)."""
    with reading(path) as reader:
        pieces = columnar.row_groups(path) if reader is columnar else []
        if not (rows := sum(piece.rows for piece in pieces)):
            return None
        width, numeric_keys = len(columnar.names(path)), columnar.numeric_keys(path)
    fits = rows <= min(ROWS_IN_MEMORY, CELLS_IN_MEMORY // width)
    if fits and not workers.are_remote:
        return None
    batches = [pieces] if fits else list(_batches(pieces, min(PARTITION_ROWS, PARTITION_CELLS // width)))
    starts = np.cumsum([0, *(sum(piece.rows for piece in batch) for batch in batches)]).tolist()
    partitions = [
        Partition(path, each, numeric_keys, list(expected), at) for each, at in zip(batches, starts, strict=False)
    ]
    share = 1 if fits else SAMPLE_ROWS / rows
    samples = workers.map("Reading the partitions", lambda each: _sample(each, share), partitions)
    frame = pd.concat([each.frame for each in samples], ignore_index=True)
    lines, digest = np.concatenate([each.lines for each in samples]), file_digest(path, columnar.parts(path))
    return PartitionedTable(partitions, replace(samples[0], frame=frame, lines=lines, digest=digest))


def _batches(pieces: list[columnar.Piece], rows: int) -> Iterator[list[columnar.Piece]]:
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        if (size := size + piece.rows) >= rows:
            yield batch
            batch, size = [], 0
    if size:
        yield batch


def _sample(partition: Partition, share: float) -> Table:
    table = partition.read()
    return table.take(np.flatnonzero(np.random.default_rng(partition.start).random(len(table.frame)) < share))
