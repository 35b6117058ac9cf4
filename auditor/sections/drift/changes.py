"""The point at which performance changed, and whether the inputs or their bearing on the outcome did."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.record.base import Group
from auditor.sections.drift import reweighting
from auditor.sections.drift.inputs import bins_of, compared_features
from auditor.sections.drift.over_time import followed
from auditor.sections.drift.periods import Codes, Periods
from auditor.sections.drift.results import NOTABLE_PSI, Cause, Change
from auditor.sections.drift.shifts import shift_of
from auditor.sections.drift.timeline import CALIBRATION, measured_timeline, with_outcomes
from auditor.stats.change_point import ChangePoint, change_point
from auditor.stats.estimates import difference
from auditor.stats.metric import UNIT, Metric
from auditor.stats.significance import ALPHA, bonferroni
from auditor.study.dataset import Dataset
from auditor.study.memoize import memoize
from auditor.study.rows import WHOLE, Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

# A change's size is in points of a measure that runs from 0 to 1. These convert the others.
OF_AN_ERROR, OF_CALIBRATION, OF_A_GROUP = 1 / 2, 1 / 4, 1 / 2
# The part of a change that the mix of cases may leave unexplained, without evidence of more and with it.
UNEXPLAINED, SURELY_UNEXPLAINED = 1 / 2, 1 / 4


@dataclass(frozen=True, eq=False)
class Candidate:
    metric: Metric
    group: Group
    all_steps: Periods
    dates: list[str] | None  # at which the steps start; none where they are the test set and the monitoring set
    steps: Periods  # of the group's rows alone
    rows: np.ndarray  # in each step
    point: ChangePoint


@analysis("drift.changes", "Changes in performance")
def changes(study: Study) -> Evidence[list[Change]]:
    if study.traits.has_series:
        raise NotApplicable("The errors of a forecast grow with its horizon, so they are expected to change.")
    needs.headline(study)
    tried, found = _candidates(study), {}
    for each in tried:
        change = _described(each, tried)
        found[each] = change.model_copy(update={"cause": _cause(study, each)}) if change.is_real else change
    ranked = sorted(tried, key=lambda each: _urgency(found[each]))
    workpapers = {"performance-change": lambda: _rows_after(study, ranked[0])} if ranked else {}
    return Evidence([found[each] for each in ranked], workpapers=workpapers)


def _rows_after(study: Study, found: Candidate) -> pd.DataFrame:
    signal, after = study.task.signal, found.steps.cut(found.point.first_after)[1]

    def gather(codes: Codes, rows: Rows) -> list[pd.DataFrame]:
        chosen = codes(rows) >= 0
        return [rows.workpaper(chosen, model_output=signal(rows.cases)[chosen])]

    parts = (dataset.fold(partial(gather, codes)) for dataset, codes in after.codes.items())
    return pd.concat([part for each in parts for part in each], ignore_index=True)


def _urgency(change: Change) -> tuple[bool | float, ...]:
    is_mix = change.cause.relationship_changed is False
    return not change.is_real, not change.is_worse, is_mix, bool(change.group), change.at is None, -(change.size or 0)


def _candidates(study: Study) -> list[Candidate]:
    """The likeliest steps in time, and the monitoring set against the test set, which a larger step must not hide."""
    timeline, sets = measured_timeline(study), with_outcomes(study)
    if not timeline and len(sets) < 2:
        raise NotAssessed(
            "There are no two periods to compare. Give `columns.time`, or `data.monitoring` with outcomes."
        )
    tried = _search(study, timeline.steps, [start for start, _ in timeline.spans]) if timeline else []
    if len(sets) > 1:
        both = Periods(2, {sets[0]: WHOLE.codes, sets[1]: lambda rows: np.ones(len(rows), np.intp)})
        tried += _search(study, both, None)
    return tried


def _search(study: Study, steps: Periods, dates: list[str] | None) -> list[Candidate]:
    """The headline first. Overall recall follows from it and from calibration, so only that of groups is searched."""
    tried, overall = [], (*study.task.headlines, *CALIBRATION)
    for each in followed(study, steps):
        metrics = [metric for metric in each.metrics if each.split is not WHOLE or metric.name in overall]
        sums = steps.tally(metrics, each.split)
        for index, group in enumerate(each.groups):
            own = sums.only(slice(index, None, each.split.size))
            points = ((metric, change_point(own, metric)) for metric in metrics)
            among = steps.among(each.split, index)
            tried += [
                Candidate(metric, group, steps, dates, among, own.rows, point) for metric, point in points if point
            ]
    return tried


def _described(found: Candidate, tried: list[Candidate]) -> Change:
    metric, point, dates = found.metric, found.point, found.dates
    later = found.steps.cut(point.first_after)[1].codes
    usual_error = tried[0].point.before.value[0]  # the headline's
    size, *ends = _sizes(metric, point, usual_error) * (OF_A_GROUP if found.group else 1)
    return Change(
        metric=metric.name,
        group=found.group,
        at=dates[point.first_after] if dates else None,
        before=interval(point.before),
        after=interval(point.after),
        rows_after=round(found.rows[point.first_after :].sum()),
        size=size,
        largest=np.max(ends),
        is_worse=bool(metric.badness(point.after.value[0]) > metric.badness(point.before.value[0])),
        p_value=bonferroni(point.p_value, len(tried)),
        reaches_monitoring=any(each.role == "monitoring" and _has_rows(each, later[each]) for each in later),
    )


def _has_rows(dataset: Dataset, codes: Codes) -> bool:
    return bool((codes(dataset.sample(SEARCH_ROWS)) >= 0).any())


def _sizes(metric: Metric, point: ChangePoint, usual_error: float) -> np.ndarray:
    """Of the gap, and of its two ends."""
    gaps = np.abs(np.concatenate([point.gap.value, point.gap.low, point.gap.high]))
    if metric.bounds == UNIT:
        return gaps
    if metric.ideal is None:
        return OF_AN_ERROR * gaps / point.before.value
    return OF_CALIBRATION * gaps / (usual_error if metric.in_outcome_units else point.before.value)


def _cause(study: Study, found: Candidate) -> Cause:
    moved, metric = _moved_inputs(study, found.all_steps, found.point.first_after), found.metric
    if not study.traits.has_exchangeable_rows:
        return Cause(inputs=moved)
    before, after = found.steps.cut(found.point.first_after)
    expected = reweighting.reweight_by_score(study, before, after, [metric])[0].measure(metric)
    rest = difference(after.tally([metric]).measure(metric), expected)
    allowed = SURELY_UNEXPLAINED if rest.p_value()[0] < ALPHA else UNEXPLAINED
    is_changed = not rest.value[0] / found.point.gap.value[0] <= allowed
    return Cause(expected=interval(expected), relationship_changed=is_changed, inputs=moved)


@memoize
def _moved_inputs(study: Study, steps: Periods, first_after: int) -> list[str]:
    sets = list(steps.codes)
    first, last = sets[0], sets[-1]
    names = compared_features(study, first, last)
    shifts = {name: shift_of(bins_of(name, first, last), *steps.cut(first_after), len(names)) for name in names}
    return sorted((name for name in names if shifts[name].is_past(NOTABLE_PSI)), key=lambda name: -shifts[name].excess)
