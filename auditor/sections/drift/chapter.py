"""The drift chapter: what moved from set to set, and whether performance held."""

from typing import NamedTuple

from auditor.card.data import SET_NAMES
from auditor.record.base import Interval, side_of
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Finding, Question
from auditor.report.chapter import Chapter
from auditor.report.phrases import shortened, spelled
from auditor.sections.drift.figures import (
    RankedColumn,
    are_stable,
    notable_shifts,
    pair_title,
    ranked_columns,
    shifts_figure,
    time_figure,
)
from auditor.sections.drift.results import (
    ColumnShift,
    DriftResults,
    DriftTag,
    InputShifts,
    LimitResult,
    OutcomeShift,
    PredictionShift,
    ProposedLimits,
    Separation,
)
from auditor.sections.drift.thresholds import NOTABLE_PSI, NOTABLE_UNMATCHED
from auditor.wording import (
    about,
    capital,
    counted,
    day,
    estimate,
    exact,
    in_quotes,
    is_date,
    listed,
    number,
    paragraph,
    percent,
    period,
)

LEFT_OUT = {"identifier": "an identifier", "clock": "a clock", "calendar": "a calendar", "text": "free text or a code"}


class MovementRow(NamedTuple):
    name: str
    sets: str
    what: str
    distance: str
    reliance: Interval | None


class PairRow(NamedTuple):
    """The outcome, the predictions and the domain classifier, for one pair of sets."""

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
    columns = ranked_columns(record)
    check = record.check_tagged(DriftTag.INPUTS)
    assert check and check.limit is not None
    limit = check.limit
    moved = notable_shifts(record, columns)
    has_reliance = any(column.reliance for column, _, _ in moved)
    later = _later_rows(record)
    return Chapter(
        heading=_heading(record),
        lead=paragraph(_inputs_sentence(record, columns, limit), _outcome_sentence(record), _change_sentence(record))
        or "The inputs could not be compared between sets.",
        figures={"shifts": shifts_figure(record, columns, limit), "time": time_figure(record)},
        values={
            "drift": drift,
            "is_monitored": "monitoring" in record.study.sets,
            "columns": columns,
            "codes": {tag.name.lower(): record.codes_tagged(tag) for tag in DriftTag},
            "movements": [_movement_row(record, *each) for each in moved],
            "has_reliance": has_reliance,
            "movements_note": _movements_note(record, has_reliance),
            "pairs": _pair_rows(drift),
            "pairs_note": _pairs_note(drift),
            "later": later,
            "has_tested": any(row.tested for row in later),
            "has_measured": any(row.measured for row in later),
            "assumption": _assumption(record),
            "limits": [(each, _limit_name(record, each), _limit_detail(record, each)) for each in drift.limits],
            "proposals_note": _proposals_note(record, drift.proposed) if drift.proposed else "",
        },
    )


def _heading(record: Record) -> str:
    """Return the most severe finding or question, counting any section's on the monitoring set, or what passed."""
    codes = [code for tag in DriftTag for code in record.codes_tagged(tag)]

    def order(finding: Finding) -> tuple[int, bool, int]:
        place = codes.index(finding.code) if finding.code in codes else len(codes)
        return SEVERITIES.index(finding.severity), finding.dataset != "monitoring", place

    found = sorted((each for each in record.findings if each.code in codes or each.dataset == "monitoring"), key=order)
    matters: list[Finding | Question] = [
        *(each for each in found if each.is_serious),
        *record.questions_in("drift"),
        *found,
    ]
    if matters:
        return matters[0].title
    held = {DriftTag.INPUTS: "the inputs", DriftTag.OUTCOMES: "the outcome", DriftTag.PERFORMANCE: "performance"}
    monitoring = record.study.sets.get("monitoring")
    if monitoring and not monitoring.has_outcomes:  # they were compared only up to the test set
        held = {DriftTag.INPUTS: "the inputs", DriftTag.PREDICTIONS: "the predictions"}
    if passed := [words for tag, words in held.items() if record.passed_tagged(tag)]:
        is_unsettled = any(each.section == "drift" and each.status == "inconclusive" for each in record.checks)
        return f"No material drift in {listed(passed, last='or')}" + "; the rest is unsettled" * is_unsettled
    return "No drift is shown, but the data cannot rule it out"


def _inputs_sentence(record: Record, columns: list[RankedColumn], limit: float) -> str:
    if not columns:
        return ""
    past, index = [column for column in columns if column.is_past(limit)], "population stability index (PSI)"
    if not past and are_stable(columns):
        return f"{'Every column' if columns[1:] else 'The one column'} compared has a {index} under {NOTABLE_PSI}."
    if not past:
        moved = in_quotes(record.column_label(column.name) for column in columns if column.moved)
        though = f", though {moved} moved" if moved else ""
        return f"No column is shown to have shifted past the limit, a {index} of {exact(limit)}{though}."
    names = in_quotes((record.column_label(column.name) for column in past), 4)
    some = f"Of {len(columns):,} columns, {spelled(len(past))}" if columns[1:] else "The one column compared"
    return paragraph(
        f"{some} shifted past the limit, a {index} of {exact(limit)}: {names}.", _reliance_sentence(record, past)
    )


def _reliance_sentence(record: Record, past: list[RankedColumn]) -> str:
    if not (reliance := past[0].reliance):
        return ""
    if side_of(reliance) <= 0:
        return f"The model is not shown to rely on {'them' if past[1:] else 'it'}."
    first = record.column_label(past[0].name)
    return f"Of these the model relies most on “{first}”." if past[1:] else "The model relies on it."


def _outcome_sentence(record: Record) -> str:
    shifts = record.sections.drift.outcomes
    if not shifts or len({each.label for each in shifts}) > 1:
        return ""
    label = shifts[0].label
    values = {shifts[0].reference: shifts[0].before} | {each.later: each.after for each in shifts}
    write = number if label is None else percent
    rate = "The outcome’s rate" if record.traits.has_positive_class else f"The share of “{label}”"
    mean = "The observed rate" if record.card.columns.exposure else "The mean outcome"
    what = mean if label is None else rate
    return f"{what} is {listed(f'{write(each.value)} in the {SET_NAMES[role]} set' for role, each in values.items())}."


def _change_sentence(record: Record) -> str:
    changes = record.sections.drift.changes
    if not (change := next((each for each in changes if each.is_significant), None)):
        return "No lasting change in performance is shown." if changes else ""
    whom = f" {record.where(change.group)}" if change.group else ""
    when = "In the monitoring set"
    if change.at:
        when = f"From {day(change.at)}" if is_date(change.at) else f"From period {change.at}"
    result = f"{record.label(change.metric)} is {estimate(change.after)}{whom}, against {estimate(change.before)}"
    return paragraph(f"{when}, {result} before.", change.cause.explanation(record.terms.cases, record.column_label))


def _movement_row(record: Record, column: RankedColumn, pair: InputShifts, shift: ColumnShift) -> MovementRow:
    what = capital(shortened(shift.movement, 90))
    if new := shift.new:
        example = f", such as “{shortened(new.examples[0], 24)}”," if new.examples else ""
        what += f"; {counted(new.count, 'new value')}{example} in {percent(new.share)} of rows"
    if shift.distance is None:
        distance = "–"
    else:
        distance = f"{number(shift.distance, 2)} SD" if shift.kind == "number" else percent(shift.distance)
    return MovementRow(record.column_label(column.name), pair_title(pair), what, distance, column.reliance)


def _movements_note(record: Record, has_reliance: bool) -> str:
    note = (
        "The distance is how far the values moved on average, in standard deviations, or the share of rows that "
        "changed category."
    )
    if has_reliance and (headline := record.study.headline):
        note += f" Reliance is how much worse {record.label(headline)} gets when the column is shuffled."
    return note


def _pairs_note(drift: DriftResults) -> str:
    notes = []
    if drift.separation:
        notes.append(
            "A classifier that tells the sets apart by all features together scores 0.5 when they are alike, and 1 "
            "when they have nothing in common."
        )
    if any(each.reference == "train" for each in drift.predictions):
        notes.append("Predictions on the training set may differ only because the model was fitted on it.")
    if left_out := {name: LEFT_OUT[reason] for pair in drift.inputs for name, reason in pair.left_out.items()}:
        notes.append(f"Not compared: {listed(f'{name} ({reason})' for name, reason in left_out.items())}.")
    return " ".join(notes)


def _pair_rows(drift: DriftResults) -> list[PairRow]:
    outcomes, outputs = {each.later: each for each in drift.outcomes}, {each.later: each for each in drift.predictions}
    apart = {each.later: each for each in drift.separation}
    return [
        PairRow(pair_title(pair), outcomes.get(role), outputs.get(role), apart.get(role))
        for role in SET_NAMES
        if (pair := outcomes.get(role) or outputs.get(role) or apart.get(role))
    ]


def _later_rows(record: Record) -> list[LaterRow]:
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
        f"The estimates are for {record.cases(drift.pending.n)} whose outcome has not arrived. They assume that "
        f"{cases} with the same prediction turn out as they did in the test set, so they cannot see a changed "
        "relationship. The intervals leave out the luck of those outcomes."
    )
    if any(each.cause.relationship_changed for each in drift.changes):
        text += " The outcomes so far show such a change, so do not rely on them."
    if drift.pending.unmatched is not None and drift.pending.unmatched > NOTABLE_UNMATCHED:
        text += f" They leave out the {percent(drift.pending.unmatched)} whose predictions are like none tested."
    return text


def _limit_name(record: Record, result: LimitResult) -> str:
    rule = result.criterion
    name = capital(record.label(rule.metric, rule.at)) if rule.metric else "Shift in any column (PSI)"
    return f"{name}, {rule.windows} windows in a row" if rule.windows > 1 else name


def _limit_detail(record: Record, result: LimitResult) -> str:
    """Return why the limit was not measured, or else the window, column or group that its value is from."""
    if result.reason:
        return result.reason
    if result.window:
        return period((result.window.start, result.window.end))
    return f"worst: {shortened(result.place(record.column_label), 60)}" if result.where else ""


def _proposals_note(record: Record, proposed: ProposedLimits) -> str:
    source = "the variation between windows of the test set"
    if proposed.windows <= 1:
        source = "chance alone, since the test set has no windows of time"
    return (
        f"These are suggestions, for batches of about {about(proposed.rows)} {record.terms.cases}: two and three "
        f"standard deviations of {source}, beyond the tested value and, for calibration, beyond that of a perfect "
        "model. They say what is unusual, not what is harmful. Declare your own under the card key “monitoring”."
    )
