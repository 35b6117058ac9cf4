"""Worst-case bounds for the test cases that have no prediction.

Their outcomes are known, so each is given the most extreme predictions in turn (Manski's bounds for missing data).
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from auditor.stats.cases import Cases
from auditor.stats.merging import MapReduce, add
from auditor.study.memoize import memoize
from auditor.study.predictor import unpredicted
from auditor.study.preparation import ExclusionReason
from auditor.study.rows import Grouper, Rows
from auditor.study.study import Study

Imputation = Callable[[Cases], Cases]  # imputes predictions for cases that have none
GroupedCases = tuple[Cases, np.ndarray]  # with each case's group

MAX_EPSILON = 0.01  # imputed probabilities lie at most this far from 0 and 1, where the log loss would be infinite


def unanswered(study: Study) -> int:
    """Return the number of test cases that are left out only because they have no prediction."""
    return study.test.excluded.get(ExclusionReason.NO_PREDICTION, 0)


@memoize
def bounding_imputations(study: Study) -> list[Imputation]:
    """Return the imputations that bound any metric: all too low, all too high, all wrong and all right."""
    task, example = study.task, study.test.example.cases
    scenarios = ["low", "high", *(["wrong", "right"] if study.test.has_outcomes else [])]
    outputs = [name for name in ("predicted", "score", "probability", "lower", "upper") if example.has(name)]

    def extremes(rows: Rows) -> list[tuple[float, float, float]]:
        cases = rows.cases
        given = cases.probability if cases.has("probability") else task.signal(cases)
        return [(given.min(), given.max(), task.loss(cases).max() if cases.has("actual") else 0.0)]

    lows, highs, losses = zip(*study.test.fold(extremes), strict=True)
    if task.classes:
        impute = partial(_impute_classes, len(task.classes), min(lows), max(highs))
    else:
        ends = [*lows, *highs, *(study.test.as_read.fold(_range_of_outcomes) if study.test.has_outcomes else [])]
        impute = partial(_impute_numbers, task.loss, min(ends), max(ends), max(losses))
    return [partial(impute, outputs, scenario) for scenario in scenarios]


def _range_of_outcomes(rows: Rows) -> list[float]:
    known = rows.outcomes.actual[~np.isnan(rows.outcomes.actual)]
    return [known.min(), known.max()] if len(known) else []


def _impute_classes(
    classes: int, low: float, high: float, outputs: Sequence[str], scenario: str, facts: Cases
) -> Cases:
    """Impute class predictions. `low` and `high` are the extremes of the model's probabilities or scores."""
    if scenario in ("low", "high"):
        label = np.full(len(facts), 0 if scenario == "low" else classes - 1)
    else:
        label = (facts.actual.astype(np.intp) + (scenario == "wrong")) % classes
    filled: dict[str, Any] = {"predicted": label.astype(float), "score": np.where(label, high + 1, low - 1)}
    if "probability" in outputs:
        epsilon = min(MAX_EPSILON, low / 2, (1 - high) / 2)
        probability = np.full((len(facts), classes), epsilon / (classes - 1))
        if scenario == "wrong" and classes > 2:  # the true class comes last
            probability[np.arange(len(facts)), facts.actual.astype(np.intp)] /= 2
        probability[np.arange(len(facts)), label] = 1 - epsilon
        filled |= dict.fromkeys(["probability", "score"], probability[:, 1] if "score" in outputs else probability)
    return facts.replace(**{name: filled[name] for name in outputs})


def _impute_numbers(
    loss: Callable[[Cases], np.ndarray],
    lowest: float,
    highest: float,
    largest_loss: float,
    outputs: Sequence[str],
    scenario: str,
    facts: Cases,
) -> Cases:
    """Impute numbers within the range of the outcomes and predictions.

    Series differ in size, so each uses its own range, widened to the model's largest scaled error.
    """
    low, high = np.full(len(facts), lowest), np.full(len(facts), highest)
    if facts.has("actual", "series"):
        reach = largest_loss / loss(facts.replace(predicted=facts.actual + 1))
        of_series = pd.Series(facts.actual).groupby(facts.extra["series"])
        low = np.fmin(of_series.transform("min").to_numpy(), facts.actual - reach).clip(min=lowest)
        high = np.fmax(of_series.transform("max").to_numpy(), facts.actual + reach).clip(max=highest)
    if scenario in ("low", "high"):
        filled = {"predicted": low if scenario == "low" else high, "lower": low, "upper": high}
    else:
        farthest = np.where(facts.actual - low > high - facts.actual, low, high)
        filled = dict.fromkeys(outputs, farthest if scenario == "wrong" else facts.actual)
    return facts.replace(**{name: filled[name] for name in outputs})


@dataclass(frozen=True)
class ExcludedRows:
    """The test rows that were excluded for these `reasons`, to be added back to a measurement."""

    study: Study
    reasons: Collection[ExclusionReason]
    is_weighted: bool = True  # by the card's weights
    scale: float = 1.0  # of their weights, where they join a sample

    def added_to(self, fold: MapReduce, by: Grouper, fill: Imputation) -> MapReduce:
        """Return a fold over the cases of `fold` and these rows, whose missing predictions `fill` imputes."""
        test = self.study.test
        parts = partial(_excluded_cases, self.reasons, self.is_weighted, self.scale, test.resampler.bucket_of, by, fill)
        if fold.sample is None:  # exact ranks need all cases in one part
            cases, groups = zip(*fold(lambda *part: [part]), *test.as_read.fold(parts), strict=True)
            whole = Cases.joined([each.replace(weight=each.weights) for each in cases]), np.concatenate(groups)
            return replace(fold, run=lambda count: count(*whole))

        def run(count: Callable[[Cases, np.ndarray], Any]) -> Any:
            def of_rows(rows: Rows) -> dict[str, Any]:
                return reduce(add, ({"sum": count(*part)} for part in parts(rows)), {})

            return add({"sum": fold(count)}, test.as_read.fold(of_rows))["sum"]

        extremes = fill(fold.sample.take(np.arange(min(len(fold.sample), len(fold.sample) // 10 + 2))))
        return replace(fold, run=run, sample=Cases.joined([fold.sample, extremes]))


def _excluded_cases(
    reasons: Collection[ExclusionReason],
    is_weighted: bool,
    scale: float,
    bucket_of: Callable[[np.ndarray], np.ndarray],
    by: Grouper,
    fill: Imputation,
    rows: Rows,
) -> list[GroupedCases]:
    is_wanted = np.isin(rows.exclusion, list(reasons))
    if rows.outcomes.has("actual"):
        is_wanted &= ~np.isnan(rows.outcomes.actual)
    is_blank = rows.exclusion == ExclusionReason.NO_PREDICTION
    parts: list[tuple[Rows, Cases]] = []
    if len(others := replace(rows.take(is_wanted & ~is_blank), taken_from=None)):
        lacking = unpredicted(others.cases)
        parts.append((others.take(~lacking), others.cases.take(np.flatnonzero(~lacking))))
        is_blank[np.flatnonzero(is_wanted & ~is_blank)[lacking]] = True
    blank = rows.take(is_wanted & is_blank)
    parts.append((blank, fill(blank.facts)))

    def counted(own: Rows, cases: Cases) -> GroupedCases:
        weight = scale * (cases.weights if is_weighted else np.ones(len(cases)) * cases.censoring_weights)
        return cases.replace(bucket=bucket_of(own.unit), weight=weight), by.codes(own)

    return [counted(own, cases) for own, cases in parts if len(own)]
