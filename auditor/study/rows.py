"""Rows in memory: a partition of a set, or a sample of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_labels
from auditor.stats.cases import Cases, concatenate_parts
from auditor.stats.merging import MapReduce
from auditor.stats.metric import Metric, Term
from auditor.stats.resampling import Resampler, splitmix64
from auditor.stats.sums import ResampledSums, tally
from auditor.study.memoize import memoize
from auditor.tasks.columns import first_filled

T = TypeVar("T")
View = Callable[["Rows"], Cases]  # whose predictions to measure: the model's, a baseline's, a scenario's


@dataclass(frozen=True, eq=False)
class Grouper:
    """Assigns each row to one of `size` groups."""

    size: int
    codes: Callable[["Rows"], np.ndarray]

    def remembered(self, rows: "Rows") -> np.ndarray:
        """Return `codes(rows)`, cached on the rows."""
        return _compact_codes(rows, self).astype(np.intp)


@memoize
def _compact_codes(rows: "Rows", split: Grouper) -> np.ndarray:
    return split.codes(rows).astype(np.min_scalar_type(-split.size))  # signed, for -1


NO_FOLD = -1  # in a cross-validated study, of a row that is in none
ROW_ARRAYS = ("unit", "entity", "time", "exclusion")
WHOLE = Grouper(1, lambda rows: np.zeros(len(rows), np.intp))


class RowSource(ABC):
    """Rows that can be aggregated: a whole set, or a part of one."""

    resampler: Resampler

    @abstractmethod
    def fold(self, count: Callable[["Rows"], T]) -> T:
        """Map `count` over the partitions and merge the results with `stats.merging.add`."""

    def histogram_sample(self) -> "Rows | None":
        """Return a sample from which to choose histogram bins, or None where exact ranks are affordable."""
        return None

    def map_reduce(self, by: Grouper = WHOLE, view: View | None = None) -> MapReduce:
        cases, codes = view or (lambda rows: rows.cases), by.codes
        sample = self.histogram_sample()

        def run(count: Callable[[Cases, np.ndarray], T]) -> T:
            return self.fold(lambda rows: count(cases(rows), codes(rows)))

        return MapReduce(run, by.size, None if sample is None else cases(sample))

    def tally(self, wanted: Iterable[Metric | Term], by: Grouper = WHOLE, view: View | None = None) -> ResampledSums:
        """Return the resampled sums of these metrics and terms by group, for the model's predictions or for `view`."""
        return tally(self.map_reduce(by, view), self.resampler, wanted)


@dataclass(frozen=True, eq=False)
class Rows(RowSource):
    table: SourceTable
    outcomes: Cases  # not yet in buckets; analyses use `facts` or `cases`
    unit: np.ndarray  # a hash of each row's resampling unit
    entity: np.ndarray | None  # a hash of each row's entity (0 where blank)
    time: np.ndarray | None  # UTC datetime64 or period numbers (NaT or NaN where blank)
    exclusion: np.ndarray  # why the row is left out of the measures; 0 where it is not
    resampler: Resampler | Any = None  # the set's, like `score`; a partition is stored without them
    score: Callable[[Cases, SourceTable], Cases] | Any = None
    scored: Cases | None = None  # the predictions of a partition, which is scored as it is read
    labelled: Mapping[str, pd.Categorical] = field(default_factory=dict)  # a partition's cached `labels`
    taken_from: tuple["Rows", np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self.unit)

    @property
    def frame(self) -> pd.DataFrame:
        return self.table.frame

    @property
    def key(self) -> np.ndarray:
        """A hash of each row's id, or else of its position in its set."""
        return self.table.derived["key"]

    @property
    @memoize
    def facts(self) -> Cases:
        """The cases without predictions. The model is not called."""
        return self.outcomes.replace(bucket=self.resampler.bucket_of(self.unit))

    @property
    @memoize
    def cases(self) -> Cases:
        """The cases with the model's predictions. A table is scored once, however many samples are taken."""
        if self.scored is not None:
            return self.scored.replace(bucket=self.facts.bucket, weight=self.outcomes.weight)
        if self.taken_from is None:
            return self.score(self.facts, self.table)
        parent, rows = self.taken_from
        return parent.cases.take(rows).replace(weight=self.outcomes.weight)

    @property
    def times(self) -> np.ndarray:
        """`time`, for a caller that knows the set to have a time column."""
        assert self.time is not None
        return self.time

    @property
    def entities(self) -> np.ndarray:
        """`entity`, for a caller that knows the set to have an entity column."""
        assert self.entity is not None
        return self.entity

    @property
    def cv_fold(self) -> np.ndarray:
        """Each row's fold, in a cross-validated study."""
        return self.outcomes.extra["fold"]

    def outside_folds(self) -> "Rows":
        """Return the rows as the model itself predicts them, and not its copies. Never score that against outcomes."""
        if not self.outcomes.has("fold"):
            return self
        outcomes = self.outcomes.with_extra(fold=np.full(len(self), NO_FOLD))
        return replace(self, outcomes=outcomes, scored=None, taken_from=None)

    @property
    def person(self) -> np.ndarray:
        """A hash of each row's person: the entity where there is one, else the row."""
        return first_filled(self.entity, self.key)

    def people(self, which: np.ndarray) -> int:
        """Return the number of distinct people among the selected rows."""
        return len(np.unique(self.person[which]))

    @memoize
    def labels(self, column: str) -> pd.Categorical:
        return self.labelled[column] if column in self.labelled else as_labels(self.frame[column])

    def fold(self, count: Callable[["Rows"], T]) -> T:
        return count(self)

    def folds(self, count: int, salt: int = 0) -> np.ndarray:
        """Return a random fold from 0 to count - 1 for each row. All rows of a unit share a fold."""
        return (splitmix64(self.unit, 100 + salt) % np.uint64(count)).astype(np.intp)

    def take(self, which: np.ndarray) -> "Rows":
        """Select rows by position or by mask."""
        rows = np.flatnonzero(which) if which.dtype == bool else which
        arrays = {name: getattr(self, name) for name in ROW_ARRAYS}
        taken: dict[str, Any] = {name: None if values is None else values[rows] for name, values in arrays.items()}
        taken |= {"taken_from": (self, rows)} if self.scored is None else {"scored": self.scored.take(rows)}
        return replace(self, table=self.table.take(rows), outcomes=self.outcomes.take(rows), labelled={}, **taken)

    def known(self) -> "Rows":
        """Return the rows without the censored ones, for whatever reads outcomes and not the weights."""
        return self if (is_known := self.outcomes.is_known).all() else self.take(is_known)

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        scored = [part.scored for part in parts if part.scored is not None]
        return replace(
            parts[0],
            table=SourceTable.joined([part.table for part in parts]),
            outcomes=Cases.joined([part.outcomes for part in parts]),
            scored=Cases.joined(scored) if len(scored) == len(parts) else None,
            labelled={},
            taken_from=None,
            **{name: concatenate_parts([getattr(part, name) for part in parts]) for name in ROW_ARRAYS},
        )

    def workpaper(self, which: np.ndarray, **added: Any) -> pd.DataFrame:
        """Return the selected rows with their source location. `added` holds extra columns for those rows."""
        table = self.take(which).table
        frame = table.with_columns({name.replace("_", " "): values for name, values in added.items()}).frame
        files, lines = table.sources()
        return pd.concat([pd.DataFrame({"source": files, f"source {table.unit}": lines}), frame], axis=1)

    def reweighted(self, factor: np.ndarray) -> "Rows":
        outcomes = self.outcomes.replace(weight=self.outcomes.weights * factor)
        return replace(self, outcomes=outcomes, taken_from=(self, np.arange(len(self))))
