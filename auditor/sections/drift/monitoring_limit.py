"""Holds the monitoring set to the card's limits and rollback criteria."""

from typing import Any, NamedTuple

from auditor.analysis.measures import measures
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, Raised, analysis, check
from auditor.analysis.requirements import result_of
from auditor.analysis.scored_sets import is_scored
from auditor.card.schema import Requirement
from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.record.rows import Basis, Finding, Measure, Question, Verdict, margin, worst_first
from auditor.record.tags import Tag
from auditor.sections.drift.inputs import input_shifts
from auditor.sections.drift.monitored import with_input_for
from auditor.sections.drift.over_time import EVERYONE, Followed, slide
from auditor.sections.drift.periods import Periods, arrived
from auditor.sections.drift.prediction_shift import output_shift
from auditor.sections.drift.results import LimitResult, Shift, Window
from auditor.sections.drift.settings import Criterion
from auditor.sections.drift.timeline import timeline
from auditor.stats.metric import Metric
from auditor.study.dataset import Dataset
from auditor.study.groups import grouping_of
from auditor.study.rows import WHOLE
from auditor.study.study import Study
from auditor.wording import counted, estimate, group, period, point


class Result(NamedTuple):
    """The measured fields of a `LimitResult`."""

    status: Verdict
    value: Interval | None = None
    where: str = ""
    window: Window | None = None
    reason: str | None = None


@analysis("drift.limits", "Monitoring limits")
def limits(study: Study) -> Evidence[list[LimitResult]]:
    declared: list[tuple[Any, Criterion]] = [
        (kind, each) for kind in ("limits", "rollback") for each in getattr(study.card.monitoring, kind)
    ]
    if not declared:
        missing = NotAssessed if "monitoring" in study.sets else NotApplicable
        raise missing("No limit is declared, so some are proposed. Give `monitoring.limits` or `monitoring.rollback`.")
    if (monitoring := study.sets.get("monitoring")) is None:
        raise NotAssessed("There is no later data to hold to the limits. Give `data.monitoring`.")
    found = []
    for kind, criterion in declared:
        result = (_of_shift if criterion.psi else _of_metric)(study, monitoring, criterion)
        found.append(LimitResult(kind=kind, criterion=criterion, **result._asdict()))
    return Evidence(found)


def _unmeasured(reason: str) -> Result:
    return Result("inconclusive", reason=reason)


def _of_shift(study: Study, monitoring: Dataset, criterion: Criterion) -> Result:
    limit, columns = criterion.psi or 0, input_shifts(study, study.test, arrived(monitoring)).columns
    chosen = (each for each in columns if (each.name == criterion.column if criterion.column else each.is_feature))
    shifts: dict[str, Shift] = {f"“{each.name}”": each for each in chosen}
    if not criterion.column and is_scored(monitoring):
        shifts["the predictions"] = output_shift(study, study.test, monitoring)
    if not shifts:
        return _unmeasured("The column is not in the monitoring set, or is an identifier or a date.")
    where, worst = max(
        shifts.items(), key=lambda each: (each[1].is_past(limit), not each[1].is_within(limit), each[1].excess)
    )
    if worst.is_past(limit):
        return Result("not_met", worst.psi, where)
    return Result("met" if worst.is_within(limit) else "inconclusive", worst.psi, where)


def _of_metric(study: Study, monitoring: Dataset, criterion: Criterion) -> Result:
    metric = study.task.metric(criterion.metric or "", criterion.at)
    if metric is None:
        return _unmeasured("It is not measured at this `at`, or for this kind of prediction.")
    if not is_scored(monitoring) or not (whole := with_input_for(study, monitoring, metric)):
        return _unmeasured("The monitoring set lacks the outcomes or the predictions that it needs.")
    required = Requirement(**criterion.model_dump(include={"metric", "min", "max", "at"}))
    if criterion.by and criterion.by not in monitoring.columns:
        return _unmeasured(f"The monitoring set has no column '{criterion.by}'.")
    grouping = grouping_of(monitoring, (criterion.by,)) if criterion.by else None
    rows = measures((monitoring.tally([metric], grouping) if grouping else whole.tally([metric])), [metric], grouping)
    results = (result_of(required, 0, row) for row in rows)
    worst = min(results, key=worst_first)
    overall = Result(worst.status, Interval(**dict(worst)), group(worst.group), reason=worst.reason)
    if grouping or worst.status == "not_met":
        return overall
    return _in_windows(study, whole, metric, required, criterion.windows) or overall


def _in_windows(study: Study, whole: Periods, metric: Metric, required: Requirement, in_a_row: int) -> Result | None:
    """The latest window that ends a run past the limit. The windows of a run do not overlap.

    If the newest run looks past the limit and is not shown to be, the limit is not called kept.
    """
    if not (line := timeline(study, whole)):
        return None
    found = slide(line, [Followed([metric], WHOLE, EVERYONE)])
    values = found.series[0].values
    rows = [
        Measure(metric=metric.name, n=window.n, **dict(value))
        for window, value in zip(found.windows, values, strict=True)
    ]
    is_past = [result_of(required, 0, row).status == "not_met" for row in rows]
    for last in reversed(range(len(rows))):
        if sum(is_past[last :: -line.width][:in_a_row]) == in_a_row:
            return Result("not_met", values[last], window=found.windows[last])
    latest = values[:: -line.width][:in_a_row]  # earlier, better cases must not hide these
    if all(margin(each.value, required.min, required.max) < 0 for each in latest):
        return Result("inconclusive", values[-1], window=found.windows[-1])
    return None


@check(
    "monitoring-limit",
    "Does later data keep to the monitoring limits?",
    reads=limits,
    related=[Tag.LATER_RESULTS],
    tags=[Tag.DECLARED_LIMIT, Tag.LATER_RESULTS],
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
    """A PSI is left out, since chance alone raises it, and so is a window, since some will stray."""
    criterion = result.criterion
    if result.value is None or result.window or criterion.psi:
        return False
    return margin(result.value.value, criterion.min, criterion.max) < 0


def _label(record: Record, criterion: Criterion) -> str:
    return record.label(criterion.metric, criterion.at) if criterion.metric else "PSI"


def _identity(record: Record, result: LimitResult) -> dict[str, Any]:
    """The fields that tell this limit from the others, in a diff or a waiver."""
    criterion = result.criterion
    return {
        "columns": list(filter(None, [criterion.by, criterion.column])),
        "about": f"monitoring {result.kind}: {_label(record, criterion)} {result.allowed}",
    }


def _words(record: Record, result: LimitResult) -> tuple[str, str]:
    """What was measured, and its limit."""
    measure = _label(record, result.criterion) + f" for {result.where}" * bool(result.where)
    return measure, f"its {'rollback ' * (result.kind == 'rollback')}limit of {result.allowed}"


def _finding(record: Record, result: LimitResult) -> Finding:
    assert result.value
    criterion, is_rollback, (measure, limit) = result.criterion, result.kind == "rollback", _words(record, result)
    during = f" for {period((result.window.start, result.window.end))}" if result.window else ""
    scope = f"Over {result.window.n:,} {record.terms.cases}{during}" if result.window else "In the monitoring set"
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
    measure, limit = _words(record, result)
    return Question(
        title=f"In the monitoring data, is {measure} past {limit}?",
        message=f"It is {estimate(result.value)}. The estimate is past the limit, but its interval is not. Treat the "
        f"limit as crossed, or add {record.terms.cases} with outcomes until the interval settles it.",
        answered_by="data.monitoring",
        **_identity(record, result),
    )
