"""A number for each case."""

from typing import ClassVar

import numpy as np
import pandas as pd

from auditor.card.data import SET_NAMES, Predictions
from auditor.card.read import CardFile
from auditor.inputs.models import Model
from auditor.inputs.table import Table
from auditor.inputs.values import as_numbers
from auditor.stats.cases import Cases
from auditor.stats.metrics import regression
from auditor.tasks import columns
from auditor.tasks.base import BuiltIn, Sets, Task
from auditor.tasks.number_outputs import describe_number, numbers_from
from auditor.tasks.outputs import OutputSpec, Subject
from auditor.tasks.traits import TaskName
from auditor.wording import number


class Regression(Task):
    name: ClassVar[TaskName] = "regression"
    headlines: ClassVar[tuple[str, ...]] = ("rmse",)
    key_metrics: tuple[str, ...] = ("rmse", "mae", "mean_error", "r2", "mean_prediction")

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        super().__init__(card_file, sets, model)
        self.metrics = regression.METRICS
        self._history_role, history = columns.history(sets, self.columns.target)
        known = self._outcomes(history)
        self._mean = _weighted_mean(known, columns.weights(history, self.columns.weight))
        self._typical = 0.0 if known is None or np.isnan(self._mean) else float(np.nanmedian(np.abs(known)))
        if known is None or not (known < 0).any():
            self.key_metrics = (*self.key_metrics, regression.observed_expected.name)
        self._refuse_swapped_ends(sets["test"].sample)
        self.output = self.describe(Subject(card_file, model), sets)

    def describe(self, subject: Subject, sets: Sets) -> OutputSpec:
        return describe_number(subject, sets["test"].sample, self.columns.target)

    def _refuse_swapped_ends(self, test: Table) -> None:
        """A few crossed intervals are the model's fault, and miss. Most of them are the card's."""
        for stored in (self.columns, *self.card.baselines):
            ends = self.with_interval(columns.outcomes_only(test, None), test, stored)
            if ends.has("lower") and (ends.lower > ends.upper).sum() > (ends.lower <= ends.upper).sum():
                problem = f"'{stored.lower}' is above '{stored.upper}' in most rows. Swap `lower` and `upper`."
                raise self.misnamed(stored, "lower", problem)

    def _outcomes(self, table: Table) -> np.ndarray | None:
        return columns.finite_numbers(table, self.columns.target) if self.columns.target in table.frame else None

    def facts(self, table: Table) -> Cases:
        facts = columns.outcomes_only(table, self._outcomes(table))
        return facts.with_extra(centre=np.nan_to_num(self._mean), typical=self._typical, **self._costs(facts, table))

    def _costs(self, facts: Cases, table: Table) -> dict[str, np.ndarray | float]:
        value = self.card.decision.value
        if value is None or value.over is None or value.under is None or facts.actual is None:
            return {}
        prices = {"over": value.over, "under": value.under}
        if not columns.has_amounts(table, prices.values()):
            return {}
        return {key: columns.amounts(table, price, ~np.isnan(facts.actual)) for key, price in prices.items()}

    def from_columns(self, facts: Cases, table: Table, stored: Predictions) -> Cases:
        if not stored.prediction:
            remedy = f"a {self.name} model's stored output goes under `prediction`."
            raise self.misnamed(stored, "score" if stored.score else "probability", remedy)
        return facts.replace(predicted=columns.finite_numbers(table, stored.prediction))

    def with_interval(self, cases: Cases, table: Table, stored: Predictions) -> Cases:
        if not (stored.lower and stored.upper and {stored.lower, stored.upper} <= set(table.frame)):
            return cases
        return cases.replace(lower=as_numbers(table, stored.lower), upper=as_numbers(table, stored.upper))

    def from_model(self, facts: Cases, frame: pd.DataFrame, model: Model, output: OutputSpec) -> Cases:
        raw = numbers_from(model, frame)
        predicted = output.scale.undo(raw) if output.scale else raw
        return facts.replace(predicted=np.where(np.isfinite(predicted), predicted, np.nan))

    def loss(self, cases: Cases) -> np.ndarray:
        return np.abs(regression.error(cases))

    def signal(self, cases: Cases) -> np.ndarray:
        return cases.predicted

    def baselines(self) -> list[BuiltIn]:
        description = f"Always says {number(self._mean)}, the mean outcome in the {SET_NAMES[self._history_role]} set."
        return [BuiltIn("mean", "the mean", description, lambda c: c.replace(predicted=np.full(len(c), self._mean)))]


def _weighted_mean(values: np.ndarray | None, weight: np.ndarray | None) -> float:
    """Of what is not blank."""
    if values is None:
        return np.nan
    share = ~np.isnan(values) * (1.0 if weight is None else weight)
    return float(np.nansum(values * share) / share.sum()) if share.any() else np.nan
