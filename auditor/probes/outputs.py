"""The model's output in one shape for every task, and the effects of perturbations on it."""

from collections.abc import Iterator, Sequence

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metric import UNBOUNDED_RANGE, Bounds, Metric, extra, mean_of
from auditor.stats.resampling import MANY_GROUPS, splitmix64
from auditor.stats.sums import ResampledSums, tally_cases
from auditor.study.rows import WHOLE, Grouper, Rows
from auditor.study.study import Study

CONSTANT = 1e-12  # a relative spread this small is rounding error
TALLIED_AT_ONCE, CELLS_AT_ONCE = 300_000, 3_000_000  # rows, and rows times classes
VALUE = extra("value")
MEAN = mean_of(VALUE)


def output_matrix(study: Study, cases: Cases) -> np.ndarray:
    """Return the output as one column or, with more than two classes, one for each."""
    if not study.traits.has_output_per_class:
        return study.task.signal(cases)[:, None]
    if not cases.has("probability"):
        return 1.0 * (cases.predicted[:, None] == np.arange(len(study.task.classes)))
    return cases.probability


def makes_decisions(study: Study) -> bool:
    """Return whether the model predicts a class, and not only a score or an amount."""
    return study.traits.has_classes and study.test.example.cases.has("predicted")


def squared_deviations(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each row's squared distance from the weighted mean row."""
    return ((values - np.average(values, axis=0, weights=weights)) ** 2).sum(axis=1)


def total_variance(values: np.ndarray, weights: np.ndarray) -> float:
    """Return the weighted variance, summed over the columns."""
    return float(np.average(squared_deviations(values, weights), weights=weights))


def output_sd(study: Study, cases: Cases) -> float:
    """Return the output's standard deviation, or 1 if it is constant, so that it is safe to divide by."""
    values = output_matrix(study, cases)
    spread = float(np.sqrt(total_variance(values, cases.weights)))
    return spread if spread > CONSTANT * np.abs(values).max() else 1.0


def movement(study: Study, before: Cases, after: Cases) -> np.ndarray:
    """Return how far each prediction moved, in standard deviations of the output."""
    return np.linalg.norm(output_matrix(study, after) - output_matrix(study, before), axis=1) / output_sd(study, before)


def mean_movement(study: Study, before: Cases, after: Cases) -> float:
    return float(np.average(movement(study, before, after), weights=before.weights))


def tally_versions(
    versions: Sequence[Cases], rows: Rows, metrics: list[Metric], by: Grouper = WHOLE
) -> Iterator[ResampledSums]:
    """Yield the sums of several versions of the rows, in batches. Group g of version v is `v * by.size + g`.

    Every batch starts with the first version, which is the reference for the others.
    """
    cells = rows.cases.probability.size if rows.cases.has("probability") else len(rows)
    capacity = max(min(MANY_GROUPS // by.size, TALLIED_AT_ONCE // len(rows), CELLS_AT_ONCE // cells) - 1, 1)
    for start in range(1, len(versions), capacity):
        yield _stacked([versions[0], *versions[start : start + capacity]], rows, metrics, by)


def _stacked(versions: list[Cases], rows: Rows, metrics: list[Metric], by: Grouper) -> ResampledSums:
    if versions[0].has("query"):  # a query is ranked within its version
        versions = [
            each.with_extra(query=splitmix64(each.extra["query"], place)) for place, each in enumerate(versions)
        ]
    cases = Cases.joined([each.replace(weight=each.weights, lower=None, upper=None) for each in versions])
    group = (by.size * np.arange(len(versions))[:, None] + by.codes(rows)).ravel()
    return tally_cases(cases, group, by.size * len(versions), rows.resampler, metrics)


def paired_changes(rows: Rows, versions: Sequence[Cases], metric: Metric, by: Grouper = WHOLE) -> np.ndarray:
    """Return the metric of each later version minus that of the first, by replicate, version and group."""
    with np.errstate(all="ignore"):
        draws = [metric(each) for each in tally_versions(versions, rows, [metric], by)]
        blocks = [each.reshape(len(each), -1, by.size) for each in draws]
        changes = np.concatenate([block[:, 1:] - block[:, :1] for block in blocks], axis=1)
    return np.where(np.isfinite(changes), changes, np.nan)


def paired_losses(
    study: Study, rows: Rows, changed: Sequence[Cases], metric: Metric | None, by: Grouper = WHOLE
) -> np.ndarray:
    """Return how much worse a metric with a direction gets or, without a metric, how far the output moves."""
    versions = [rows.cases, *changed]
    if metric is not None:
        return -metric.sign * paired_changes(rows, versions, metric, by)
    moved = [each.with_extra(value=movement(study, rows.cases, each)) for each in versions]
    return paired_changes(rows, moved, MEAN, by)


def column_means(rows: Rows, values: np.ndarray, bounds: Bounds = UNBOUNDED_RANGE) -> Estimates:
    """Return the weighted mean, with its interval, of each column of `values` (rows by columns)."""
    count = values.shape[1]
    cases = rows.facts.take(np.tile(np.arange(len(rows)), count)).with_extra(value=values.T.ravel())
    column = np.repeat(np.arange(count), len(rows))
    totals = tally_cases(cases, column, count, rows.resampler, [VALUE])
    return totals.estimate(MEAN(totals), bounds)


def output_label(study: Study, column: int = 0) -> str:
    """Return the label of a column of `output_matrix`."""
    cases, classes = study.test.example.cases, study.task.classes
    if not study.traits.has_classes or (cases.has("score") and not cases.has("probability")):
        return "score" if cases.has("score") else "predicted rate" if cases.has("exposure") else "prediction"
    label = classes[column if study.traits.has_output_per_class else -1]
    return f"{'probability of' if cases.has('probability') else 'share called'} “{label}”"
