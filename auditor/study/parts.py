"""Where a set's rows are held: in memory, or in partitions with the workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from auditor.inputs.table import Table
from auditor.stats.resampling import Resampler
from auditor.study.exclusions import Exclusion
from auditor.study.memoize import memoize
from auditor.study.predictor import unpredicted
from auditor.study.preparation import Preparation
from auditor.study.rows import Rows

T = TypeVar("T")
Visit = Callable[[Callable[[T], Any]], Iterable[Any]]  # calls a function on each of some values


class Part(NamedTuple):
    read: Rows
    kept: Rows  # without the excluded rows

    @classmethod
    def of(cls, table: Table, preparation: Preparation) -> "Part":
        read = preparation.rows(table)
        kept = replace(read.take(read.exclusion == 0), taken_from=None) if read.exclusion.any() else read
        if not (preparation.scores_on_load and len(kept)):
            return cls(read, kept)
        cases = preparation.score(kept.outcomes, kept.table)
        kept = replace(kept, scored=cases)
        may_be_nan = preparation.has_predictions and not preparation.predictor.task.may_lack_predictions
        if may_be_nan and (is_nan := unpredicted(cases)).any():
            exclusion = read.exclusion.copy()
            exclusion[np.flatnonzero(exclusion == 0)[is_nan]] = Exclusion.NO_PREDICTION
            return cls(replace(read, exclusion=exclusion), kept.take(~is_nan))
        return cls(kept if len(kept) == len(read) else read, kept)


class Parts(ABC):
    """`table` is the whole table or, where that is too large, a sample of it."""

    count = 1

    def __init__(self, table: Table, preparation: Preparation) -> None:
        self.table, self.preparation = table, preparation

    @abstractmethod
    def visit(self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool) -> Iterable[T]:
        """Call a function on the rows of each part that has any."""

    @abstractmethod
    def keep(self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool) -> Visit[T]:
        """Like `visit`, for results that are too large to hold together."""

    def gathered(self, parts: list[Rows]) -> Rows:
        """Rows that were taken from each part, as one."""
        return Rows.joined(parts)


class InMemory(Parts):
    def __init__(self, table: Table, preparation: Preparation) -> None:
        super().__init__(table, preparation)
        self._part = Part.of(table, preparation)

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
