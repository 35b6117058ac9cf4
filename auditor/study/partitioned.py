"""A set that is too large for memory. Each partition is read and scored once, and then stays with the workers."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from auditor.inputs.partitions import Partitions
from auditor.inputs.table import Table
from auditor.stats.resampling import Resampler
from auditor.study.parts import Part, Parts, T, Visit
from auditor.study.preparation import Preparation
from auditor.study.rows import Rows
from auditor.workers.base import Workers

FEW_VALUES = 0.05  # a column of text with fewer distinct values than this share of its rows is stored as codes


class Partitioned(Parts):
    def __init__(self, source: Partitions, sample: Table, preparation: Preparation, workers: Workers) -> None:
        super().__init__(sample, preparation)
        self.count, self._workers = len(source.items), workers
        text = sample.frame.select_dtypes("str")
        self._coded = coded = [name for name in text if text[name].nunique() <= FEW_VALUES * len(text)]
        score = source.reader(lambda table: _scored(table, preparation, coded))
        self._kept = workers.keep("Scoring the partitions", score, source.items)

    def visit(self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool) -> Iterable[T]:
        return chain.from_iterable(self._workers.each(self._on_part(function, resampler, as_read), self._kept))

    def keep(self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool) -> Visit[T]:
        kept = self._workers.keep(
            "Going through the partitions", self._on_part(function, resampler, as_read), self._kept
        )
        return lambda visit: chain.from_iterable(self._workers.each(lambda found: [*map(visit, found)], kept))

    def _on_part(
        self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool
    ) -> Callable[[Part], list[T]]:
        """It gives one result or, for a part without rows, none."""
        score = self.preparation.score

        def on_part(part: Part) -> list[T]:
            rows = part.read if as_read else part.kept
            return [function(replace(rows, resampler=resampler, score=score))] if len(rows) else []

        return on_part

    def gathered(self, parts: list[Rows]) -> Rows:
        """In the order of the source, which regrouping does not keep."""
        rows = Rows.joined([part for part in parts if len(part)] or parts[:1])
        return _retyped(rows.take(np.argsort(rows.table.lines)), self._coded, "str")


def _scored(table: Table, preparation: Preparation, coded: list[str]) -> Part:
    read, kept = Part.of(table, preparation)
    kept = _retyped(kept, coded, "category")
    kept = replace(kept, labelled={name: kept.labels(name) for name in coded})
    return Part(kept if len(kept) == len(read) else _retyped(read, coded, "category"), kept)


def _retyped(rows: Rows, columns: list[str], dtype: str) -> Rows:
    return replace(rows, table=rows.table.with_columns({name: rows.frame[name].astype(dtype) for name in columns}))
