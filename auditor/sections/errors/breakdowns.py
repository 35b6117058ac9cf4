"""Error by label, by period and by the quality of the data."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from auditor.analysis.banding import by_outcome, largest
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.times import is_dated
from auditor.probes.encoding import features
from auditor.sections.errors.conditions import blanks
from auditor.sections.errors.error import error_metric
from auditor.sections.errors.results import Breakdowns, Strata, Stratum
from auditor.stats.contrasts import pooled
from auditor.stats.metrics.regression import mean_error
from auditor.study.bands import Bands
from auditor.study.groups import grouping_by
from auditor.study.levels import MISSING, Levels, periods_of
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

MOST_STRATA = 60
PERIODS = 6
QUALITIES = ["no feature is blank", "one is blank", "two or more are blank"]


@analysis("errors.breakdowns", "Error by label, period and data quality")
def breakdowns(study: Study) -> Evidence[Breakdowns]:
    error = error_metric(study)
    found = [strata for by, levels in _levels(study) if len((strata := _strata(study, by, levels)).strata) > 1]
    overall = interval(study.test.tally([error]).measure(error))
    return Evidence(Breakdowns(measure=error.label, is_share=error.is_share, overall=overall, breakdowns=found))


def _levels(study: Study) -> Iterator[tuple[str, Levels]]:
    sample = study.test.sample(SEARCH_ROWS)
    if study.task.classes:
        yield "label", Levels(list(study.task.classes), by_outcome(len(study.task.classes)).codes)
    if is_dated(sample):
        yield "period", periods_of(study.test, lambda rows: pd.Series(rows.time))
    elif sample.time is not None:
        bands = Bands.of(sample.time, PERIODS)
        labels = [*bands.labels, MISSING]
        yield "period", Levels(labels, lambda rows: bands.codes(rows.time) % len(labels))
    if encoded := tuple(features(study)):
        yield "blanks", Levels(QUALITIES, lambda rows: blanks(rows, encoded))


def _strata(study: Study, by: Any, levels: Levels) -> Strata:
    grouping, error = grouping_by(study.test, {by: levels}), error_metric(study)
    bias = [mean_error] if mean_error in study.metrics else []
    sums = pooled(study.test.tally([error, *bias], grouping), grouping.host)
    return Strata(
        by=by,
        strata=[
            Stratum(
                label=grouping.groups[index][by],
                rows=grouping.rows[index],
                error=interval(sums.measure(error), index, grouping.disclosure[index]),
                bias=interval(sums.measure(mean_error), index, grouping.disclosure[index]) if bias else None,
            )
            for index in largest(grouping, MOST_STRATA)
        ],
    )
