"""Performance, calibration and each group's recall, over sliding windows of time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import fewest_rows, largest
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotAssessed, analysis
from auditor.analysis.views import without_predictions
from auditor.record.base import Group
from auditor.sections.drift.periods import Periods
from auditor.sections.drift.results import OverTime, Series
from auditor.sections.drift.timeline import Timeline, measured_timeline, watched
from auditor.stats.metric import ROWS, Metric
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.rows import WHOLE, Split
from auditor.study.study import Study

MOST_COLUMNS = 3
MOST_GROUPS = 4


@dataclass(frozen=True, eq=False)
class Followed:
    """Some metrics in some groups. The split may end in one more group, of all the other rows."""

    metrics: Sequence[Metric]
    split: Split
    groups: Sequence[Group]


EVERYONE: Sequence[Group] = ({},)


@memoize
def followed(study: Study, steps: Periods) -> list[Followed]:
    metrics = watched(study)
    by_group = [each for each in metrics if each.name == "recall"] or metrics[:1]
    columns = [name for name in study.card.columns.sensitive if all(name in each.columns for each in steps.codes)]
    groups = (_steady_groups(study, study.grouping(name), steps, by_group) for name in columns[:MOST_COLUMNS])
    return [Followed(metrics, WHOLE, EVERYONE), *filter(None, groups)]


def _steady_groups(study: Study, grouping: Grouping, steps: Periods, metrics: Sequence[Metric]) -> Followed | None:
    """The largest groups, as long as each step has enough people in each of them, and in the rest."""
    shown = grouping.disclosure == Disclosure.SHOWN
    for count in range(min(shown.sum(), MOST_GROUPS), 0, -1):
        chosen = largest(grouping, count, shown)
        split = _among(grouping, chosen)
        rows = steps.tally([ROWS], split, without_predictions).rows.reshape(steps.size, -1)
        fewest, rest = fewest_rows(study.test), rows[:, -1]
        if rows[:, :-1].min() >= fewest and ((rest == 0) | (rest >= fewest)).all() and (count > 1 or rest.any()):
            return Followed(metrics, split, [grouping.groups[index] for index in chosen])
    return None


def _among(grouping: Grouping, chosen: Sequence[int]) -> Split:
    place = np.full(grouping.size + 1, len(chosen))  # the last is for groups that the test set lacks
    place[list(chosen)] = np.arange(len(chosen))
    return Split(len(chosen) + 1, lambda rows: place[grouping.codes(rows)])


def slide(timeline: Timeline, wanted: Sequence[Followed]) -> OverTime:
    """The first of `wanted` must be of everyone."""
    layers, width = timeline.layers(), timeline.width
    places = [divmod(index, width) for index in range(timeline.steps.size - width + 1)]
    tallies = [[layer.tally(each.metrics, each.split) for layer in layers] for each in wanted]
    series = [
        Series(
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
    return Evidence(slide(timeline, followed(study, timeline.steps)))
