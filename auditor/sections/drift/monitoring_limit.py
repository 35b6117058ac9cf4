"""Checks the monitoring set against the card's limits and rollback criteria, and proposes any that are missing."""

from typing import Any, NamedTuple

import numpy as np

from auditor.analysis.measures import measures
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, Raised, analysis, check
from auditor.analysis.requirements import result_of
from auditor.analysis.scored_sets import is_scored, overall_sums
from auditor.card.schema import Requirement
from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.record.rows import Basis, Finding, Measure, Question, Verdict, margin, worst_first
from auditor.record.tags import Tag
from auditor.sections.drift.distributions import input_shifts
from auditor.sections.drift.over_time import EVERYONE, TrackedGroups, measurable_rows, sliding_windows
from auditor.sections.drift.periods import PeriodSplit, make_timeline, tracked_metrics, with_pending_rows
from auditor.sections.drift.prediction_shift import output_shift
from auditor.sections.drift.results import (
    DistributionShift,
    DriftTag,
    LimitResult,
    ProposedLimit,
    ProposedLimits,
    TimeWindow,
)
from auditor.sections.drift.settings import MonitoringCriterion
from auditor.sections.drift.thresholds import MIN_WINDOWS_FOR_VARIANCE, REVIEW_SIGMAS, ROLLBACK_SIGMAS
from auditor.stats.estimates import Estimates
from auditor.stats.metric import Metric
from auditor.study.dataset import Dataset
from auditor.study.groups import grouping_of
from auditor.study.rows import WHOLE
from auditor.study.study import Study
from auditor.wording import counted, estimate, group, period, point


class LimitMeasurement(NamedTuple):
    """The measured fields of a `LimitResult`. A limit that cannot be measured has only a `reason`."""

    status: Verdict = "inconclusive"
    value: Interval | None = None
    where: str = ""
    window: TimeWindow | None = None
    reason: str | None = None


@analysis("drift.limits", "Monitoring limits")
def limits(study: Study) -> Evidence[list[LimitResult]]:
    declared: list[tuple[Any, MonitoringCriterion]] = [
        (kind, each) for kind in ("limits", "rollback") for each in getattr(study.card.monitoring, kind)
    ]
    if not declared:
        missing = NotAssessed if "monitoring" in study.sets else NotApplicable
        raise missing("No limit is declared, so some are proposed. Give `monitoring.limits` or `monitoring.rollback`.")
    if (monitoring := study.sets.get("monitoring")) is None:
        raise NotAssessed("There is no later data to hold to the limits. Give `data.monitoring`.")
    found = []
    for kind, criterion in declared:
        if criterion.psi is None:
            result = _measure_metric(study, monitoring, criterion)
        else:
            result = _measure_psi(study, monitoring, criterion.column, criterion.psi)
        found.append(LimitResult(kind=kind, criterion=criterion, **result._asdict()))
    return Evidence(found)


def _measure_psi(study: Study, monitoring: Dataset, column: str | None, limit: float) -> LimitMeasurement:
    columns = input_shifts(study, study.test, with_pending_rows(monitoring)).columns
    chosen = (each for each in columns if (each.name == column if column else each.is_feature))
    shifts: dict[str, DistributionShift] = {f"“{each.name}”": each for each in chosen}
    if not column and is_scored(monitoring):
        shifts["the predictions"] = output_shift(study, study.test, monitoring)
    if not shifts:
        return LimitMeasurement(reason="The column is not in the monitoring set, or is an identifier or a date.")
    where, worst = max(
        shifts.items(), key=lambda each: (each[1].is_past(limit), not each[1].is_within(limit), each[1].excess)
    )
    if worst.is_past(limit):
        return LimitMeasurement("not_met", worst.psi, where)
    return LimitMeasurement("met" if worst.is_within(limit) else "inconclusive", worst.psi, where)


def _measure_metric(study: Study, monitoring: Dataset, criterion: MonitoringCriterion) -> LimitMeasurement:
    metric = study.task.metric(criterion.metric or "", criterion.at)
    if metric is None:
        return LimitMeasurement(reason="It is not measured at this `at`, or for this kind of prediction.")
    if not is_scored(monitoring) or not (whole := measurable_rows(study, monitoring, metric)):
        return LimitMeasurement(reason="The monitoring set lacks the outcomes or the predictions that it needs.")
    required = Requirement(**criterion.model_dump(include={"metric", "min", "max", "at"}))
    if criterion.by and criterion.by not in monitoring.columns:
        return LimitMeasurement(reason=f"The monitoring set has no column '{criterion.by}'.")
    grouping = grouping_of(monitoring, (criterion.by,)) if criterion.by else None
    rows = measures((monitoring.tally([metric], grouping) if grouping else whole.tally([metric])), [metric], grouping)
    results = (result_of(required, 0, row) for row in rows)
    worst = min(results, key=worst_first)
    overall = LimitMeasurement(worst.status, Interval(**dict(worst)), group(worst.group), reason=worst.reason)
    if grouping or worst.status == "not_met":
        return overall
    return _latest_breach(study, whole, metric, required, criterion.windows) or overall


def _latest_breach(
    study: Study, whole: PeriodSplit, metric: Metric, required: Requirement, in_a_row: int
) -> LimitMeasurement | None:
    """Return the last window of the latest run of `in_a_row` non-overlapping windows past the limit, if any.

    If only the point estimates of the newest run are past it, the result is inconclusive.
    """
    if not (line := make_timeline(study, whole)):
        return None
    found = sliding_windows(line, [TrackedGroups([metric], WHOLE, EVERYONE)])
    values = found.series[0].values
    rows = [
        Measure(metric=metric.name, n=window.n, **dict(value))
        for window, value in zip(found.windows, values, strict=True)
    ]
    is_past = [result_of(required, 0, row).status == "not_met" for row in rows]
    for last in reversed(range(len(rows))):
        if sum(is_past[last :: -line.width][:in_a_row]) == in_a_row:
            return LimitMeasurement("not_met", values[last], window=found.windows[last])
    latest = values[:: -line.width][:in_a_row]  # earlier, better cases must not hide these
    if all(margin(each.value, required.min, required.max) < 0 for each in latest):
        return LimitMeasurement("inconclusive", values[-1], window=found.windows[-1])
    return None


@check(
    "monitoring-limit",
    "Does later data keep to the monitoring limits?",
    reads=limits,
    related=[Tag.LATER_RESULTS],
    tags=[DriftTag.LIMITS, Tag.DECLARED_LIMIT, Tag.LATER_RESULTS],
)
def monitoring_limit(found: list[LimitResult], record: Record, limit: None) -> Raised:
    """Holds the monitoring set to the card's `monitoring.limits` and `monitoring.rollback`.

    A limit on a metric is crossed when its whole interval is past it, over all of the monitoring set or in as many
    windows in a row as the card says. A crossed limit is medium, and a rollback criterion that is reached is high.
    Where the estimate for the whole set is past the limit and its interval is not, it raises a question.
    """
    raised: Raised = [
        *(_finding(record, each) for each in found if each.status == "not_met"),
        *(_question(record, each) for each in found if each.status == "inconclusive" and _looks_crossed(each)),
    ]
    if not raised and (unsure := [each for each in found if each.status == "inconclusive"]):
        reason = unsure[0].reason or f"More {record.terms.cases} with outcomes would settle it."
        raise Inconclusive(f"{counted(len(unsure), 'limit')} could be neither confirmed nor refuted. {reason}")
    return raised


def _looks_crossed(result: LimitResult) -> bool:
    """Return whether the overall point estimate is past the limit. A PSI or a window may be so by chance alone."""
    criterion = result.criterion
    if result.value is None or result.window or criterion.psi:
        return False
    return margin(result.value.value, criterion.min, criterion.max) < 0


def _label(record: Record, criterion: MonitoringCriterion) -> str:
    return record.label(criterion.metric, criterion.at) if criterion.metric else "PSI"


def _identity(record: Record, result: LimitResult) -> dict[str, Any]:
    """Return the fields that identify this limit's finding in a diff or a waiver."""
    criterion = result.criterion
    return {
        "columns": list(filter(None, [criterion.by, criterion.column])),
        "about": f"monitoring {result.kind}: {_label(record, criterion)} {result.allowed}",
    }


def _measure_and_limit(record: Record, result: LimitResult) -> tuple[str, str]:
    place = result.place(record.column_label)
    worst = f" in the worst group ({place})" if result.criterion.by else f" for {place}"
    measure = _label(record, result.criterion) + worst * bool(result.where)
    return measure, f"its {'rollback ' * (result.kind == 'rollback')}limit of {result.allowed}"


def _finding(record: Record, result: LimitResult) -> Finding:
    assert result.value
    criterion, is_rollback = result.criterion, result.kind == "rollback"
    measure, limit = _measure_and_limit(record, result)
    during = f" for {period((result.window.start, result.window.end))}" if result.window else ""
    scope = f"Over {record.cases(result.window.n)}{during}" if result.window else "In the monitoring set"
    basis = []
    if criterion.metric and not (criterion.by or result.window):
        basis = [
            Basis(metric=criterion.metric, dataset="monitoring", at=record.cut_off(criterion.metric, criterion.at))
        ]
    return Finding(
        severity="high" if is_rollback else "medium",
        title=f"In the monitoring data{during}, {measure} is {point(result.value)}, past {limit}",
        message=f"{scope} it is {estimate(result.value)}, and should be {result.allowed}.",
        advice="Withdraw the model, as the card provides, or record who keeps it in use and why."
        if is_rollback
        else "Have the model's owner look into the cause, and record what is decided.",
        dataset="monitoring",
        basis=basis,
        **_identity(record, result),
    )


def _question(record: Record, result: LimitResult) -> Question:
    assert result.value
    measure, limit = _measure_and_limit(record, result)
    return Question(
        title=f"In the monitoring data, is {measure} past {limit}?",
        message=f"It is {estimate(result.value)}. The estimate is past the limit, but its interval is not. Treat the "
        f"limit as crossed, or add {record.terms.cases} with outcomes until the interval settles it.",
        answered_by="data.monitoring",
        **_identity(record, result),
    )


@analysis("drift.proposed", "Proposed monitoring limits")
def proposed(study: Study) -> Evidence[ProposedLimits]:
    """Propose control-chart limits from the variation in the test set."""
    if study.card.monitoring.limits and study.card.monitoring.rollback:
        raise NotApplicable("The card has its own.")
    metrics, line = tracked_metrics(study), make_timeline(study, PeriodSplit.whole(study.test))
    overall = overall_sums(study)
    by_window = line.layers()[0].tally(metrics) if line else overall
    found = [_proposal(metric, overall.measure(metric), by_window.measure(metric)) for metric in metrics]
    proposals = [each for each in found if each]
    return Evidence(ProposedLimits(rows=round(by_window.rows.mean()), windows=len(by_window.rows), proposals=proposals))


def _proposal(metric: Metric, tested: Estimates, windows: Estimates) -> ProposedLimit | None:
    """Return limits from a window's variance, at least its sampling variance, plus that of the tested value."""
    variance, values = np.nanmean(windows.error**2), windows.value[np.isfinite(windows.value)]
    if len(values) >= MIN_WINDOWS_FOR_VARIANCE:  # by successive differences, so that a trend does not widen the limits
        variance = max(variance, np.mean(np.diff(values) ** 2) / 2)
    if not (spread := np.sqrt(variance + tested.error[0] ** 2)) > 0:
        return None
    decimals = -int(np.floor(np.log10(spread / 2)))

    # A model that becomes perfectly calibrated must not be rolled back for it.
    usual = [tested.value[0], *([] if metric.ideal is None else [metric.ideal])]

    def ends(reach: int) -> tuple[float | None, float | None]:
        low, high = round(min(usual) - reach * spread, decimals), round(max(usual) + reach * spread, decimals)
        return (
            low if metric.sign >= 0 and low > metric.bounds[0] else None,
            high if metric.sign <= 0 and high < metric.bounds[1] else None,
        )

    return ProposedLimit(
        metric=metric.name, tested=tested.value[0], limits=ends(REVIEW_SIGMAS), rollback=ends(ROLLBACK_SIGMAS)
    )
