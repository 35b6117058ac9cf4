"""The monitoring set's results: measured where the outcomes are known, and estimated where they are not."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import fewest_rows
from auditor.analysis.measures import interval, measures
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.analysis.views import without_predictions
from auditor.sections.drift import reweighting
from auditor.sections.drift.periods import Periods, predicted, scored_monitoring
from auditor.sections.drift.results import Estimated, OverTime, Series
from auditor.sections.drift.timeline import timeline
from auditor.stats.metric import ROWS, Metric
from auditor.study.dataset import Dataset
from auditor.study.exclusions import Exclusion
from auditor.study.rows import Rows
from auditor.study.study import Study

MOST_WINDOWS = 6  # each costs a pass over the test set


def with_input_for(study: Study, monitoring: Dataset, metric: Metric) -> Periods | None:
    """The monitoring rows that a metric can be measured on: all of them, if it needs no outcomes."""
    if metric.lacks(monitoring.example.cases):
        return None
    needs_outcomes = metric.lacks(monitoring.example.cases.replace(actual=None))
    return Periods.whole(monitoring) if needs_outcomes else predicted(study, monitoring)


@analysis("drift.monitored", "Performance on later data")
def monitored(study: Study) -> Evidence[None]:
    monitoring, rows = scored_monitoring(study), []
    criteria = [*study.card.monitoring.limits, *study.card.monitoring.rollback]
    limited = filter(None, (study.task.metric(each.metric, each.at) for each in criteria if each.metric))
    for metric in dict.fromkeys([*study.key_metrics, *limited]):
        if whole := with_input_for(study, monitoring, metric):
            rows += measures(whole.tally([metric]), [metric], paired=[metric], dataset="monitoring")
    return Evidence(None, rows)


@analysis("drift.pending", "Performance before the outcomes are known")
def pending(study: Study) -> Evidence[Estimated]:
    if "monitoring" not in study.sets:
        raise NotApplicable("There is no monitoring set.")
    needs.trait(study, study.traits.has_exchangeable_rows)
    waiting = predicted(study, scored_monitoring(study), _awaits_outcome)
    if (count := round(waiting.tally([ROWS], view=without_predictions).rows[0])) < fewest_rows(study.test):
        raise NotApplicable("Hardly any outcome is still to come.")
    headline, tested = needs.headline(study), Periods.whole(study.test)
    # Calibration is what the estimate assumes, so it cannot be estimated.
    metrics = [each for each in study.key_metrics if each.ideal is None]
    sums, unmatched = reweighting.reweight_by_score(study, tested, waiting, metrics)
    overall = {metric.name: interval(sums.measure(metric)) for metric in metrics}
    over_time = _over_time(study, waiting, headline)
    return Evidence(Estimated(n=count, unmatched=unmatched, overall=overall, over_time=over_time))


def _awaits_outcome(rows: Rows) -> np.ndarray:
    return np.isin(rows.exclusion, [Exclusion.NOT_RIPE, Exclusion.NO_OUTCOME]) | (rows.outcomes.actual is None)


def _over_time(study: Study, waiting: Periods, metric: Metric) -> OverTime | None:
    if not (line := timeline(study, waiting)):
        return None
    steps, tested = np.arange(line.steps.size), Periods.whole(study.test)
    stretches = np.array_split(steps, min(max(len(steps) // 2, 1), MOST_WINDOWS))
    rows = line.steps.tally([ROWS], view=without_predictions).rows
    sums = [
        reweighting.reweight_by_score(study, tested, line.steps.only(np.isin(steps, each)), [metric])[0]
        for each in stretches
    ]
    return OverTime(
        windows=[line.window(each[0], each[-1], rows[each].sum()) for each in stretches],
        series=[Series(metric=metric.name, values=[interval(each.measure(metric)) for each in sums])],
    )
