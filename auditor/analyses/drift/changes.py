"""The point at which performance changed, and whether the inputs or their bearing on the outcome did."""

from operator import itemgetter
from typing import NamedTuple

import numpy as np

from auditor.analyses import needs
from auditor.analyses.drift import likeness
from auditor.analyses.drift.inputs import bins_of, compared_features
from auditor.analyses.drift.over_time import followed
from auditor.analyses.drift.periods import Periods
from auditor.analyses.drift.shifts import shift_of
from auditor.analyses.drift.timeline import measured_timeline, with_outcomes
from auditor.analyses.measures import interval
from auditor.analyses.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.record.sections.drift import NOTABLE_PSI, Cause, Change, Changes
from auditor.stats.change_point import ChangePoint, change_point
from auditor.stats.contrasts import regrouped
from auditor.stats.estimates import difference
from auditor.stats.metric import UNIT, Metric
from auditor.study.dataset import Dataset
from auditor.study.rows import Rows
from auditor.study.study import Study

# A change's size is in points of a measure that runs from 0 to 1. These convert the others.
OF_AN_ERROR, OF_CALIBRATION, OF_A_GROUP = 1 / 2, 1 / 4, 1 / 2


class Found(NamedTuple):
    change: Change
    metric: Metric
    point: ChangePoint


@analysis("Changes in performance")
def changes(study: Study) -> Evidence[Changes]:
    if study.task.name == "forecast":
        raise NotApplicable("The errors of a forecast grow with its horizon, so they are expected to change.")
    needs.headline(study)
    steps, dates = _steps(study)
    found = _search(study, steps, dates)
    found.sort(key=lambda each: _urgency(each.change))
    cause = _cause(study, steps, found[0]) if found and found[0].change.is_real else None
    return Evidence(Changes(changes=[each.change for each in found], cause=cause))


def _urgency(change: Change) -> tuple[bool, bool, float]:
    return not change.is_real, not change.is_worse, -(change.size or 0)


def _steps(study: Study) -> tuple[Periods, list[str] | None]:
    """Steps of time or, without a time, the test set and then the monitoring set."""
    if timeline := measured_timeline(study):
        return timeline.steps, [start for start, _ in timeline.spans]
    if len(sets := with_outcomes(study)) < 2:
        raise NotAssessed(
            "There are no two periods to compare. Give `columns.time`, or `data.monitoring` with outcomes."
        )

    def second(rows: Rows) -> np.ndarray:
        return np.ones(len(rows), np.intp)

    return Periods(2, {**Periods.whole(sets[0]).codes, sets[1]: second}), None


def _search(study: Study, steps: Periods, dates: list[str] | None) -> list[Found]:
    """Recall moves with calibration and the threshold, so only that of groups is searched."""
    tried, everyone = [], followed(study, steps)[0]
    for each in followed(study, steps):
        metrics = each.metrics[:2] if each is everyone else each.metrics
        sums = steps.tally(metrics, each.split)
        for index, group in enumerate(each.groups):
            own = regrouped(sums, itemgetter((..., slice(index, None, each.split.size))))
            tried += [(metric, group, own, point) for metric in metrics if (point := change_point(own, metric))]
    usual_error = tried[0][3].before.value[0] if tried else np.nan

    found = []
    for metric, group, own, point in tried:
        size, *ends = _sizes(metric, point, usual_error) * (OF_A_GROUP if group else 1)
        change = Change(
            metric=metric.name,
            group=group,
            at=dates[point.first_after] if dates else None,
            before=interval(point.before),
            after=interval(point.after),
            rows_after=round(own.rows[point.first_after :].sum()),
            size=size,
            largest=max(ends),
            is_worse=_is_worse(metric, point.before.value[0], point.after.value[0]),
            p_value=min(point.p_value * len(tried), 1.0),
        )
        found.append(Found(change, metric, point))
    return found


def _sizes(metric: Metric, point: ChangePoint, usual_error: float) -> np.ndarray:
    """Of the gap, and of its two ends."""
    gaps = np.abs(np.concatenate([point.gap.value, point.gap.low, point.gap.high]))
    if metric.bounds == UNIT:
        return gaps
    if metric.ideal is None:
        return OF_AN_ERROR * gaps / point.before.value
    return OF_CALIBRATION * gaps / (usual_error if metric.in_outcome_units else point.before.value)


def _is_worse(metric: Metric, before: float, after: float) -> bool:
    if metric.ideal is not None:
        return bool(abs(after - metric.ideal) > abs(before - metric.ideal))
    return bool(after < before if metric.better == "higher" else after > before)


def _cause(study: Study, steps: Periods, found: Found) -> Cause:
    is_after = np.arange(steps.size) >= found.point.first_after
    before, after = steps.only(~is_after), steps.only(is_after)
    moved = _moved_inputs(study, list(steps.codes), before, after)
    if study.task.name not in likeness.TASKS or found.change.group:
        return Cause(inputs=moved)
    expected = likeness.as_if(study, before, after, [found.metric])[0].measure(found.metric)
    rest = difference(after.tally([found.metric]).measure(found.metric), expected)
    # The mix must leave a fair part of the change unexplained: bands of the output are not perfectly fine.
    is_changed = bool((rest.low > 0) | (rest.high < 0)) and abs(rest.value[0]) > abs(found.point.gap.value[0]) / 3
    return Cause(expected=interval(expected), relationship_changed=bool(is_changed), inputs=moved)


def _moved_inputs(study: Study, sets: list[Dataset], before: Periods, after: Periods) -> list[str]:
    names = compared_features(study, sets[0], sets[-1])
    shifts = {name: shift_of(bins_of(name, sets[0], sets[-1]), before, after, len(names)) for name in names}
    return sorted((name for name in names if shifts[name].is_past(NOTABLE_PSI)), key=lambda name: -shifts[name].excess)
