"""Stores a set's rows: in memory, or in partitions with the workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from auditor.inputs.partitions import Partitions
from auditor.inputs.table import SourceTable
from auditor.stats.resampling import Resampler
from auditor.study.memoize import memoize
from auditor.study.predictor import unpredicted
from auditor.study.preparation import ExclusionReason, Preparation
from auditor.study.rows import Rows
from auditor.workers.base import Workers

T = TypeVar("T")
Visit = Callable[[Callable[[T], Any]], Iterable[Any]]  # calls a function on each of some values
MAX_CATEGORICAL_SHARE = 0.05  # distinct values per row, up to which a text column is stored as categorical


class PreparedPartition(NamedTuple):
    """One partition's rows, before and after exclusions."""

    read: Rows
    kept: Rows  # without the excluded rows

    @classmethod
    def of(cls, table: SourceTable, preparation: Preparation) -> "PreparedPartition":
        read = preparation.rows(table)
        kept = replace(read.take(read.exclusion == 0), taken_from=None) if read.exclusion.any() else read
        if not (preparation.scores_on_load and len(kept)):
            return cls(read, kept)
        cases = preparation.score(kept.outcomes, kept.table)
        kept = replace(kept, scored=cases)
        may_be_nan = preparation.has_predictions and not preparation.predictor.task.may_lack_predictions
        if may_be_nan and (is_nan := unpredicted(cases)).any():
            exclusion = read.exclusion.copy()
            exclusion[np.flatnonzero(exclusion == 0)[is_nan]] = ExclusionReason.NO_PREDICTION
            return cls(replace(read, exclusion=exclusion), kept.take(~is_nan))
        return cls(kept if len(kept) == len(read) else read, kept)


class RowStore(ABC):
    """Holds a set's rows. `table` is the whole table or, where that is too large, a sample of it."""

    count = 1

    def __init__(self, table: SourceTable, preparation: Preparation) -> None:
        self.table, self.preparation = table, preparation

    @abstractmethod
    def visit(self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool) -> Iterable[T]:
        """Return `function` of each non-empty partition."""

    @abstractmethod
    def keep(self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool) -> Visit[T]:
        """Like `visit`, but leave the results with the workers and return a function that maps over them."""

    def gathered(self, parts: list[Rows]) -> Rows:
        """Concatenate rows that were taken from the partitions."""
        return Rows.joined(parts)


class InMemoryStore(RowStore):
    def __init__(self, table: SourceTable, preparation: Preparation) -> None:
        super().__init__(table, preparation)
        self._part = PreparedPartition.of(table, preparation)

    def visit(self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool) -> Iterable[T]:
        rows = self._rows(resampler, as_read)
        return [function(rows)] if len(rows) else []

    def keep(self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool) -> Visit[T]:
        results = self.visit(function, resampler, as_read)
        return lambda visit: map(visit, results)

    @memoize
    def _rows(self, resampler: Resampler | None, as_read: bool) -> Rows:
        rows = self._part.read if as_read else self._part.kept
        return replace(rows, resampler=resampler, score=self.preparation.score)


class PartitionedStore(RowStore):
    """A set that is too large for memory. Each partition is read and scored once, and stays with the workers."""

    def __init__(self, source: Partitions, sample: SourceTable, preparation: Preparation, workers: Workers) -> None:
        super().__init__(sample, preparation)
        self.count, self._workers = len(source.items), workers
        text = sample.frame.select_dtypes("str")
        self._coded = coded = [name for name in text if text[name].nunique() <= MAX_CATEGORICAL_SHARE * len(text)]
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
    ) -> Callable[[PreparedPartition], list[T]]:
        """Wrap `function` to return a list of one result, or an empty list for an empty partition."""
        score = self.preparation.score

        def on_part(part: PreparedPartition) -> list[T]:
            rows = part.read if as_read else part.kept
            return [function(replace(rows, resampler=resampler, score=score))] if len(rows) else []

        return on_part

    def gathered(self, parts: list[Rows]) -> Rows:
        """Concatenate rows in the source's order, which repartitioning does not keep."""
        rows = Rows.joined([part for part in parts if len(part)] or parts[:1])
        return _retyped(rows.take(np.argsort(rows.table.lines)), self._coded, "str")


def _scored(table: SourceTable, preparation: Preparation, coded: list[str]) -> PreparedPartition:
    read, kept = PreparedPartition.of(table, preparation)
    kept = _retyped(kept, coded, "category")
    kept = replace(kept, labelled={name: kept.labels(name) for name in coded})
    return PreparedPartition(kept if len(kept) == len(read) else _retyped(read, coded, "category"), kept)


def _retyped(rows: Rows, columns: list[str], dtype: str) -> Rows:
    return replace(rows, table=rows.table.with_columns({name: rows.frame[name].astype(dtype) for name in columns}))
