"""One of a study's sets: training, validation, test or monitoring."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from auditor.card.schema import Card
from auditor.errors import InputError
from auditor.inputs.table import Table
from auditor.inputs.values import as_times
from auditor.stats.cases import Cases
from auditor.stats.merging import Distinct
from auditor.stats.resampling import BUCKETS, Resampler, fingerprint, mix
from auditor.study.exclusions import REASONS, Exclusion, exclusions
from auditor.study.once import once
from auditor.study.predictor import Predictor, unpredicted
from auditor.study.rows import Rows, Source
from auditor.study.sampling import sample
from auditor.tasks import columns

T = TypeVar("T")


class Dataset(Source):
    """Analyses reach its rows in two ways: all of them by `fold` and `tally`, or a seeded `sample`."""

    def __init__(self, role: str, table: Table, card: Card, predictor: Predictor) -> None:
        self.role, self.name, self.digest, self.card = role, table.name, table.digest, card
        self._predictor, self._task = predictor, predictor.task
        table = self._task.with_breakdowns(table)
        self.columns = list(table.frame.columns)
        self.exempt_from_privacy = self._task.breakdowns
        self.has_predictions = predictor.model is not None or predictor.has_columns_in(table)
        read = self._prepare(table)
        self.has_outcomes = read.outcomes.actual is not None
        counts = np.bincount(read.exclusion, minlength=len(Exclusion))
        self.excluded = {reason: int(counts[reason]) for reason in REASONS if counts[reason]}
        self._read = read
        self._rows = replace(read.take(read.exclusion == 0), taken_from=None) if self.excluded else read
        if not len(self):
            why = " ".join(f"{REASONS[reason]} ({count:,})." for reason, count in self.excluded.items())
            raise InputError(f"{self.name}: no row of the {role} set is left to audit. {why} Give a table with rows.")

    def _prepare(self, table: Table) -> Rows:
        named, frame, task = self.card.columns, table.frame, self._task
        facts = task.facts(table).replace(weight=columns.weights(table, named.weight))
        if facts.actual is not None and np.isnan(facts.actual).all():
            facts = facts.replace(actual=None)
        key = columns.hashed(frame[named.id]) if named.id in frame else mix(np.arange(len(frame)))
        unit = task.units(table)
        entity = columns.hashed(frame[named.entity]) if named.entity in frame else None
        time = as_times(table, named.time, named.time_format).to_numpy() if named.time and named.time in frame else None
        may_be_blank = self.has_predictions and self._predictor.model is None and not task.may_lack_predictions
        blank = unpredicted(self._predictor.from_columns(facts, table)) if may_be_blank and len(frame) else None
        exclusion = exclusions(self.card, table, facts, time, blank)
        return Rows(
            self, table, facts, key, key if unit is None else np.where(unit, unit, key), entity, time, exclusion
        )

    def __len__(self) -> int:
        return len(self._rows)

    def fold(self, count: Callable[[Rows], T]) -> T:
        return count(self._rows)

    def score(self, rows: Rows) -> Cases:
        return self._predictor(rows.facts, rows.table) if self.has_predictions else rows.facts

    @once
    def sample(self, size: int) -> Rows:
        """About `size` rows at random, with the classes in proportion; all of them if there are no more."""
        return sample(self._rows, size, self._task, self.card.evaluation.seed)

    @once
    def enriched_sample(self, size: int) -> Rows:
        """Like `sample`, with more cases of rare classes, and weights that undo this."""
        return sample(self._rows, size, self._task, self.card.evaluation.seed, enrich=True)

    @property
    def example(self) -> Rows:
        """A few rows, to see what the set has: `example.cases.has("probability")`."""
        return self._first_rows()

    @once
    def _first_rows(self) -> Rows:
        return self._rows.take(np.arange(min(len(self), 2)))

    @property
    @once
    def as_read(self) -> "Dataset":
        """The set with its excluded rows, which `Rows.exclusion` marks. Outcomes and predictions may be NaN."""
        if not self.excluded:
            return self
        whole = copy(self)
        vars(whole).pop("_once")
        whole._rows, whole.excluded = replace(self._read, origin=whole), {}
        return whole

    @property
    @once
    def resampler(self) -> Resampler:
        def census(rows: Rows) -> tuple[Any, ...]:
            outcomes = self._task.outcome_keys(rows.outcomes) if self.has_outcomes else np.zeros(len(rows))
            return fingerprint(rows.unit, outcomes), Distinct.of(rows.unit)

        cases, units = self.fold(census)
        rows_per_unit = len(self) / len(units)
        settings = self.card.evaluation
        few = Distinct(units.values[: BUCKETS + 1])
        return Resampler.of(cases, few, rows_per_unit, settings.seed, settings.confidence)
