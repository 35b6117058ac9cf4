"""A set that is too large for memory. Each partition is read and scored once, and then stays with the workers."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from auditor.inputs.partitions import Partition, PartitionedTable
from auditor.stats.resampling import Resampler
from auditor.study.parts import Part, Parts, T
from auditor.study.preparation import Preparation
from auditor.study.rows import Rows
from auditor.workers.base import Workers

FEW_VALUES = 0.05  # a column of text with fewer distinct values than this share of its rows is stored as codes


class Partitioned(Parts):
    def __init__(self, source: PartitionedTable, preparation: Preparation, workers: Workers) -> None:
        super().__init__(source.sample, preparation)
        self.count = len(source.partitions)
        text = source.sample.frame.select_dtypes("str")
        self._coded = coded = [name for name in text if text[name].nunique() <= FEW_VALUES * len(text)]
        self._kept = workers.keep(lambda partition: _scored(partition, preparation, coded), source.partitions)

    def visit(self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool) -> Iterable[T]:
        score = self.preparation.score

        def on_rows(part: Part) -> list[T]:
            rows = part.read if as_read else part.kept
            return [function(replace(rows, resampler=resampler, score=score))] if len(rows) else []

        return (result for results in self._kept(on_rows) for result in results)

    def gathered(self, parts: list[Rows]) -> Rows:
        rows = Rows.joined([part for part in parts if len(part)] or parts[:1])
        return _retyped(rows, self._coded, "str")


def _scored(partition: Partition, preparation: Preparation, coded: list[str]) -> Part:
    read, kept = Part.of(preparation.rows(partition.read(), partition.start))
    if len(kept):
        kept = replace(kept, scored=preparation.score(kept.outcomes, kept.table))
    kept = _retyped(kept, coded, "category")
    kept = replace(kept, labelled={name: kept.labels(name) for name in coded})
    return Part(kept if len(kept) == len(read) else _retyped(read, coded, "category"), kept)


def _retyped(rows: Rows, columns: list[str], dtype: str) -> Rows:
    return replace(rows, table=rows.table.with_columns({name: rows.frame[name].astype(dtype) for name in columns}))
