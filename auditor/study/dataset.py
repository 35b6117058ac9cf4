"""One of a study's sets (training, validation, test or monitoring): how its rows are stored, read and sampled."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from math import ceil
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.inputs.partitions import Partitions
from auditor.inputs.strings import as_strings, string_columns
from auditor.inputs.table import SourceTable
from auditor.stats.merging import Distinct, add
from auditor.stats.resampling import BUCKETS, Resampler, autocorrelation_inflation, fingerprint, splitmix64
from auditor.study.memoize import memoize
from auditor.study.predictor import unpredicted
from auditor.study.preparation import REASONS, ExclusionReason, Preparation
from auditor.study.rows import Rows, RowSource
from auditor.tasks.base import Task
from auditor.workers.base import Workers

SEARCH_ROWS = 50_000  # the most that a search for leaks, slices or proxies reads
Hashes = Callable[[Rows], np.ndarray]  # well mixed, so that they spread evenly
Mask = Callable[[Rows], np.ndarray]
HASHES_AT_ONCE = 5_000_000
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

    @classmethod
    def within(cls, rows: Rows, mask: Mask) -> "PreparedPartition":
        taken = rows.take(mask(rows))
        taken = replace(taken, exclusion=np.zeros(len(taken), np.int8), taken_from=None)
        return cls(taken, taken)


class RowStore(ABC):
    """Holds a set's rows. `table` is the whole table or, where that is too large, a sample of it."""

    count = 1

    def __init__(self, table: SourceTable, preparation: Preparation) -> None:
        self.table, self.preparation = table, preparation
        self._select: Callable[[PreparedPartition], PreparedPartition] = lambda part: part

    @abstractmethod
    def visit(self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool) -> Iterable[T]:
        """Return `function` of each non-empty partition."""

    @abstractmethod
    def keep(self, function: Callable[[Rows], T], resampler: Resampler | None, as_read: bool) -> Visit[T]:
        """Like `visit`, but leave the results with the workers and return a function that maps over them."""

    def subset(self, mask: Mask, as_read: bool) -> Self:
        """Return a store of the masked rows, none of which is excluded."""
        other = copy(self)
        vars(other).pop("_once", None)
        other._select = lambda part: PreparedPartition.within(part.read if as_read else part.kept, mask)
        return other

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
        part = self._selected()
        return replace(part.read if as_read else part.kept, resampler=resampler, score=self.preparation.score)

    @memoize
    def _selected(self) -> PreparedPartition:
        return self._select(self._part)


class PartitionedStore(RowStore):
    """A set that is too large for memory. Each partition is read and scored once, and stays with the workers."""

    def __init__(self, source: Partitions, sample: SourceTable, preparation: Preparation, workers: Workers) -> None:
        super().__init__(sample, preparation)
        self.count, self._workers = len(source.items), workers
        most = MAX_CATEGORICAL_SHARE * len(sample)
        self._coded = coded = [name for name in string_columns(sample.frame) if sample.frame[name].nunique() <= most]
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
        score, select = self.preparation.score, self._select

        def on_part(whole: PreparedPartition) -> list[T]:
            part = select(whole)
            rows = part.read if as_read else part.kept
            return [function(replace(rows, resampler=resampler, score=score))] if len(rows) else []

        return on_part

    def gathered(self, parts: list[Rows]) -> Rows:
        """Concatenate rows in the source's order, which repartitioning does not keep."""
        rows = Rows.joined([part for part in parts if len(part)] or parts[:1])
        return _retyped(rows.take(np.argsort(rows.table.lines)), self._coded, as_strings)


def _scored(table: SourceTable, preparation: Preparation, coded: list[str]) -> PreparedPartition:
    read, kept = PreparedPartition.of(table, preparation)
    kept = _retyped(kept, coded, _as_category)
    kept = replace(kept, labelled={name: kept.labels(name) for name in coded})
    return PreparedPartition(kept if len(kept) == len(read) else _retyped(read, coded, _as_category), kept)


def _as_category(column: pd.Series) -> pd.Series:
    return column.astype("category")


def _retyped(rows: Rows, columns: list[str], convert: Callable[[pd.Series], pd.Series]) -> Rows:
    return replace(rows, table=rows.table.with_columns({name: convert(rows.frame[name]) for name in columns}))


@dataclass(frozen=True)
class Sampler:
    """Bottom-k stratified sampling on row hashes: the same cases are drawn in any row order or partitioning."""

    task: Task
    size: int
    enrich: bool

    def draw(self, source: RowSource, gather: Callable[[list[Rows]], Rows]) -> Rows:
        counts = source.fold(lambda rows: np.bincount(self._strata(rows), minlength=len(self.task.classes) + 1))
        quotas = proportional = np.ceil(counts * self.size / counts.sum()).astype(np.intp)
        if self.enrich:
            quotas = np.maximum(quotas, np.minimum(counts, self.size // (2 * np.count_nonzero(counts))))

        def lowest(rows: Rows) -> tuple[list[np.ndarray], ...]:
            priority, strata = self._priority(rows), self._strata(rows)
            return tuple([_lowest(priority[strata == stratum], quota)] for stratum, quota in enumerate(quotas))

        candidates = zip(source.fold(lowest), quotas, strict=True)
        cutoffs = np.array(
            [_lowest(np.concatenate(each), quota).max(initial=0) for each, quota in candidates], np.uint64
        )
        sample = gather(source.fold(lambda rows: [rows.take(self._priority(rows) <= cutoffs[self._strata(rows)])]))
        if (quotas == proportional).all():
            return sample
        return sample.reweighted((counts / np.maximum(quotas, 1) * quotas.sum() / counts.sum())[self._strata(sample)])

    def _priority(self, rows: Rows) -> np.ndarray:
        return splitmix64(rows.unit if self.task.needs_whole_units else rows.key, 1000 + self.task.card.evaluation.seed)

    def _strata(self, rows: Rows) -> np.ndarray:
        strata = self.task.strata(rows.outcomes)
        return np.zeros(len(rows), np.intp) if strata is None else strata


def _lowest(values: np.ndarray, count: int) -> np.ndarray:
    return values if len(values) <= count else np.partition(values, count)[:count].copy()


class Dataset(RowSource):
    """A set of rows. Analyses read all of them through `fold` and `tally`, or take a seeded `sample`."""

    def __init__(self, role: str, parts: RowStore, *, as_read: bool = False) -> None:
        self.role, self.name, self.digest = role, parts.table.name, parts.table.digest
        self.skipped, self.texts = parts.table.skipped, parts.preparation.texts
        self.has_outcomes, self.has_predictions = parts.preparation.has_outcomes, parts.preparation.has_predictions
        self._parts, self._as_read, self._task = parts, as_read, parts.preparation.predictor.task
        self.card, self.breakdowns = self._task.card, self._task.breakdowns

        def count(rows: Rows) -> tuple[np.ndarray, dict[str, int]]:
            return np.bincount(rows.exclusion, minlength=len(ExclusionReason)), dict.fromkeys(rows.frame, 1)

        counts, columns = reduce(add, parts.visit(count, None, True))
        self.columns = list(columns)
        self.excluded = {} if as_read else {reason: int(counts[reason]) for reason in REASONS if counts[reason]}
        self._size = int(counts.sum()) - sum(self.excluded.values())
        if not self._size:
            why = " ".join(f"{REASONS[reason]} ({count:,})." for reason, count in self.excluded.items())
            raise InputError(f"{self.name}: no row of the {role} set is left to audit. {why} Give a table with rows.")
        self._resampler: Resampler | None = None  # it is made from the rows, which are visited without it
        self._resampler = self.resampler = self._new_resampler()
        if self._task.resamples_time and role == "test" and self.has_outcomes and self.has_predictions and not as_read:
            self._resampler = self.resampler = replace(self.resampler, widening=self._autocorrelation_inflation())

    def __len__(self) -> int:
        return self._size

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the partitions, since a worker is handed its own."""
        return vars(self) | {"_parts": None}

    @property
    def partitions(self) -> int:
        return self._parts.count

    def fold(self, count: Callable[[Rows], T]) -> T:
        return reduce(add, self._parts.visit(count, self._resampler, self._as_read))

    def subset(self, role: str, mask: Mask) -> "Dataset":
        """Return the masked rows as a set of their own."""
        return Dataset(role, self._parts.subset(mask, self._as_read))

    def count_distinct(self, hashes: Hashes) -> int:
        return sum(map(len, self._distinct_by_range(hashes, len(self))))

    def in_common(self, other: "Dataset", hashes: Hashes) -> Distinct:
        """Return the hashes that occur in both sets."""
        rows = max(len(self), len(other))
        pairs = zip(self._distinct_by_range(hashes, rows), other._distinct_by_range(hashes, rows), strict=True)
        return Distinct(np.concatenate([ours.values[theirs.holds(ours.values)] for ours, theirs in pairs]))

    def _distinct_by_range(self, hashes: Hashes, rows: int) -> Iterator[Distinct]:
        """Yield the distinct hashes in ascending ranges, each small enough for memory given this many `rows`."""
        visit = self._parts.keep(lambda part: Distinct.of(hashes(part)).values, self._resampler, self._as_read)
        count = ceil(rows / HASHES_AT_ONCE)
        for index in range(count):
            yield Distinct.of(np.concatenate(list(visit(partial(_in_range, index, count)))))

    @memoize
    def sample(self, size: int) -> Rows:
        """Return a stratified sample of about `size` rows, or all rows if there are no more."""
        return self._sample(Sampler(self._task, size, enrich=False))

    @memoize
    def enriched_sample(self, size: int) -> Rows:
        """Like `sample`, but oversample rare classes and correct for that with weights."""
        return self._sample(Sampler(self._task, size, enrich=True))

    def _sample(self, sampler: Sampler) -> Rows:
        if len(self) <= sampler.size:
            return self._parts.gathered(self.fold(lambda rows: [rows]))
        return sampler.draw(self, self._parts.gathered)

    def histogram_sample(self) -> Rows | None:
        return self.sample(SEARCH_ROWS) if self.partitions > 1 else None

    @property
    @memoize
    def example(self) -> Rows:
        """A few rows, to see what the set has: `example.cases.has("probability")`."""
        rows = self.sample(SEARCH_ROWS)
        return rows.take(np.arange(min(len(rows), 2)))

    @property
    @memoize
    def as_read(self) -> "Dataset":
        """The set including the rows that `Rows.exclusion` marks. Outcomes and predictions may be NaN."""
        return Dataset(self.role, self._parts, as_read=True) if self.excluded else self

    def _new_resampler(self) -> Resampler:
        task, settings = self._task, self.card.evaluation

        def summarise(rows: Rows) -> tuple[Any, ...]:
            outcomes = task.outcome_keys(rows.outcomes) if rows.outcomes.has("actual") else np.zeros(len(rows))
            return fingerprint(rows.unit, outcomes), np.count_nonzero(rows.unit != rows.key)

        cases, rows_in_larger_units = self.fold(summarise)
        units = self.count_distinct(lambda rows: rows.unit) if rows_in_larger_units else len(self)
        few = self.fold(lambda rows: Distinct.of(rows.unit)) if units <= BUCKETS else None
        return Resampler.of(cases, few, len(self) / units, settings.seed, settings.confidence)

    def _autocorrelation_inflation(self) -> float:
        """Time blocks are resampled only when there are few series, so all errors fit in memory."""
        signed_loss = self._task.signed_loss
        time, errors = map(np.concatenate, self.fold(lambda rows: ([rows.times], [signed_loss(rows.cases)])))
        return autocorrelation_inflation(time, errors, self.resampler.buckets)


def _in_range(index: int, count: int, ordered: np.ndarray) -> np.ndarray:
    """Return the sorted hashes in one of `count` equal ranges, as a copy that keeps no memory map open."""
    starts = np.array([2**64 * each // count for each in range(count)], np.uint64)
    return np.split(ordered, np.searchsorted(ordered, starts[1:]))[index].copy()
