"""What a change did to the predictions, and to the measures."""

from collections.abc import Iterable

import numpy as np

from auditor.stats import sums
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.fold import Fold
from auditor.stats.metric import ANY, ROWS, Bounds, Metric, Total
from auditor.study.rows import Rows
from auditor.study.study import Study

VALUE = Total(lambda cases: cases.extra["value"])


def outputs(study: Study, cases: Cases) -> np.ndarray:
    """The model's output: one column or, with more than two classes, a column for each."""
    if study.task.name != "multiclass":
        return study.task.signal(cases)[:, None]
    if cases.probability is None:
        return 1.0 * (cases.predicted[:, None] == np.arange(len(study.task.classes)))
    return cases.probability


def spread_of(study: Study, cases: Cases) -> float:
    """The standard deviation of the output. It is 1 where that never varies, so that it can always divide."""
    values = outputs(study, cases)
    offsets = values - np.average(values, axis=0, weights=cases.weights)
    spread = float(np.sqrt(np.average((offsets**2).sum(axis=1), weights=cases.weights)))
    return spread if spread > 1e-12 * np.abs(values).max() else 1.0


def movement(study: Study, before: Cases, after: Cases) -> np.ndarray:
    """How far each prediction moved, in standard deviations of the output."""
    return np.linalg.norm(outputs(study, after) - outputs(study, before), axis=1) / spread_of(study, before)


def decides(study: Study) -> bool:
    return bool(study.task.classes) and study.test.example.cases.has("predicted")


def sums_of(rows: Rows, cases: Cases, metrics: Iterable[Metric]) -> sums.Sums:
    """The sums of these rows, with other predictions or weights."""
    return rows.tally(metrics, view=lambda _: cases)


def worse(metric: Metric) -> int:
    """The sign of a change for the worse."""
    return -1 if metric.better == "higher" else 1


def means(rows: Rows, values: np.ndarray, bounds: Bounds = ANY) -> Estimates:
    """The weighted mean of each column of values, which have a line for each row."""
    count = values.shape[1]
    cases = rows.facts.take(np.tile(np.arange(len(rows)), count)).with_extra(value=values.T.ravel())
    column = np.repeat(np.arange(count), len(rows))
    totals = sums.tally(Fold(lambda tally: tally(cases, column), count, None), rows.resampler, [VALUE])
    return totals.estimate(totals[VALUE] / totals[ROWS], bounds)
