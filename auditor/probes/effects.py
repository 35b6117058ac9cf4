"""Paired effects of perturbations on metrics, with the same bootstrap replicates for every version."""

from collections.abc import Iterator, Sequence

import numpy as np

from auditor.probes.outputs import movement
from auditor.record.facts import MetricFacts
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metric import ANY, Bounds, Metric, extra, mean_of
from auditor.stats.resampling import MANY_GROUPS, mix
from auditor.stats.sums import Sums
from auditor.stats.tallying import tally_cases
from auditor.study.rows import WHOLE, Rows, Split
from auditor.study.study import Study

TALLIED_AT_ONCE, CELLS_AT_ONCE = 300_000, 3_000_000  # rows, and rows times classes
VALUE = extra("value")
MEAN = mean_of(VALUE)


def side_by_side(versions: Sequence[Cases], rows: Rows, metrics: list[Metric], by: Split = WHOLE) -> Iterator[Sums]:
    """Yield the sums of several versions of the rows, in batches. Group g of version v is `v * by.size + g`.

    Every batch starts with the first version, which is the reference for the others.
    """
    cells = max(np.size(rows.cases.probability), len(rows))
    capacity = max(min(MANY_GROUPS // by.size, TALLIED_AT_ONCE // len(rows), CELLS_AT_ONCE // cells) - 1, 1)
    for start in range(1, len(versions), capacity):
        yield _stacked([versions[0], *versions[start : start + capacity]], rows, metrics, by)


def _stacked(versions: list[Cases], rows: Rows, metrics: list[Metric], by: Split) -> Sums:
    if versions[0].has("query"):  # a query is ranked within its version
        versions = [each.with_extra(query=mix(each.extra["query"], place)) for place, each in enumerate(versions)]
    cases = Cases.joined([each.replace(weight=each.weights, lower=None, upper=None) for each in versions])
    group = (by.size * np.arange(len(versions))[:, None] + by.codes(rows)).ravel()
    return tally_cases(cases, group, by.size * len(versions), rows.resampler, metrics)


def losses(study: Study, rows: Rows, changed: Sequence[Cases], metric: Metric | None, by: Split = WHOLE) -> np.ndarray:
    """Return how much worse the metric gets, by replicate, version and group; without one, the output's movement."""
    versions = [rows.cases, *changed]
    if metric is None:
        metric, versions = MEAN, [each.with_extra(value=movement(study, rows.cases, each)) for each in versions]
    with np.errstate(all="ignore"):
        draws = [metric(each) for each in side_by_side(versions, rows, [metric], by)]
        blocks = [each.reshape(len(each), -1, by.size) for each in draws]
        changes = np.concatenate([block[:, 1:] - block[:, :1] for block in blocks], axis=1)
    return np.where(np.isfinite(changes), worse(metric) * changes, np.nan)


def worse(metric: Metric | MetricFacts) -> int:
    """Return the sign of a change for the worse."""
    return -1 if metric.better == "higher" else 1


def means(rows: Rows, values: np.ndarray, bounds: Bounds = ANY) -> Estimates:
    """Return the weighted mean, with its interval, of each column of `values` (rows by columns)."""
    count = values.shape[1]
    cases = rows.facts.take(np.tile(np.arange(len(rows)), count)).with_extra(value=values.T.ravel())
    column = np.repeat(np.arange(count), len(rows))
    totals = tally_cases(cases, column, count, rows.resampler, [VALUE])
    return totals.estimate(MEAN(totals), bounds)
