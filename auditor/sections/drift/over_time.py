"""Performance on later data: in sliding windows, on the monitoring set, and estimated where outcomes are pending."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import largest_groups, min_disclosable_rows
from auditor.analysis.measures import interval, measures
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.analysis.views import without_predictions
from auditor.probes.score_bands import score_bands
from auditor.record.base import Group
from auditor.sections.drift.periods import (
    PeriodSplit,
    Timeline,
    make_timeline,
    measured_timeline,
    rows_with_predictions,
    scored_monitoring,
    tracked_metrics,
)
from auditor.sections.drift.results import MetricSeries, OverTime, PendingEstimates
from auditor.stats.cases import Cases
from auditor.stats.metric import ROWS, Metric
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import Dataset
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.preparation import ExclusionReason
from auditor.study.privacy import Disclosure
from auditor.study.rows import WHOLE, Grouper, Rows
from auditor.study.study import Study

MOST_COLUMNS = 3  # sensitive columns tracked over time
MOST_GROUPS = 4  # in each of them
EVERYONE: Sequence[Group] = ({},)
MOST_WINDOWS = 6  # each costs a pass over the test set


@dataclass(frozen=True, eq=False)
class TrackedGroups:
    """Metrics to track in some groups. The split may have one more group, for all other rows."""

    metrics: Sequence[Metric]
    split: Grouper
    groups: Sequence[Group]


@memoize
def tracked_groups(study: Study, steps: PeriodSplit) -> list[TrackedGroups]:
    """Return the metrics to track overall, then those to track in the groups of each sensitive column."""
    metrics = tracked_metrics(study)
    by_group = [each for each in metrics if each.name == "recall"] or metrics[:1]
    columns = [name for name in study.card.columns.sensitive if all(name in each.columns for each in steps.codes)]
    groups = (
        _largest_reportable_groups(study, study.grouping(name), steps, by_group) for name in columns[:MOST_COLUMNS]
    )
    return [TrackedGroups(metrics, WHOLE, EVERYONE), *filter(None, groups)]


def _largest_reportable_groups(
    study: Study, grouping: Grouping, steps: PeriodSplit, metrics: Sequence[Metric]
) -> TrackedGroups | None:
    """Return as many of the largest groups as leave enough people in each of them, and in the rest, at every step."""
    shown = grouping.disclosure == Disclosure.SHOWN
    for count in range(min(shown.sum(), MOST_GROUPS), 0, -1):
        chosen = largest_groups(grouping, count, shown)
        split = _split_of_groups(grouping, chosen)
        rows = steps.tally([ROWS], split, without_predictions).rows.reshape(steps.size, -1)
        fewest, rest = min_disclosable_rows(study.test), rows[:, -1]
        if rows[:, :-1].min() >= fewest and ((rest == 0) | (rest >= fewest)).all() and (count > 1 or rest.any()):
            return TrackedGroups(metrics, split, [grouping.groups[index] for index in chosen])
    return None


def _split_of_groups(grouping: Grouping, chosen: Sequence[int]) -> Grouper:
    place = np.full(grouping.size + 1, len(chosen))  # the last is for groups that the test set lacks
    place[list(chosen)] = np.arange(len(chosen))
    return Grouper(len(chosen) + 1, lambda rows: place[grouping.codes(rows)])


def sliding_windows(timeline: Timeline, wanted: Sequence[TrackedGroups]) -> OverTime:
    """Return each metric of each group in every window. The first of `wanted` must cover all rows."""
    layers, width = timeline.layers(), timeline.width
    places = [divmod(index, width) for index in range(timeline.steps.size - width + 1)]
    tallies = [[layer.tally(each.metrics, each.split) for layer in layers] for each in wanted]
    series = [
        MetricSeries(
            metric=metric.name,
            group=group,
            values=[interval(sums[layer].measure(metric), at * each.split.size + index) for at, layer in places],
        )
        for each, sums in zip(wanted, tallies, strict=True)
        for metric in each.metrics
        for index, group in enumerate(each.groups)
    ]
    rows = [tallies[0][layer].rows[at] for at, layer in places]
    return OverTime(windows=[timeline.window(at, at + width - 1, n) for at, n in enumerate(rows)], series=series)


@analysis("drift.over_time", "Performance over time")
def over_time(study: Study) -> Evidence[OverTime]:
    needs.headline(study)
    needs.column(study, "time")
    if not (timeline := measured_timeline(study)):
        raise NotAssessed("There are too few cases or days for two windows. Give later data as `data.monitoring`.")
    return Evidence(sliding_windows(timeline, tracked_groups(study, timeline.steps)))


def measurable_rows(study: Study, monitoring: Dataset, metric: Metric) -> PeriodSplit | None:
    """Return the monitoring rows on which the metric can be measured: all of them, if it needs no outcomes."""
    if metric.lacks(monitoring.example.cases):
        return None
    needs_outcomes = metric.lacks(monitoring.example.cases.replace(actual=None))
    return PeriodSplit.whole(monitoring) if needs_outcomes else rows_with_predictions(study, monitoring)


def monitored_metrics(study: Study) -> list[Metric]:
    """Return the key metrics, and those that have a monitoring limit."""
    criteria = [*study.card.monitoring.limits, *study.card.monitoring.rollback]
    limited = filter(None, (study.task.metric(each.metric, each.at) for each in criteria if each.metric))
    return list(dict.fromkeys([*study.key_metrics, *limited]))


@analysis("drift.monitored", "Performance on later data")
def monitored(study: Study) -> Evidence[None]:
    monitoring, rows = scored_monitoring(study), []
    for metric in monitored_metrics(study):
        if whole := measurable_rows(study, monitoring, metric):
            rows += measures(whole.tally([metric]), [metric], paired=[metric], dataset="monitoring")
    return Evidence(None, rows)


@analysis("drift.pending", "Performance before the outcomes are known")
def pending(study: Study) -> Evidence[PendingEstimates]:
    """Estimate the metrics of the rows that await their outcomes, by reweighting the test set to their scores."""
    if "monitoring" not in study.sets:
        raise NotApplicable("There is no monitoring set.")
    needs.trait(study, study.traits.has_exchangeable_rows)
    waiting = rows_with_predictions(study, scored_monitoring(study), _awaits_outcome)
    if (count := round(waiting.tally([ROWS], view=without_predictions).rows[0])) < min_disclosable_rows(study.test):
        raise NotApplicable("Hardly any outcome is still to come.")
    headline, tested = needs.headline(study), PeriodSplit.whole(study.test)
    # Calibration is what the estimate assumes, so it cannot be estimated.
    metrics = [each for each in study.key_metrics if each.ideal is None]
    sums, unmatched = reweight_by_score(study, tested, waiting, metrics)
    overall = {metric.name: interval(sums.measure(metric)) for metric in metrics}
    over_time = _estimates_over_time(study, waiting, headline)
    return Evidence(PendingEstimates(n=count, unmatched=unmatched, overall=overall, over_time=over_time))


def _awaits_outcome(rows: Rows) -> np.ndarray:
    is_pending = np.isin(rows.exclusion, [ExclusionReason.IMMATURE, ExclusionReason.NO_OUTCOME])
    return is_pending | (not rows.outcomes.has("actual"))


def _estimates_over_time(study: Study, waiting: PeriodSplit, metric: Metric) -> OverTime | None:
    if not (line := make_timeline(study, waiting)):
        return None
    steps, tested = np.arange(line.steps.size), PeriodSplit.whole(study.test)
    stretches = np.array_split(steps, min(max(len(steps) // 2, 1), MOST_WINDOWS))
    rows = line.steps.tally([ROWS], view=without_predictions).rows
    sums = [reweight_by_score(study, tested, line.steps.only(np.isin(steps, each)), [metric])[0] for each in stretches]
    return OverTime(
        windows=[line.window(each[0], each[-1], rows[each].sum()) for each in stretches],
        series=[MetricSeries(metric=metric.name, values=[interval(each.measure(metric)) for each in sums])],
    )


def _score_cells(study: Study) -> Grouper:
    """Return a split by score band and decision, so that the share of each decision is reproduced exactly."""
    size, band = score_bands(study)
    decisions = len(study.task.classes) if study.test.example.cases.has("predicted") else 0

    def codes(rows: Rows) -> np.ndarray:
        chosen = np.nan_to_num(rows.cases.predicted).astype(np.intp) if decisions else 0
        return band(rows.cases) + size * chosen

    return Grouper(size * max(decisions, 1), codes)


def reweight_by_score(
    study: Study, known: PeriodSplit, like: PeriodSplit, metrics: Sequence[Metric]
) -> tuple[ResampledSums, float]:
    """Return the sums of `known` reweighted to the scores of `like`, and the share of `like` that it cannot match.

    This is importance weighting over score bands. It assumes that equal scores still have equal outcomes.
    """
    cells = _score_cells(study)
    have, want = (each.tally([ROWS], cells, without_predictions)[ROWS][0] for each in (known, like))
    factor = np.where(have > 0, want / want.sum() * have.sum() / have, 0).clip(min=1e-9)

    def reweighted(rows: Rows) -> Cases:
        return rows.cases.replace(weight=rows.cases.weights * factor[cells.codes(rows)])

    return known.tally(metrics, view=reweighted), float(want[have == 0].sum() / want.sum())
