"""Regression of counts, and of totals over an exposure: frequency, severity and cost."""

from dataclasses import replace

import numpy as np
import pandas as pd

from auditor.card.base import Names
from auditor.card.data import SET_NAMES
from auditor.card.read import CardFile
from auditor.card.schema import Reading
from auditor.errors import InputError
from auditor.inputs.models import Model
from auditor.inputs.models.boosters import log_link_intercept
from auditor.inputs.numbers import parse_numbers
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_numbers
from auditor.stats.cases import Cases
from auditor.stats.metrics import rates, regression
from auditor.stats.metrics.rates import GAMMA, POISSON, TWEEDIE, exposure_of, unit_deviance
from auditor.tasks import columns
from auditor.tasks.base import BuiltInBaseline, OutputSpec, PredictionSource, Sets, scoring, unscaled
from auditor.tasks.regression import Regression, are_counts
from auditor.tasks.traits import RATES, Traits
from auditor.wording import number

POWERS = {"normal": None, "poisson": POISSON, "tweedie": TWEEDIE, "gamma": GAMMA}
OF_MEDIAN = (regression.mae, regression.median_absolute_error, regression.mape)
TRIAL_ROWS = 50_000  # on which the readings of a model's output are compared
# These only choose a default, which the card can overrule. All were chosen by judgement.
MIN_SKEWNESS = 0.3  # of plain counts; grades and ratings, which are whole numbers too, have no long upper tail
MIN_TYPICAL_COST = 50  # whole numbers this large, both in a row and for a unit of exposure, are sums of money
MIN_PROXY_CORRELATION = 0.99  # of ranks, from which a feature stands for the exposure, as its logarithm does
# Totals are written with few decimals. Each longer value is whole by chance, once multiplied, one time in 50.
MAX_WRITTEN_DECIMALS, WHOLE_WITHIN, MIN_QUOTIENTS = 3, 0.01, 5
LOWEST_RATE = 1e-3  # times the mean rate: the floor of a prediction where a loss must be finite


def regression_task(card_file: CardFile, sets: Sets, model: Model | None) -> Regression:
    """Return the task of a regression: that of rates if the card asks for it, or if a deviance suits plain counts."""
    card = card_file.card
    if card.traits.has_rates:
        return Rates(card_file, sets, model)
    if card.evaluation.deviance is None and _are_skewed_counts(sets["test"].sample, card.columns.target):
        task = Rates(card_file, sets, model)
        if task.power and card.fairness.criterion in (None, *RATES.group_metrics.criteria):
            return task
    return Regression(card_file, sets, model)


def _are_skewed_counts(table: SourceTable, target: str) -> bool:
    values = columns.finite_numbers(table, target) if target in table.frame else np.zeros(0)
    values = values[~np.isnan(values)]
    # Zeros and ones alone say whether something happened, and not how often: their variance is not Poisson's.
    is_count = are_counts(values) and values.min() == 0 and values.max() > 1
    if not (is_count and np.median(values[values > 0]) < MIN_TYPICAL_COST):
        return False
    return bool(np.mean((values - values.mean()) ** 3) > MIN_SKEWNESS * values.std() ** 3)


def are_rates(values: np.ndarray, exposure: np.ndarray) -> bool:
    """Return whether the values are whole totals that were divided by the exposure, as claims per year are."""
    is_known = (values > 0) & (exposure > 0)
    values, totals = values[is_known], (values * exposure)[is_known]
    is_quotient = ~np.isclose(values, values.round(MAX_WRITTEN_DECIMALS), rtol=1e-9, atol=0)
    is_whole = (np.abs(totals - totals.round()) < WHOLE_WITHIN) & (totals.round() > 0)
    return bool(len(np.unique(values[is_quotient])) >= MIN_QUOTIENTS and is_whole.all())


class Rates(Regression):
    """Outcomes and predictions are totals over each row's exposure, and their spread grows with their size."""

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        super().__init__(card_file, sets, model)
        history = self._known(sets[self._history_role].sample)
        self._refuse_rates(self._known(sets["test"].sample))
        total, exposure = (history.weights @ each for each in (history.actual, exposure_of(history)))
        self._rate = float(total / exposure) if exposure else np.nan
        power, self._note = self._choose_power(sets["test"].sample, history, model)
        self.power = power if self._note is None else None
        named = {name for _, name in card_file.references(Names.METRIC)}  # the card may judge by what it likes
        deviance = [rates.deviance_at(power)] if power else []
        own = {each.name: each for each in (*deviance, rates.gini, rates.observed_rate, rates.predicted_rate)}
        self.metrics = (*own.values(), *(each for each in self.metrics if each.name not in own))
        if self.power:  # these reward the median, often zero, so a model that is too low would seem the better
            self.metrics = tuple(
                replace(each, better=None) if each in OF_MEDIAN and each.name not in named else each
                for each in self.metrics
            )
        self.headlines = (*(each.name for each in deviance if self.power), "rmse")
        self.key_metrics = (self.headlines[0], "gini", "observed_expected", "predicted_rate")

    @property
    def traits(self) -> Traits:
        return RATES

    @property
    def notes(self) -> list[str]:
        return [self._note] if self._note else []

    def _refuse_rates(self, known: Cases) -> None:
        target, exposure = self.columns.target, self.columns.exposure
        if exposure and are_rates(known.actual, exposure_of(known)):
            problem = (
                f"'{target}' is a rate, since times '{exposure}' it gives whole numbers. With an exposure, the outcome "
                f"must be that total. Give the totals or, to keep the rates, name '{exposure}' as `weight` instead."
            )
            raise InputError(self.card_file.problem(("columns", "target"), problem))

    def _exposure(self, table: SourceTable) -> dict[str, np.ndarray]:
        if (column := self.columns.exposure) is None:
            return {}
        columns.require(table, column, "study with an exposure")
        values = as_numbers(table, column)
        columns.refuse(table, column, np.isinf(values), "an exposure is infinite. Correct it, or remove the row.")
        problem = "an exposure is blank, zero or negative, so the row has no rate. Correct it, or remove the row."
        columns.refuse(table, column, ~(values > 0), problem)
        return {"exposure": values}

    def facts(self, table: SourceTable) -> Cases:
        return super().facts(table).with_extra(**self._exposure(table))

    def _known(self, table: SourceTable) -> Cases:
        """Return the weighted cases that have an outcome."""
        facts = self.facts(table).replace(weight=columns.weights(table, self.columns.weight))
        facts = facts if facts.has("actual") else facts.replace(actual=np.full(len(facts), np.nan))
        return facts.take(~np.isnan(facts.actual))

    def _choose_power(self, test: SourceTable, history: Cases, model: Model | None) -> tuple[float | None, str | None]:
        """Return the deviance's power, and why it cannot be the headline, if so. One that the card asks for must be."""
        declared, known = self.card.evaluation.deviance, Cases.joined([history, self._known(test)])
        power = _power_for(known) if declared is None else POWERS[declared] if isinstance(declared, str) else declared
        if power is None:
            return None, None
        if ((known.actual <= 0) if power == GAMMA else (known.actual < 0)).any():
            problem = f"some outcomes are {rates.impossible_outcomes(power)}"
        elif (self._test_predictions(test, model) <= 0).any():
            problem = "some predictions are zero or less"
        else:
            return power, None
        label = rates.deviance_at(power).label
        if declared is not None:
            remedy = "Correct them, or choose another: `normal` takes any number."
            raise InputError(
                self.card_file.problem(("evaluation", "deviance"), f"{problem}, so there is no {label}. {remedy}")
            )
        return power, f"There is no {label}, since {problem}. The model is judged by its squared errors instead."

    def _test_predictions(self, test: SourceTable, model: Model | None) -> np.ndarray:
        if model is None:
            stored = self.from_columns(self.facts(test), test, self.columns)
            return unscaled(stored, self.output.stored_scale, "predicted").predicted
        with scoring(test, model):
            return self.from_model(self.facts(test), test.frame, model, self.output).predicted

    def describe(self, subject: PredictionSource, sets: Sets) -> OutputSpec:
        output, model = super().describe(subject, sets), subject.model
        if model is None or self.columns.exposure is None:
            return output
        possible = self._possible_readings(model, sets["test"].sample)
        if (declared := subject.declared.predicts) is None:
            return self._best_reading(subject, model, [replace(output, predicts=each) for each in possible], sets)
        if declared == "rate_from_margin" and declared not in possible:
            raise subject.refusal("predicts", "this is for XGBoost with a log link. For another booster, write `rate`.")
        if declared == "total" and model.log_offset is not None:
            raise subject.refusal("predicts", "a model with an offset or exposure gives a rate. Leave this out.")
        return replace(output, predicts=declared)

    def _possible_readings(self, model: Model, test: SourceTable) -> list[Reading]:
        """Return what the output could be. Only a model that is given the exposure can predict a total."""
        if model.log_offset is not None:
            _require_own_offset(model, str(self.columns.exposure))
            return ["rate"]
        rows = _trial_rows(test)
        exposure = pd.Series(self._exposure(rows)["exposure"]).rank()
        inputs = rows.frame[model.features or []].select_dtypes("number").rank()
        varied = inputs.loc[:, inputs.nunique() > 1] if exposure.nunique() > 1 else inputs.iloc[:, :0]
        has_exposure = self.columns.exposure in inputs or (varied.corrwith(exposure) > MIN_PROXY_CORRELATION).any()
        readings: dict[Reading, bool] = {
            "rate": True,
            "rate_from_margin": log_link_intercept(model.estimator) is not None,
            "total": bool(has_exposure),
        }
        return [reading for reading, is_possible in readings.items() if is_possible]

    def _best_reading(
        self, subject: PredictionSource, model: Model, outputs: list[OutputSpec], sets: Sets
    ) -> OutputSpec:
        """Return the reading with the lowest Poisson deviance, on the training rows if there are any."""
        if len(outputs) == 1:
            return outputs[0]
        table = columns.history(sets, self.columns.target)[1]
        rows = _trial_rows(table if set(model.features or []) <= set(table.frame) else sets["test"].sample)
        facts = self.facts(rows)
        if not (facts.has("actual") and (facts.actual > 0).any()):
            choices = " or ".join(f"`{each.predicts}`" for each in outputs)
            raise subject.refusal(
                "predicts", f"without outcomes, the output's meaning cannot be told. Write {choices}."
            )
        floor = LOWEST_RATE * np.nanmean(np.abs(facts.actual))

        def misfit(output: OutputSpec) -> float:
            with scoring(rows, model):
                predicted = self.from_model(facts, rows.frame, model, output).predicted
            return float(np.nansum(unit_deviance(facts.actual.clip(min=0), predicted.clip(min=floor), POISSON)))

        return min(outputs, key=misfit)

    def from_model(self, facts: Cases, frame: pd.DataFrame, model: Model, output: OutputSpec) -> Cases:
        """Return the model's rate times each row's true exposure.

        A test that changes the exposure among the features thus sees only what that does to the rate.
        """
        cases, exposure = super().from_model(facts, frame, model, output), exposure_of(facts)
        if output.predicts == "total":
            given = parse_numbers(frame[self.columns.exposure])[0] if self.columns.exposure in frame else exposure
            return cases.replace(predicted=cases.predicted * np.where(given > 0, exposure / given, 1))
        intercept = log_link_intercept(model.estimator) if output.predicts == "rate_from_margin" else None
        return cases.replace(predicted=cases.predicted * exposure / (1 if intercept is None else intercept))

    def totals(self, facts: Cases, signal: np.ndarray) -> np.ndarray:
        return (signal.clip(min=LOWEST_RATE * self._rate) if self.power else signal) * exposure_of(facts)

    def signal(self, cases: Cases) -> np.ndarray:
        return rates.ranked_rate(cases) if cases.has("exposure") else cases.predicted

    def expected(self, cases: Cases) -> np.ndarray:
        """Return the predicted totals. Those of zero or less, as of a rival or under stress, get a floor."""
        if not self.power:
            return cases.predicted
        return np.where(cases.predicted <= 0, LOWEST_RATE * self._rate * exposure_of(cases), cases.predicted)

    def variance(self, cases: Cases) -> np.ndarray | None:
        return self.expected(cases) ** self.power * exposure_of(cases) ** (1 - self.power) if self.power else None

    def loss(self, cases: Cases) -> np.ndarray:
        """Return the deviance of the rate, weighted by the exposure, so that a short exposure is no larger an error."""
        if not self.power:
            return super().loss(cases)
        return rates.rate_deviance(cases, self.expected(cases), self.power)

    def signed_loss(self, cases: Cases) -> np.ndarray:
        """Return the Pearson residual, whose mean is zero for a sound model, unlike that of a signed deviance."""
        variance = self.variance(cases)
        return regression.error(cases) / (1 if variance is None else np.sqrt(variance))

    def baselines(self) -> list[BuiltInBaseline]:
        if self.columns.exposure is None:
            return super().baselines()
        description = (
            f"Gives every row the rate of the {SET_NAMES[self._history_role]} set, {number(self._rate)}, times its "
            "exposure."
        )
        return [
            BuiltInBaseline(
                "mean", "the mean rate", description, lambda c: c.replace(predicted=self._rate * exposure_of(c))
            )
        ]


def _trial_rows(table: SourceTable) -> SourceTable:
    return table.take(np.arange(0, len(table), len(table) // TRIAL_ROWS + 1))


def _power_for(known: Cases) -> float:
    """Return the power that suits the outcomes: counts, amounts above zero, or amounts with zeros."""
    positive = known.take(known.actual > 0)
    if not len(positive):
        return POISSON
    typical = min(np.median(positive.actual), np.median(positive.actual / exposure_of(positive)))
    if not (positive.actual % 1).any() and typical < MIN_TYPICAL_COST:
        return POISSON
    return GAMMA if len(positive) == len(known) else TWEEDIE


def _require_own_offset(model: Model, column: str) -> None:
    """Raise InputError if the model keeps its training rows, and its offset there is not the exposure's logarithm."""
    assert model.log_offset is not None
    if column in model.log_offset.rows and not np.allclose(
        np.exp(model.log_offset.values), model.log_offset.rows[column], rtol=1e-4
    ):
        raise InputError(
            f"The model was fitted with an offset or exposure that is not '{column}' alone. Name its own under "
            "`columns.exposure`, or store its predictions as `columns.prediction` and leave out `model.path`."
        )
