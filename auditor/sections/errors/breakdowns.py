"""Describes the errors: their breakdown by label, period and missing features, and profiles of the typical ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.banding import by_outcome, largest_groups
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.views import is_dated
from auditor.probes.encoding import EncodedFeature, bin_codes, encode_feature, encode_features, encoded_values
from auditor.probes.profiles import typical_profile
from auditor.sections.errors.results import Breakdowns, ErrorProfile, Strata, Stratum, TypicalErrors
from auditor.stats.binning import crosstab
from auditor.stats.cases import Cases
from auditor.stats.contrasts import pool_into
from auditor.stats.metric import POSITIVE, Metric, Total, mean_of, share_of
from auditor.stats.metrics.regression import mean_error
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.groups import grouping_by
from auditor.study.levels import MISSING, Bands, Levels, levels_of, periods_of
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

MAX_STRATA = 60
PERIODS = 6
QUALITIES = ["no feature is blank", "one is blank", "two or more are blank"]

# Typical errors
SAMPLE_ROWS = 20_000
MAX_FEATURES = 6
MAX_CONFUSIONS = 3
MAX_IN_WORKPAPER = 200
ALMOST_NO_CHANCE = 0.02
TAIL_SHARE = 0.1  # the share of cases on each side that count as far off


@analysis("errors.breakdowns", "Error by label, period and data quality")
def breakdowns(study: Study) -> Evidence[Breakdowns]:
    error = error_metric(study)
    found = [_strata(study, "length", levels_of(study.test, name), name) for name in study.test.texts]
    found += [_strata(study, by, levels) for by, levels in _levels(study)]
    found = [each for each in found if len(each.strata) > 1]
    overall = interval(study.test.tally([error]).measure(error))
    return Evidence(Breakdowns(measure=error.label, is_share=error.is_share, overall=overall, breakdowns=found))


def _levels(study: Study) -> Iterator[tuple[str, Levels]]:
    """Yield the name and the levels of each variable by which the error can be broken down."""
    sample = study.test.sample(SEARCH_ROWS)
    if study.traits.has_classes:
        yield "label", Levels(list(study.task.classes), by_outcome(len(study.task.classes)).codes)
    if is_dated(sample):
        yield "period", periods_of(study.test, lambda rows: pd.Series(rows.time))
    elif sample.time is not None:
        bands = Bands.of(sample.time, PERIODS)
        labels = [*bands.labels, MISSING]
        yield "period", Levels(labels, lambda rows: bands.codes(rows.times) % len(labels))
    if encoded := tuple(encode_features(study)):
        yield "blanks", Levels(QUALITIES, lambda rows: missing_count(rows, encoded))


@memoize
def missing_count(rows: Rows, encoded: tuple[EncodedFeature, ...]) -> np.ndarray:
    """Return the number of missing features in each row, capped at 2."""
    counts = sum((np.isnan(encoded_values(rows, each)) for each in encoded), np.zeros(len(rows), np.intp))
    return counts.clip(max=2)


def _strata(study: Study, by: Any, levels: Levels, column: str | None = None) -> Strata:
    grouping, error = grouping_by(study.test, {by: levels}), error_metric(study)
    bias = [mean_error] if mean_error in study.metrics else []
    sums = pool_into(study.test.tally([error, *bias], grouping), grouping.host)
    return Strata(
        by=by,
        column=column,
        strata=[
            Stratum(
                label=grouping.groups[index][by],
                rows=grouping.rows[index],
                error=interval(sums.measure(error), index, grouping.disclosure[index]),
                bias=interval(sums.measure(mean_error), index, grouping.disclosure[index]) if bias else None,
            )
            for index in largest_groups(grouping, MAX_STRATA)
        ],
    )


@memoize
def error_metric(study: Study) -> Metric:
    """Return the section's one metric of error: the error rate if there are decisions, and else the mean loss."""
    needs.cases(study, "actual")
    cases, task = study.test.example.cases, study.task
    if task.traits.has_classes and cases.has("predicted"):
        return share_of(Total(lambda cases: cases.actual != cases.predicted), "error rate")
    if task.traits.has_lists:  # a long list must not count for more than a short one
        headline = needs.headline(study)
        return replace(headline, label="shortfall in NDCG", formula=lambda s: 1 - headline(s))
    if task.power:
        return mean_of(
            Total(task.loss), "mean deviance of the rate" if cases.has("exposure") else "mean deviance", bounds=POSITIVE
        )
    label = "error in rank" if task.traits.has_classes else "scaled error" if cases.has("scale") else "absolute error"
    return mean_of(Total(task.loss), f"mean {label}", bounds=POSITIVE)


class ResultKind(NamedTuple):
    """The cases with one kind of result, such as false positives."""

    name: str
    is_error: bool
    which: np.ndarray


@analysis("errors.typical_errors", "Typical errors")
def typical_errors(study: Study) -> Evidence[TypicalErrors]:
    needs.trait(study, study.traits.predicts_outcomes)
    needs.cases(study, "actual")
    rows = study.test.sample(SAMPLE_ROWS)
    is_sample, rows = len(rows) < len(study.test), rows.known()
    kinds = _kinds(study, rows.cases) if rows.cases.has("predicted") else []
    columns = _distinguishing_features(study, rows, kinds)
    described = [(kind, typical_profile(study, rows, kind.which, columns)) for kind in kinds]
    part = TypicalErrors(
        sampled=len(rows) if is_sample else None,
        profiles=[
            ErrorProfile(kind=kind.name, is_error=kind.is_error, rows=kind.which.sum(), values=values)
            for kind, values in described
            if values
        ],
        confident_errors=study.test.fold(_count_confident_errors) if rows.cases.has("probability") else None,
    )
    return Evidence(part, workpapers={"possible-label-faults": _worst_errors_workpaper(study)})


def _kinds(study: Study, cases: Cases) -> list[ResultKind]:
    """Split the cases by confusion cell or, for numbers, into the two tails of the residuals and the rest."""
    actual, predicted, classes = cases.actual, cases.predicted, study.task.classes
    if study.traits.has_positive_class:
        return [
            ResultKind("False positives", True, predicted > actual),
            ResultKind("True negatives", False, predicted + actual == 0),
            ResultKind("False negatives", True, predicted < actual),
            ResultKind("True positives", False, predicted + actual == 2),
        ]
    if study.traits.has_output_per_class:
        cell = (actual * len(classes) + predicted).astype(np.intp)
        commonest = np.argsort(-np.bincount(cell, actual != predicted), kind="stable")[:MAX_CONFUSIONS]
        pairs = [(each, *divmod(int(each), len(classes))) for each in commonest]
        wrong = [
            ResultKind(f"“{classes[a]}” taken for “{classes[b]}”", True, cell == each) for each, a, b in pairs if a != b
        ]
        return [*wrong, ResultKind("Right answers", False, actual == predicted)]
    error = study.task.signed_loss(cases)
    low, high = np.quantile(error, [TAIL_SHARE, 1 - TAIL_SHARE])
    over, under = error < min(low, 0), error > max(high, 0)
    return [
        ResultKind("Far too high", True, over),
        ResultKind("Far too low", True, under),
        ResultKind("The rest", False, ~(over | under)),
    ]


def _distinguishing_features(study: Study, rows: Rows, kinds: list[ResultKind]) -> list[str]:
    """Return the features that differ most among the kinds, by chi-squared. Sensitive features are left out."""
    if not kinds:
        return []
    named = study.card.columns
    kind_of = np.select([kind.which for kind in kinds], list(range(len(kinds))), len(kinds))

    def chi_squared(name: str) -> float:
        encoded = encode_feature(study, name)
        table = crosstab((kind_of, bin_codes(rows, encoded)), (len(kinds) + 1, encoded.bins))[:-1]
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        return float(np.nansum((table - expected) ** 2 / expected) - np.count_nonzero(expected))

    usable = [name for name in study.features if name not in (*study.card.identifiers, *named.sensitive, *study.texts)]
    return sorted(usable, key=chi_squared, reverse=True)[:MAX_FEATURES]


def _count_confident_errors(rows: Rows) -> int:
    """Count the cases whose recorded outcome the model thought almost impossible."""
    return int((rows.cases.known().probability_of_outcome < ALMOST_NO_CHANCE).sum())


def _worst_errors_workpaper(study: Study) -> Callable[[], pd.DataFrame]:
    """Return a function that collects the errors with the highest loss, which may be mislabelled."""
    task = study.task

    def worst(rows: Rows) -> list[pd.DataFrame]:
        rows = rows.known()
        cases, loss = rows.cases, task.loss(rows.cases)
        is_wrong = cases.actual != cases.predicted if cases.has("predicted") else loss > 0
        which = np.flatnonzero(is_wrong)[np.argsort(-loss[is_wrong], kind="stable")[:MAX_IN_WORKPAPER]]
        return [rows.workpaper(which, model_output=task.signal(cases)[which], audit_loss=loss[which])]

    return lambda: pd.concat(study.test.fold(worst)).nlargest(MAX_IN_WORKPAPER, "audit loss")
