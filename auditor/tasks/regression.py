"""Regression."""

from typing import ClassVar

import numpy as np
import pandas as pd

from auditor.card.base import Names
from auditor.card.data import SET_NAMES, Predictions
from auditor.card.read import CardFile
from auditor.errors import ModelError
from auditor.inputs.models import Model
from auditor.inputs.models.target_transforms import TargetTransform, named_transform
from auditor.inputs.numbers import parse_numbers
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_numbers
from auditor.stats.cases import Cases
from auditor.stats.metrics import rates, regression
from auditor.tasks import columns
from auditor.tasks.base import BuiltInBaseline, OutputSpec, PredictionSource, Sets, Task, probe_rows, scoring
from auditor.tasks.columns import is_filled
from auditor.tasks.traits import TaskName
from auditor.wording import amount

MAX_LOWEST_COUNT = 100  # whole numbers that are all larger, such as prices, are not taken for counts


class Regression(Task):
    name: ClassVar[TaskName] = "regression"
    headlines: tuple[str, ...] = ("rmse",)
    key_metrics: tuple[str, ...] = ("rmse", "mae", "mean_error", "r2", "mean_prediction")

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        super().__init__(card_file, sets, model)
        self._history_role, history = columns.history(sets, self.columns.target)
        known = self._outcomes(history)
        named = {name for _, name in card_file.references(Names.METRIC)}
        named |= {"poisson_deviance", "gini"} if known is not None and are_counts(known[~np.isnan(known)]) else set()
        self.metrics = (*regression.METRICS, *(each for each in rates.METRICS if each.name in named))
        self._mean = _weighted_mean(known, columns.weights(history, self.columns.weight))
        self._typical = 0.0 if known is None or np.isnan(self._mean) else float(np.nanmedian(np.abs(known)))
        if known is None or not (known < 0).any():
            self.key_metrics = (*self.key_metrics, regression.observed_expected.name)
        self._refuse_swapped_ends(sets["test"].sample)
        self.output = self.describe(PredictionSource(card_file, model), sets)

    def describe(self, subject: PredictionSource, sets: Sets) -> OutputSpec:
        return _describe_number(subject, sets["test"].sample, self.columns.target)

    def _refuse_swapped_ends(self, test: SourceTable) -> None:
        """Raise InputError if most intervals have lower > upper. A few are the model's fault, and count as misses."""
        for stored in (self.columns, *self.card.baselines):
            ends = self.with_interval(columns.outcomes_only(test, None), test, stored)
            if ends.has("lower") and (ends.lower > ends.upper).sum() > (ends.lower <= ends.upper).sum():
                problem = f"'{stored.lower}' is above '{stored.upper}' in most rows. Swap `lower` and `upper`."
                raise self.misnamed(stored, "lower", problem)

    def _outcomes(self, table: SourceTable) -> np.ndarray | None:
        return columns.finite_numbers(table, self.columns.target) if self.columns.target in table.frame else None

    def facts(self, table: SourceTable) -> Cases:
        facts = columns.outcomes_only(table, self._outcomes(table))
        return facts.with_extra(centre=np.nan_to_num(self._mean), typical=self._typical, **self._costs(facts, table))

    def _costs(self, facts: Cases, table: SourceTable) -> dict[str, np.ndarray | float]:
        value = self.card.decision.value
        if value is None or value.over is None or value.under is None or not facts.has("actual"):
            return {}
        prices = {"over": value.over, "under": value.under}
        if not columns.has_amounts(table, prices.values()):
            return {}
        return {key: columns.amounts(table, price, ~np.isnan(facts.actual)) for key, price in prices.items()}

    def from_columns(self, facts: Cases, table: SourceTable, stored: Predictions) -> Cases:
        if not stored.prediction:
            remedy = f"a {self.name} model's stored output goes under `prediction`."
            raise self.misnamed(stored, "score" if stored.score else "probability", remedy)
        return facts.replace(predicted=columns.finite_numbers(table, stored.prediction))

    def with_interval(self, cases: Cases, table: SourceTable, stored: Predictions) -> Cases:
        if not (stored.lower and stored.upper and {stored.lower, stored.upper} <= set(table.frame)):
            return cases
        return cases.replace(lower=as_numbers(table, stored.lower), upper=as_numbers(table, stored.upper))

    def from_model(self, facts: Cases, frame: pd.DataFrame, model: Model, output: OutputSpec) -> Cases:
        raw = _predict_numbers(model, frame)
        predicted = output.scale.undo(raw) if output.scale else raw
        return facts.replace(predicted=np.where(np.isfinite(predicted), predicted, np.nan))

    def loss(self, cases: Cases) -> np.ndarray:
        return np.abs(regression.error(cases))

    def signal(self, cases: Cases) -> np.ndarray:
        return cases.predicted

    def baselines(self) -> list[BuiltInBaseline]:
        description = f"Always says {amount(self._mean)}, the mean outcome in the {SET_NAMES[self._history_role]} set."
        return [
            BuiltInBaseline("mean", "the mean", description, lambda c: c.replace(predicted=np.full(len(c), self._mean)))
        ]


def are_counts(values: np.ndarray) -> bool:
    """Return whether the values are whole numbers from near zero upwards."""
    return bool(values.any() and 0 <= values.min() <= MAX_LOWEST_COUNT and not (values % 1).any())


def _weighted_mean(values: np.ndarray | None, weight: np.ndarray | None) -> float:
    """Return the weighted mean, ignoring NaN."""
    if values is None:
        return np.nan
    share = ~np.isnan(values) * (1.0 if weight is None else weight)
    return float(np.nansum(values * share) / share.sum()) if share.any() else np.nan


def _describe_number(subject: PredictionSource, test: SourceTable, target: str) -> OutputSpec:
    """Return a regressor's OutputSpec. Its target transform comes from the card, or else from the model's formula."""
    if subject.declared.classes:
        raise subject.refusal(
            "classes", "a model that predicts a number has no classes. Leave this out, or check `task`."
        )
    model, name, stored = subject.model, subject.declared.output, subject.stored
    scale = named_transform(name, target) if name else model.scale if model else None
    if scale is None or model is None:
        return OutputSpec("number", scale=scale, stored_scale=scale)
    with scoring(test, model):
        raw = _predict_numbers(model, probe_rows(test, model))
    if not name and scale.column != target and _is_untransformed(test, target, raw, scale):
        return OutputSpec("number")  # the outcome's column holds the formula's left side itself
    if not np.isfinite(scale.undo(raw[np.isfinite(raw)])).all():
        problem = f"the model gives values up to {np.nanmax(raw):.3g}, which are too large for {scale.expression}."
        raise subject.refusal("output", f"{problem} Leave this out.")
    is_raw = _is_untransformed(test, stored.prediction or stored.lower, raw, scale)
    return OutputSpec("number", scale=scale, stored_scale=scale if is_raw else None)


def _predict_numbers(model: Model, frame: pd.DataFrame) -> np.ndarray:
    values = model.predict(frame)
    if model.classes or values.size != len(frame) or not pd.api.types.is_numeric_dtype(values):
        raise ModelError("The model does not give one number for each row. Check `task`.")
    return values.ravel().astype(float)


def _is_untransformed(test: SourceTable, column: str | None, raw: np.ndarray, scale: TargetTransform) -> bool:
    """Return whether a column is closer to the raw output than to its inverse transform."""
    if column is None or not is_filled(test, column):
        return False
    values = parse_numbers(probe_rows(test)[column])[0]
    from_raw, from_inverse = (pd.Series(np.abs(values - each)).median() for each in (raw, scale.undo(raw)))
    return bool(from_raw < from_inverse)
