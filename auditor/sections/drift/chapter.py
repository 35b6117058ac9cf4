"""The drift chapter: what moved from set to set, and whether performance held."""

from typing import NamedTuple

from auditor.card.data import SET_NAMES
from auditor.record.base import Interval, side_of
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Finding, Question
from auditor.report.chapter import Chapter
from auditor.report.phrases import spelled
from auditor.sections.drift.figures import pair_title, shifts_figure, time_figure
from auditor.sections.drift.results import NOTABLE_PSI, Drift, OutcomeShift, PredictionShift, Separation
from auditor.sections.drift.tables import Ranked, are_still, movements, ranked
from auditor.wording import (
    capital,
    counted,
    day,
    estimate,
    group,
    in_quotes,
    is_date,
    listed,
    number,
    paragraph,
    percent,
)

LEFT_OUT = {"identifier": "an identifier", "clock": "a clock", "calendar": "a calendar", "text": "free text or a code"}
CODES = ("monitoring-limit", "performance-change", "covariate-shift", "prevalence-shift", "prediction-shift")
MUCH_UNMATCHED = 0.02


class PairRow(NamedTuple):
    """What was compared between two sets, beside the single columns."""

    title: str
    outcome: OutcomeShift | None
    output: PredictionShift | None
    apart: Separation | None


class LaterRow(NamedTuple):
    """A key metric as tested, as measured later, and as estimated for the cases that wait."""

    label: str
    metric: str
    tested: Interval | None
    measured: Interval | None
    estimated: Interval | None


def compose(record: Record) -> Chapter | None:
    drift = record.sections.drift
    if not (drift.inputs or drift.predictions or drift.outcomes or drift.over_time or drift.limits or drift.pending):
        return None
    columns = ranked(record)
    limit = next(check.limit or 0 for check in record.checks if check.code == "covariate-shift")
    left_out = {name: LEFT_OUT[reason] for pair in drift.inputs for name, reason in pair.left_out.items()}
    return Chapter(
        heading=_heading(record),
        lead=paragraph(_inputs(columns, limit), _outcome(record), _over_time(record))
        or "The inputs could not be compared between sets. What could be is shown below.",
        figures={"shifts": shifts_figure(record, columns, limit), "time": time_figure(record)},
        values={
            "drift": drift,
            "columns": columns,
            "movements": movements(record, columns),
            "left_out": listed(f"{name} ({reason})" for name, reason in left_out.items()),
            "pairs": _pairs(drift),
            "pair_title": pair_title,
            "later": _later(record),
            "assumption": _assumption(record),
        },
    )


def _heading(record: Record) -> str:
    """The gravest matter, and of those the newest. A fault in the monitoring data counts, from any section."""

    def order(finding: Finding) -> tuple[int, bool, int]:
        place = CODES.index(finding.code) if finding.code in CODES else len(CODES)
        return SEVERITIES.index(finding.severity), finding.dataset != "monitoring", place

    found = sorted((each for each in record.findings if each.code in CODES or each.dataset == "monitoring"), key=order)
    matters: list[Finding | Question] = [
        *(each for each in found if each.is_serious),
        *record.questions_in("drift"),
        *found,
    ]
    if matters:
        return matters[0].title
    held = {"covariate-shift": "the inputs", "prevalence-shift": "the outcome", "performance-change": "performance"}
    monitoring = record.study.sets.get("monitoring")
    if monitoring and not monitoring.has_outcomes:  # they were compared only up to the test set
        held = {"covariate-shift": "the inputs", "prediction-shift": "the predictions"}
    if passed := [words for code, words in held.items() if record.passed(code)]:
        return f"No material drift in {listed(passed, last='or')}"
    return "No drift is shown, but the data cannot rule it out"


def _inputs(columns: list[Ranked], limit: float) -> str:
    if not columns:
        return ""
    past = [column for column in columns if column.is_past(limit)]
    if not past:
        moved = in_quotes(column.name for column in columns if column.moved)
        none = f"None of the {counted(len(columns), 'column')} compared" if columns[1:] else "No column"
        text = f"{none} is shown to have shifted past the limit{f', though {moved} moved' if moved else ''}."
        still = f"Each has a population stability index (PSI) under {NOTABLE_PSI}."
        return f"{text} {still}" if are_still(columns) else text
    names = in_quotes((column.name for column in past), 4)
    shifted = f"Of {counted(len(columns), 'column')}, {spelled(len(past))} shifted past the limit: {names}."
    return paragraph(shifted, _reliance(past))


def _reliance(past: list[Ranked]) -> str:
    if not (reliance := past[0].reliance):
        return ""
    if side_of(reliance) <= 0:
        return f"The model is not shown to rely on {'them' if past[1:] else 'it'}."
    return f"Of these the model relies most on “{past[0].name}”." if past[1:] else "The model relies on it."


def _outcome(record: Record) -> str:
    shifts = record.sections.drift.outcomes
    if not shifts or len({each.label for each in shifts}) > 1:
        return ""
    label = shifts[0].label
    values = {shifts[0].reference: shifts[0].before} | {each.later: each.after for each in shifts}
    write = number if label is None else percent
    rate = "The outcome’s rate" if record.traits.has_positive_class else f"The share of “{label}”"
    what = "The mean outcome" if label is None else rate
    return f"{what} is {listed(f'{write(each.value)} in the {SET_NAMES[role]} set' for role, each in values.items())}."


def _over_time(record: Record) -> str:
    changes = record.sections.drift.changes
    if not (change := next((each for each in changes if each.is_real), None)):
        return "No lasting change in performance is shown." if changes else ""
    whom = f" for {group(change.group)}" if change.group else ""
    when = "In the monitoring set"
    if change.at:
        when = f"From {day(change.at)}" if is_date(change.at) else f"From period {change.at}"
    result = f"{record.label(change.metric)}{whom} is {estimate(change.after)}, against {estimate(change.before)}"
    return paragraph(f"{when}, {result} before.", change.cause.reading(record.terms.cases))


def _pairs(drift: Drift) -> list[PairRow]:
    outcomes, outputs = {each.later: each for each in drift.outcomes}, {each.later: each for each in drift.predictions}
    apart = {each.later: each for each in drift.separation}
    return [
        PairRow(pair_title(pair), outcomes.get(role), outputs.get(role), apart.get(role))
        for role in SET_NAMES
        if (pair := outcomes.get(role) or outputs.get(role) or apart.get(role))
    ]


def _later(record: Record) -> list[LaterRow]:
    estimated = pending.overall if (pending := record.sections.drift.pending) else {}
    rows = [
        LaterRow(
            label=capital(record.label(name)),
            metric=name,
            tested=record.measure(name),
            measured=record.measure(name, dataset="monitoring"),
            estimated=estimated.get(name),
        )
        for name in record.study.key_metrics
    ]
    return [row for row in rows if row.measured or row.estimated]


def _assumption(record: Record) -> str:
    drift, cases = record.sections.drift, record.terms.cases
    if not drift.pending:
        return ""
    text = (
        f"The estimates are for the {drift.pending.n:,} {cases} whose outcomes have not arrived. They assume that "
        f"{cases} with the same prediction turn out as they did in the test set, so they cannot see a changed "
        "relationship. The intervals leave out the luck of those outcomes."
    )
    if any(each.cause.relationship_changed for each in drift.changes):
        text += " The outcomes so far show such a change, so do not rely on them."
    if (drift.pending.unmatched or 0) > MUCH_UNMATCHED:
        text += f" They leave out the {percent(drift.pending.unmatched)} whose predictions are like none tested."
    return text
