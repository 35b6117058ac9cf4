"""One of a study's sets: training, validation, test or monitoring."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from auditor.errors import InputError
from auditor.stats.merging import Distinct, add
from auditor.stats.resampling import BUCKETS, Resampler, fingerprint
from auditor.study.exclusions import REASONS, Exclusion
from auditor.study.once import once
from auditor.study.parts import Parts
from auditor.study.rows import Rows, Source
from auditor.study.sampling import SEARCH_ROWS, Draw

T = TypeVar("T")
HASHES_AT_ONCE = 20_000_000  # more are counted a slice at a time, to bound memory


class Dataset(Source):
    """Analyses reach its rows in two ways: all of them by `fold` and `tally`, or a seeded `sample`."""

    def __init__(self, role: str, parts: Parts, *, as_read: bool = False) -> None:
        self.role, self.name, self.digest = role, parts.table.name, parts.table.digest
        self.has_outcomes, self.has_predictions = parts.preparation.has_outcomes, parts.preparation.has_predictions
        self._parts, self._as_read, self._task = parts, as_read, parts.preparation.predictor.task
        self.card, self.exempt_from_privacy = self._task.card, self._task.breakdowns

        def count(rows: Rows) -> tuple[np.ndarray, dict[str, int]]:
            return np.bincount(rows.exclusion, minlength=len(Exclusion)), dict.fromkeys(rows.frame, 1)

        counts, columns = reduce(add, parts.visit(count, None, True))
        self.columns = list(columns)
        self.excluded = {} if as_read else {reason: int(counts[reason]) for reason in REASONS if counts[reason]}
        self._size = int(counts.sum()) - sum(self.excluded.values())
        if not self._size:
            why = " ".join(f"{REASONS[reason]} ({count:,})." for reason, count in self.excluded.items())
            raise InputError(f"{self.name}: no row of the {role} set is left to audit. {why} Give a table with rows.")
        self.resampler = self._resampler()

    def __len__(self) -> int:
        return self._size

    def __getstate__(self) -> dict[str, Any]:
        """A worker is handed one partition, and has no use for the others."""
        return vars(self) | {"_parts": None}

    @property
    def partitions(self) -> int:
        return self._parts.count

    def fold(self, count: Callable[[Rows], T]) -> T:
        return reduce(add, self._parts.visit(count, getattr(self, "resampler", None), self._as_read))

    def count_distinct(self, hashes: Callable[[Rows], np.ndarray]) -> int:
        slices = 1 + len(self) // HASHES_AT_ONCE

        def in_slice(index: int) -> int:
            return len(self.fold(lambda rows: Distinct.of((each := hashes(rows))[each % np.uint64(slices) == index])))

        return sum(map(in_slice, range(slices)))

    @once
    def sample(self, size: int) -> Rows:
        """About `size` rows at random, with the classes in proportion; all of them if there are no more."""
        return self._sample(Draw(self._task, size, enrich=False))

    @once
    def enriched_sample(self, size: int) -> Rows:
        """Like `sample`, with more cases of rare classes, and weights that undo this."""
        return self._sample(Draw(self._task, size, enrich=True))

    def _sample(self, draw: Draw) -> Rows:
        if len(self) <= draw.size:
            return self._parts.gathered(self.fold(lambda rows: [rows]))
        return draw.from_(self, self._parts.gathered)

    def stand_in(self) -> Rows | None:
        return self.sample(SEARCH_ROWS) if self.partitions > 1 else None

    @property
    @once
    def example(self) -> Rows:
        """A few rows, to see what the set has: `example.cases.has("probability")`."""
        rows = self.sample(SEARCH_ROWS)
        return rows.take(np.arange(min(len(rows), 2)))

    @property
    @once
    def as_read(self) -> "Dataset":
        """The set with its excluded rows, which `Rows.exclusion` marks. Outcomes and predictions may be NaN."""
        return Dataset(self.role, self._parts, as_read=True) if self.excluded else self

    def _resampler(self) -> Resampler:
        task, settings = self._task, self.card.evaluation

        def census(rows: Rows) -> tuple[Any, ...]:
            outcomes = np.zeros(len(rows)) if rows.outcomes.actual is None else task.outcome_keys(rows.outcomes)
            return fingerprint(rows.unit, outcomes), np.count_nonzero(rows.unit != rows.key)

        cases, rows_in_larger_units = self.fold(census)
        units = self.count_distinct(lambda rows: rows.unit) if rows_in_larger_units else len(self)
        few = self.fold(lambda rows: Distinct.of(rows.unit)) if units <= BUCKETS else None
        return Resampler.of(cases, few, len(self) / units, settings.seed, settings.confidence)
