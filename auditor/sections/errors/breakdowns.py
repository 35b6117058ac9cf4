"""The section's metric of error, and its breakdown by label, by period and by the number of missing features."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from auditor.analysis import needs
from auditor.analysis.banding import by_outcome, largest_groups
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.views import is_dated
from auditor.probes.encoding import encode_features
from auditor.sections.errors.conditions import missing_count
from auditor.sections.errors.results import Breakdowns, Strata, Stratum
from auditor.stats.contrasts import pool_into
from auditor.stats.metric import POSITIVE, Metric, Total, mean_of, share_of
from auditor.stats.metrics.regression import mean_error
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.groups import grouping_by
from auditor.study.levels import MISSING, Bands, Levels, periods_of
from auditor.study.memoize import memoize
from auditor.study.study import Study

MAX_STRATA = 60
PERIODS = 6
QUALITIES = ["no feature is blank", "one is blank", "two or more are blank"]


@analysis("errors.breakdowns", "Error by label, period and data quality")
def breakdowns(study: Study) -> Evidence[Breakdowns]:
    error = error_metric(study)
    found = [strata for by, levels in _levels(study) if len((strata := _strata(study, by, levels)).strata) > 1]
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
        yield "period", Levels(labels, lambda rows: bands.codes(rows.time) % len(labels))
    if encoded := tuple(encode_features(study)):
        yield "blanks", Levels(QUALITIES, lambda rows: missing_count(rows, encoded))


def _strata(study: Study, by: Any, levels: Levels) -> Strata:
    grouping, error = grouping_by(study.test, {by: levels}), error_metric(study)
    bias = [mean_error] if mean_error in study.metrics else []
    sums = pool_into(study.test.tally([error, *bias], grouping), grouping.host)
    return Strata(
        by=by,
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
    label = "error in rank" if task.traits.has_classes else "scaled error" if cases.has("scale") else "absolute error"
    return mean_of(Total(task.loss), f"mean {label}", bounds=POSITIVE)


def signed_error(study: Study) -> Total:
    """Return the residual of a number. A forecast's is scaled, or the largest series would decide every pattern."""
    return Total(study.task.signed_loss)
