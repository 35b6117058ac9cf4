"""Turns a table, or one of its partitions, into rows that can be measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from auditor.inputs.table import Table
from auditor.inputs.values import as_times
from auditor.stats.cases import Cases
from auditor.stats.resampling import mix
from auditor.study.exclusions import exclusions
from auditor.study.predictor import Predictor, unpredicted
from auditor.study.rows import Rows
from auditor.tasks import columns


@dataclass(frozen=True)
class Preparation:
    """What a set has is settled once, so that all of its partitions are read alike."""

    predictor: Predictor
    has_outcomes: bool
    has_predictions: bool

    @classmethod
    def of(cls, predictor: Predictor, table: Table) -> Self:
        target = predictor.task.columns.target
        has_outcomes = target in table.frame and bool(table.frame[target].notna().any())
        return cls(predictor, has_outcomes, predictor.has_inputs_in(table))

    def rows(self, table: Table, start: int = 0) -> Rows:
        """Every row, with the excluded ones marked. `start` is the first one's position in its set."""
        task = self.predictor.task
        table, named = task.with_breakdowns(table), task.columns
        frame = table.frame
        facts = task.facts(table).replace(weight=columns.weights(table, named.weight))
        if not self.has_outcomes:
            facts = facts.replace(actual=None)
        key = columns.hashed(frame[named.id]) if named.id in frame else mix(start + np.arange(len(frame)))
        unit = task.units(table)
        entity = columns.hashed(frame[named.entity]) if named.entity in frame else None
        time = as_times(table, named.time, named.time_format).to_numpy() if named.time and named.time in frame else None
        exclusion = exclusions(task.card, table, facts, time, self._lacks_prediction(facts, table))
        return Rows(table, facts, key, key if unit is None else np.where(unit, unit, key), entity, time, exclusion)

    def _lacks_prediction(self, facts: Cases, table: Table) -> np.ndarray | None:
        predictor = self.predictor
        if not self.has_predictions or predictor.model or predictor.task.may_lack_predictions:
            return None
        return unpredicted(predictor.from_columns(facts, table))

    def score(self, facts: Cases, table: Table) -> Cases:
        return self.predictor(facts, table) if self.has_predictions else facts
