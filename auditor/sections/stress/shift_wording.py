"""Looks up and words what a scenario changed."""

from auditor import wording
from auditor.record.record import Record
from auditor.sections.stress.results import Level, Outcome, Shift


def harshest(outcome: Outcome) -> Level | None:
    """The last level at which the model still answered."""
    return next((each for each in reversed(outcome.levels) if not each.failed), None)


def shift_in(shifts: list[Shift], metric: str | None) -> Shift | None:
    return next((each for each in shifts if each.metric == metric and each.change.value is not None), None)


def main_metric(record: Record) -> str | None:
    return record.study.headline or next(iter(record.study.key_metrics), None)


def from_to(record: Record, shift: Shift) -> str:
    start, change = shift.before or 0, shift.change.value or 0
    decimals = wording.decimals_of(shift.change)
    # A large change needs fewer digits than its interval supports.
    if abs(start) <= 1 and abs(change) >= 0.02:
        decimals = 2
    elif abs(start) >= 20 and abs(change) >= 2:
        decimals = 0
    before, after = (wording.number(value, decimals) for value in (start, start + change))
    return f"{record.label(shift.metric)} from {before} to {after}"
