"""The source of an audit's predictions, or of a baseline's: a model, or stored columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from auditor.card.data import Predictions
from auditor.errors import ModelError
from auditor.inputs.models import Model
from auditor.inputs.table import SourceTable
from auditor.stats.cases import Cases
from auditor.study.rows import NO_FOLD
from auditor.tasks.base import OutputSpec, PredictionSource, Sets, Task, blanks_hint, scoring, unscaled
from auditor.tasks.columns import is_filled
from auditor.wording import counted


def unpredicted(cases: Cases) -> np.ndarray:
    """Return a mask of the cases whose prediction is NaN."""
    outputs = [each for each in map(cases.get, ("predicted", "score", "probability")) if each is not None]
    return np.logical_or.reduce([np.isnan(each).reshape(len(cases), -1).any(axis=1) for each in outputs])


@dataclass(frozen=True, eq=False)
class Predictor:
    task: Task
    stored: Predictions
    model: Model | None
    threshold: float | None
    output: OutputSpec
    keeps_own_decisions: bool = False  # use the model's `predict`, since the card sets no threshold
    copies: Sequence["Predictor"] = ()  # by fold: each predicts the rows that it was fitted without

    @classmethod
    def of_model(cls, task: Task, model: Model | None) -> Self:
        is_overruled = task.card.decision.threshold is not None and task.threshold is not None
        return cls(task, task.columns, model, task.threshold, task.output, not is_overruled)

    @classmethod
    def of_baseline(cls, task: Task, place: int, model: Model | None, sets: Sets) -> Self:
        """Return a baseline's predictor. One without its own decision rule later gets the model's selection rate."""
        baseline, output = (
            task.card.baselines[place],
            task.describe(PredictionSource(task.card_file, model, place), sets),
        )
        is_own = baseline.threshold is None and output.has_own_rule
        return cls(task, baseline, model, output.threshold if is_own else baseline.threshold, output, is_own)

    def has_inputs_in(self, table: SourceTable) -> bool:
        return set(self.model.features or []) <= set(table.frame) if self.model else self.has_columns_in(table)

    def has_columns_in(self, table: SourceTable) -> bool:
        names = self.stored.stored
        return bool(names) and all(is_filled(table, name) for name in names)

    def from_columns(self, facts: Cases, table: SourceTable) -> Cases:
        cases = unscaled(self.task.from_columns(facts, table, self.stored), self.output.stored_scale, "predicted")
        return self.task.decide(cases, self.stored, self.threshold)

    def from_model(self, facts: Cases, frame: pd.DataFrame) -> Cases:
        """Return the cases with the model's predictions, which may be NaN. Raises ModelError if the model raises."""
        if self.model is None:
            raise ModelError("There is no model to call. Name its file under `model.path`.")
        if self.copies and len(facts):
            return self._out_of_fold(facts, frame)
        cases = self.task.decide(
            self.task.from_model(facts, frame, self.model, self.output), self.stored, self.threshold
        )
        return (
            self.task.with_own_decisions(cases, frame, self.model, self.output) if self.keeps_own_decisions else cases
        )

    def _out_of_fold(self, facts: Cases, frame: pd.DataFrame) -> Cases:
        """Predict each row by the copy for its fold. Rows in no fold, such as later data, go to the model itself."""
        folds = pd.Series(facts.extra["fold"]).groupby(facts.extra["fold"]).indices
        parts = []
        for fold, rows in folds.items():
            source = self if fold == NO_FOLD else self.copies[fold]
            predictor = replace(self, model=source.model, output=source.output, copies=())  # with this decision rule
            parts.append(predictor.from_model(facts.take(rows), frame.take(rows).reset_index(drop=True)))
        return Cases.joined(parts).take(np.argsort(np.concatenate(list(folds.values()))))

    def __call__(self, facts: Cases, table: SourceTable, allow_nan: bool = False) -> Cases:
        cases = self._checked_from_model(facts, table, allow_nan) if self.model else self.from_columns(facts, table)
        return unscaled(self.task.with_interval(cases, table, self.stored), self.output.stored_scale, "lower", "upper")

    def _checked_from_model(self, facts: Cases, table: SourceTable, allow_nan: bool) -> Cases:
        with scoring(table, self.model):
            cases = self.from_model(facts, table.frame)
        blank = unpredicted(cases)
        if blank.any() and (not allow_nan or (blank.all() and not table.is_part)):
            raise ModelError(
                f"{table.place(int(blank.argmax()))}: the model gives no prediction (NaN) here, "
                f"and for {'at least ' * table.is_part}{counted(int(blank.sum()), 'row')} in all."
                f"{blanks_hint(table, self.model)} Mend the model or these rows, or audit its stored predictions."
            )
        return cases
