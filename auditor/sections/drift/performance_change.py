"""Finds change points in performance, tells covariate shift from concept drift, and checks for a lasting fall."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.drift.distributions import column_shift, compared_features
from auditor.sections.drift.monitoring_limit import monitoring_limit
from auditor.sections.drift.over_time import reweight_by_score, tracked_groups
from auditor.sections.drift.periods import (
    CALIBRATION_METRICS,
    PeriodCodes,
    PeriodSplit,
    labelled_sets,
    measured_timeline,
)
from auditor.sections.drift.prevalence_shift import prevalence_shift
from auditor.sections.drift.results import ChangeDiagnosis, DriftTag, PerformanceChange
from auditor.sections.drift.thresholds import (
    CALIBRATION_SCALE,
    ERROR_SCALE,
    GROUP_SCALE,
    MAX_UNEXPLAINED,
    MAX_UNEXPLAINED_IF_SIGNIFICANT,
    NOTABLE_CHANGE,
    NOTABLE_PSI,
)
from auditor.stats.contrasts import ChangePoint, change_point
from auditor.stats.estimates import difference
from auditor.stats.metric import UNIT, Metric
from auditor.stats.significance import ALPHA, bonferroni
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.memoize import memoize
from auditor.study.rows import WHOLE, Rows
from auditor.study.study import Study
from auditor.wording import capital, day, decimals_of, estimate, listed, number, point


@dataclass(frozen=True, eq=False)
class ChangeCandidate:
    """The likeliest change point of one metric in one group."""

    metric: Metric
    group: Group
    all_steps: PeriodSplit
    dates: list[str] | None  # the steps' starts; None if the steps are the test set and the monitoring set
    steps: PeriodSplit  # of the group's rows alone
    rows: np.ndarray  # in each step
    point: ChangePoint


@analysis("drift.changes", "Changes in performance")
def changes(study: Study) -> Evidence[list[PerformanceChange]]:
    if study.traits.has_series:
        raise NotApplicable("The errors of a forecast grow with its horizon, so they are expected to change.")
    needs.headline(study)
    tried, found = _candidates(study), {}
    for each in tried:
        change = _to_change(each, tried)
        found[each] = change.model_copy(update={"cause": _diagnose(study, each)}) if change.is_significant else change
    ranked = sorted(tried, key=lambda each: _priority(found[each]))
    workpapers = {"performance-change": lambda: _rows_after(study, ranked[0])} if ranked else {}
    return Evidence([found[each] for each in ranked], workpapers=workpapers)


def _rows_after(study: Study, found: ChangeCandidate) -> pd.DataFrame:
    """Return the rows after the change point, for the workpaper."""
    signal, after = study.task.signal, found.steps.cut(found.point.first_after)[1]

    def gather(codes: PeriodCodes, rows: Rows) -> list[pd.DataFrame]:
        chosen = codes(rows) >= 0
        return [rows.workpaper(chosen, model_output=signal(rows.cases)[chosen])]

    parts = (dataset.fold(partial(gather, codes)) for dataset, codes in after.codes.items())
    return pd.concat([part for each in parts for part in each], ignore_index=True)


def _priority(change: PerformanceChange) -> tuple[bool | float, ...]:
    """Return a sort key that puts first the significant falls that the case mix does not explain."""
    is_mix = change.cause.relationship_changed is False
    largest_first = 0 if change.size is None else -change.size
    return not change.is_significant, not change.is_worse, is_mix, bool(change.group), change.at is None, largest_first


def _candidates(study: Study) -> list[ChangeCandidate]:
    """Return the change points in time, and those at the monitoring set's start, which a larger one must not hide."""
    timeline, sets = measured_timeline(study), labelled_sets(study)
    if not timeline and len(sets) < 2:
        raise NotAssessed(
            "There are no two periods to compare. Give `columns.time`, or `data.monitoring` with outcomes."
        )
    tried = _search(study, timeline.steps, [start for start, _ in timeline.spans]) if timeline else []
    if len(sets) > 1:
        both = PeriodSplit(2, {sets[0]: WHOLE.codes, sets[1]: lambda rows: np.ones(len(rows), np.intp)})
        tried += _search(study, both, None)
    return tried


def _search(study: Study, steps: PeriodSplit, dates: list[str] | None) -> list[ChangeCandidate]:
    """Return the change points, the headline metric's first.

    Recall is searched only within groups, since overall it follows from the headline metric and calibration.
    """
    tried, overall = [], (*study.task.headlines, *CALIBRATION_METRICS)
    for each in tracked_groups(study, steps):
        metrics = [metric for metric in each.metrics if each.split is not WHOLE or metric.name in overall]
        sums = steps.tally(metrics, each.split)
        for index, labels in enumerate(each.groups):
            own = sums.only(slice(index, None, each.split.size))
            points = ((metric, change_point(own, metric)) for metric in metrics)
            among = steps.among(each.split, index)
            tried += [
                ChangeCandidate(metric, labels, steps, dates, among, own.rows, point)
                for metric, point in points
                if point
            ]
    return tried


def _to_change(found: ChangeCandidate, tried: list[ChangeCandidate]) -> PerformanceChange:
    metric, point, dates = found.metric, found.point, found.dates
    later = found.steps.cut(point.first_after)[1].codes
    headline_before = tried[0].point.before.value[0]
    size, *ends = _sizes(metric, point, headline_before) * (GROUP_SCALE if found.group else 1)
    return PerformanceChange(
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


def _has_rows(dataset: Dataset, codes: PeriodCodes) -> bool:
    return bool((codes(dataset.sample(SEARCH_ROWS)) >= 0).any())


def _sizes(metric: Metric, point: ChangePoint, headline_before: float) -> np.ndarray:
    """Return the size of the change and of its two confidence bounds, on the scale of the check's limit."""
    gaps = np.abs(np.concatenate([point.gap.value, point.gap.low, point.gap.high]))
    if metric.bounds == UNIT:
        return gaps
    if metric.ideal is None:
        return ERROR_SCALE * gaps / point.before.value
    return CALIBRATION_SCALE * gaps / (headline_before if metric.in_outcome_units else point.before.value)


def _diagnose(study: Study, found: ChangeCandidate) -> ChangeDiagnosis:
    """Return whether reweighting the earlier cases to the later scores explains the change, and what inputs moved."""
    moved, metric = _moved_inputs(study, found.all_steps, found.point.first_after), found.metric
    if not study.traits.has_exchangeable_rows:
        return ChangeDiagnosis(inputs=moved)
    before, after = found.steps.cut(found.point.first_after)
    expected = reweight_by_score(study, before, after, [metric])[0].measure(metric)
    rest = difference(after.tally([metric]).measure(metric), expected)
    allowed = MAX_UNEXPLAINED_IF_SIGNIFICANT if rest.p_value()[0] < ALPHA else MAX_UNEXPLAINED
    is_changed = not rest.value[0] / found.point.gap.value[0] <= allowed
    return ChangeDiagnosis(expected=interval(expected), relationship_changed=is_changed, inputs=moved)


@memoize
def _moved_inputs(study: Study, steps: PeriodSplit, first_after: int) -> list[str]:
    """Return the features with a notable PSI across the change point, largest first."""
    sets = list(steps.codes)
    first, last = sets[0], sets[-1]
    names = compared_features(study, first, last)
    shifts = {name: column_shift(name, first, last, *steps.cut(first_after), len(names)) for name in names}
    return sorted((name for name in names if shifts[name].is_past(NOTABLE_PSI)), key=lambda name: -shifts[name].excess)


@check(
    "performance-change",
    "Does performance hold over time?",
    reads=changes,
    limit=NOTABLE_CHANGE,
    related=[prevalence_shift, monitoring_limit],
    tags=[DriftTag.PERFORMANCE, Tag.DRIFT, Tag.LATER_RESULTS],
)
def performance_change(found: list[PerformanceChange], record: Record, limit: float) -> list[Finding]:
    """Looks for a lasting step in the headline metric, in calibration, or in a group's recall, through the test set
    and the later cases whose outcomes are known. It also holds the whole monitoring set against the test set.

    The limit is in points of a measure that runs from 0 to 1, such as ROC AUC. A group's measure must move twice as
    far. At the default of 0.05, an error must grow by 10%, and calibration must move by 20%. Evidence is corrected for
    every date and measure tried. A step for the worse is medium, or low where the mix of cases alone explains it.
    """
    first_of_each: dict[str, PerformanceChange] = {}  # a step in time and the monitoring set often show the same fall
    for each in found:
        if each.is_past(limit):
            first_of_each.setdefault(_metric_label(record, each), each)
    if not (worse := list(first_of_each.values())):
        overall = [each for each in found if each.metric == record.study.headline and not each.group]
        if not overall or not all(each.is_within(2 * limit) for each in overall):
            raise Inconclusive(
                f"A fall in performance is neither shown nor ruled out. More {record.terms.cases} would tell."
            )
        return []
    change, cause = worse[0], worse[0].cause
    when = f"from {'period ' * (day(change.at) == change.at)}{day(change.at)}" if change.at else "in the monitoring set"
    others = [f"{_metric_label(record, each)} ({point(each.before)} to {point(each.after)})" for each in worse[1:]]
    also = f"It also shows in {listed(others, 3)}. " * bool(others)
    before = number(change.before.value, decimals_of(change.after))
    is_mix = cause.relationship_changed is False
    return [
        Finding(
            severity="low" if is_mix else "medium",
            title=capital(f"{when}, {_metric_label(record, change)} is {point(change.after)}, against {before}"),
            message=f"On the {record.cases(change.rows_after, 'later')} it is {estimate(change.after)}, against "
            f"{estimate(change.before)} before. {also}"
            f"{cause.explanation(record.terms.cases, record.column_label)}".strip(),
            advice="Quote the results for the mix of cases that the model now meets."
            if is_mix
            else "Find out what changed then, in practice or in the data. Rely on the later results, and have the "
            "feed mended or the model refitted on recent cases.",
            columns=list(change.group),
            group=change.group,
            dataset="monitoring" if change.reaches_monitoring else "test",
        )
    ]


def _metric_label(record: Record, change: PerformanceChange) -> str:
    return record.label(change.metric) + (f" ({record.where(change.group)})" if change.group else "")
