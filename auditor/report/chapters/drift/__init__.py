"""The drift chapter: what moved from set to set, and whether performance held."""

from collections.abc import Sequence

from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES
from auditor.record.sections.drift import NOTABLE_PSI, Drift, Pair
from auditor.report.chapter import Chapter
from auditor.report.chapters.drift.figures import pair_title, shifts_figure, time_figure
from auditor.report.chapters.drift.ranking import Ranked, are_still, movements, ranked
from auditor.report.phrases import spelled
from auditor.wording import capital, counted, day, estimate, group, in_quotes, listed, number, percent

LEFT_OUT = {"identifier": "an identifier", "clock": "a clock", "calendar": "a calendar", "text": "free text or a code"}
CODES = ("performance-change", "monitoring-limit", "covariate-shift", "prevalence-shift", "prediction-shift")
MUCH_UNMATCHED = 0.02


def compose(record: Record) -> Chapter | None:
    drift = record.sections.drift
    if not (drift.inputs or drift.predictions or drift.outcomes or drift.over_time or drift.limits or drift.pending):
        return None
    columns = ranked(record)
    limit = next(check.limit or 0 for check in record.checks if check.code == "covariate-shift")
    left_out = {name: LEFT_OUT[reason] for pair in drift.inputs for name, reason in pair.left_out.items()}
    return Chapter(
        heading=_heading(record),
        lead=" ".join(filter(None, [_inputs(record, columns, limit), _outcome(record), _over_time(record)]))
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
    if found := [each for each in record.findings if each.code in CODES]:
        return min(found, key=lambda each: (SEVERITIES.index(each.severity), CODES.index(each.code))).title
    statuses = {check.code: check.status for check in record.checks}
    held = {"covariate-shift": "the inputs", "prevalence-shift": "the outcome", "performance-change": "performance"}
    if passed := [words for code, words in held.items() if statuses.get(code) == "passed"]:
        return f"No material drift in {listed(passed, last='or')}"
    return "No drift is shown, but the data cannot rule it out"


def _inputs(record: Record, columns: list[Ranked], limit: float) -> str:
    if not columns:
        return ""
    past = [column for column in columns if any(shift and shift.is_past(limit) for shift in column.shifts)]
    if not past:
        moved = in_quotes(column.name for column in columns if column.moved)
        none = f"None of the {counted(len(columns), 'column')} compared" if columns[1:] else "No column"
        text = f"{none} is shown to have shifted past the limit{f', though {moved} moved' if moved else ''}."
        return text + f" Each has a population stability index (PSI) under {NOTABLE_PSI}." * are_still(columns)
    first, relied_on = past[0], ""
    if first.reliance:
        is_used = (first.reliance.low or 0) > 0
        relied_on = f" Of these the model relies most on “{first.name}”." if past[1:] else " The model relies on it."
        relied_on = relied_on if is_used else f" The model is not shown to rely on {'them' if past[1:] else 'it'}."
    names = in_quotes((column.name for column in past), 4)
    return f"Of {counted(len(columns), 'column')}, {spelled(len(past))} shifted past the limit: {names}.{relied_on}"


def _outcome(record: Record) -> str:
    shifts = record.sections.drift.outcomes
    if not shifts or len({each.label for each in shifts}) > 1:
        return ""
    label, values = (
        shifts[0].label,
        {shifts[0].reference: shifts[0].before} | {each.later: each.after for each in shifts},
    )
    write = number if label is None else percent
    what = (
        "The mean outcome" if label is None else "The outcome’s rate" if record.study.task == "binary" else f"“{label}”"
    )
    return f"{what} is {listed(f'{write(each.value)} in the {SET_NAMES[role]} set' for role, each in values.items())}."


def _over_time(record: Record) -> str:
    changes = record.sections.drift.changes
    if not (change := next((each for each in changes if each.is_real), None)):
        return "No lasting change in performance is shown." if changes else ""
    whom = f" for {group(change.group)}" if change.group else ""
    when = (
        "In the monitoring set"
        if not change.at
        else f"From {'period ' * (day(change.at) == change.at)}{day(change.at)}"
    )
    cause = change.cause.reading(record.terms.cases)
    label = record.label(change.metric)
    return (
        f"{when}, {label}{whom} is {estimate(change.after)}, against {estimate(change.before)} before. {cause}".strip()
    )


def _pairs(drift: Drift) -> list[dict]:
    """For each pair of sets, what was compared beside the single columns."""
    pairs: dict[str, dict] = {}
    parts: dict[str, Sequence[Pair]] = {
        "outcome": drift.outcomes,
        "output": drift.predictions,
        "apart": drift.separation,
    }
    for name, found in parts.items():
        for each in found:
            blank = {"title": pair_title(each), "outcome": None, "output": None, "apart": None}
            pairs.setdefault(each.later, blank)[name] = each
    return [pairs[role] for role in SET_NAMES if role in pairs]


def _later(record: Record) -> list[dict]:
    """Each key metric as tested, as measured later, and as estimated for the cases that wait."""
    pending = record.sections.drift.pending
    rows = [
        {
            "label": capital(record.label(name)),
            "metric": name,
            "tested": record.measure(name),
            "measured": record.measure(name, dataset="monitoring"),
            "estimated": pending.overall.get(name) if pending else None,
        }
        for name in record.study.key_metrics
    ]
    return [row for row in rows if row["measured"] or row["estimated"]]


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
