"""What a periodic review follows: the key measures and the stability of each calendar quarter of the monitoring set."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import min_disclosable_rows
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.analysis.scored_sets import is_scored
from auditor.analysis.views import inputs_only
from auditor.record.rows import Measure
from auditor.sections.drift.distributions import column_bins, input_shifts, measure_shift
from auditor.sections.drift.over_time import measurable_rows, monitored_metrics
from auditor.sections.drift.periods import PeriodSplit, quarters, rows_with_predictions, with_pending_rows
from auditor.sections.drift.prediction_shift import output_bins
from auditor.sections.drift.results import Period, ScoreSpread
from auditor.sections.drift.thresholds import MIN_DECLARED_STEP_ROWS
from auditor.stats.metric import ROWS, Metric
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.study import Study

MOST_INPUTS = 3  # the most shifted features, beside the columns that have a limit of their own
MOST_QUANTILES, FEWEST_QUANTILES = 50, 10


@analysis("drift.periods", "The monitoring set, quarter by quarter")
def periods(study: Study) -> Evidence[list[Period]]:
    if (monitoring := study.sets.get("monitoring")) is None:
        raise NotApplicable("There is no monitoring set.")
    later = with_pending_rows(monitoring)
    spans, split = quarters(study, later)
    everyone, tested = split(PeriodSplit.whole(later)), PeriodSplit.whole(study.test)
    required = (study.task.metric(each.metric, each.at) for each in study.card.requirements)
    metrics = dict.fromkeys([*monitored_metrics(study), *filter(None, required)] if is_scored(monitoring) else [])
    known = [(each, rows) for each in metrics if (rows := measurable_rows(study, monitoring, each))]
    series = [_by_period(study, rows, split(rows), metric) for metric, rows in known]
    bins = {name: column_bins(name, study.test, later) for name in _followed_columns(study, later)}
    outputs = output_bins(study, study.test, monitoring) if metrics and not study.traits.has_series else None

    def period(at: int, rows: float) -> Period:
        chosen = np.arange(len(spans)) == at
        scored = rows_with_predictions(study, study.test), split(rows_with_predictions(study, monitoring)).only(chosen)
        return Period(
            dataset="monitoring",
            span=spans[at],
            n=round(rows),
            measures=[row for each in series if (row := each[at])],
            predictions=measure_shift(outputs, *scored).stability if outputs else None,
            inputs={name: measure_shift(each, tested, everyone.only(chosen)).stability for name, each in bins.items()},
        )

    sizes = everyone.tally([ROWS], view=inputs_only).rows
    return Evidence([period(at, rows) for at, rows in enumerate(sizes) if rows >= min_disclosable_rows(study.test)])


def _by_period(study: Study, whole: PeriodSplit, split: PeriodSplit, metric: Metric) -> list[Measure | None]:
    """Return the metric in each period that has enough outcomes. The total must not give away a few other rows."""
    sums = split.tally([metric])
    is_shown = sums.rows >= max(min_disclosable_rows(study.test), MIN_DECLARED_STEP_ROWS * (split.size > 1))
    unseen = whole.tally([ROWS], view=inputs_only).rows.sum() - sums.rows[is_shown].sum()  # undated rows too
    if is_shown.any() and 0 < unseen < min_disclosable_rows(study.test):
        is_shown[np.flatnonzero(is_shown)[0]] = False
    found, facts = sums.measure(metric), {"metric": metric.name, "at": metric.at, "dataset": "monitoring"}
    return [
        Measure.model_validate(facts | dict(interval(found, at), n=round(rows))) if is_shown[at] else None
        for at, rows in enumerate(sums.rows)
    ]


def _followed_columns(study: Study, later: Dataset) -> list[str]:
    asked = {each.column for each in (*study.card.monitoring.limits, *study.card.monitoring.rollback)}
    columns = sorted(input_shifts(study, study.test, later).columns, key=lambda each: not each.is_feature)
    return [each.name for at, each in enumerate(columns) if at < MOST_INPUTS or each.name in asked]


@analysis("drift.spread", "The spread of the predictions")
def spread(study: Study) -> Evidence[ScoreSpread]:
    """Keep some quantiles of the predictions, from which a later audit estimates their PSI without these rows."""
    needs.trait(study, not (study.traits.has_output_per_class or study.traits.has_series))
    cases = study.test.sample(SEARCH_ROWS).cases.ignoring_censoring()
    signal = study.task.signal(cases)
    order = np.flatnonzero(np.isfinite(signal))
    if (count := min(len(order) // min_disclosable_rows(study.test), MOST_QUANTILES)) < FEWEST_QUANTILES:
        raise NotApplicable("There are too few predictions.")
    order = order[np.argsort(signal[order], kind="stable")]
    values, shares = signal[order], np.cumsum(cases.weights[order]) / cases.weights[order].sum()
    edges = np.unique(values[np.arange(1, count) * len(values) // count])
    below = shares[np.searchsorted(values, edges, side="right") - 1]
    return Evidence(ScoreSpread(n=len(values), values=edges.tolist(), shares=below.tolist()))
