"""Matches findings by what they are about, and tells those put right from those that only vanished."""

import re
from collections.abc import Callable

from auditor.compare.loosening import Eased, features_are_gone
from auditor.compare.requirements import demands
from auditor.record.changes import FindingChange, FindingChanges
from auditor.record.policy import OWN_FINDING
from auditor.record.record import Record
from auditor.record.rows import UNMET, Finding

RANGE = re.compile(r"\b(to|over|under|below|above|least|most|than)\b|[<>≤≥]")


def finding_changes(old: Record, new: Record, eased: list[Eased]) -> FindingChanges:
    earlier = _matched(old.findings, new.findings)
    fresh, remaining = [], []
    for at, finding in enumerate(new.findings):
        if at in earlier:
            was = old.findings[earlier[at]]
            severity = None if was.severity == finding.severity else was.severity
            remaining.append(_noted(finding, old_severity=severity, was_waived=was.waiver is not None))
        else:
            checked = (check := old.check(finding.code)) and check.was_made
            fresh.append(_noted(finding, note=None if checked else "The earlier audit did not make this check."))
    gone = [
        _noted(finding, note=_why_unresolved(finding, old, new, eased), waiver=None)
        for at, finding in enumerate(old.findings)
        if at not in earlier.values()
    ]
    return FindingChanges(
        new=fresh,
        remaining=remaining,
        changed=[finding for finding in remaining if finding.old_severity],
        waived=[finding for finding in (*fresh, *remaining) if finding.waiver],
        resolved=[finding for finding in gone if not finding.note],
        unresolved=[finding for finding in gone if finding.note],
    )


def _noted(finding: Finding, **more: object) -> FindingChange:
    return FindingChange.model_validate(dict(finding) | more)


def _matched(old: list[Finding], new: list[Finding]) -> dict[int, int]:
    """The place of each new finding's earlier self. Exact matches have the first claim."""
    earlier: dict[int, int] = {}
    free = dict(enumerate(old))
    tests: tuple[Callable[[Finding, Finding], bool], ...] = (_is_same, _is_akin)
    for test in tests:
        for at, now in enumerate(new):
            twins = (place for place, was in free.items() if was.code == now.code and test(was, now))
            if at not in earlier and (place := next(twins, None)) is not None:
                earlier[at] = place
                del free[place]
    return earlier


def _is_same(was: Finding, now: Finding) -> bool:
    return (was.about, set(was.columns), was.group) == (now.about, set(now.columns), now.group)


def _is_akin(was: Finding, now: Finding) -> bool:
    """With a column more or fewer, with another worst group, or with a border or a limit moved."""
    if (was.columns or now.columns) and not set(was.columns) & set(now.columns):
        return False
    if was.code == UNMET:
        return was.about == now.about
    return _subject(was) == _subject(now)


def _subject(finding: Finding) -> list[str]:
    parts = [finding.about, *(f"{column} {value}" for column, value in sorted(finding.group.items()))]
    return [_without_borders(part) for part in parts]


def _without_borders(text: str) -> str:
    """A range is known by its shape, such as "age over #"; a bare number is a category, and stays."""
    return re.sub(r"(?<!\w)[-−]?\d[\d.,]*", "#", text) if RANGE.search(text) else text


def _why_unresolved(finding: Finding, old: Record, new: Record, eased: list[Eased]) -> str | None:
    was, now = old.check(finding.code), new.check(finding.code)
    if was and features_are_gone(finding, was, old, new):
        return None
    if was and (hiding := next((each for each in eased if each.hides(finding, was)), None)):
        return hiding.text
    if finding.code == OWN_FINDING:  # only the validator can close it, by taking it out of the policy
        return None
    if now is None:
        return "The new audit does not have its check."
    if finding.code == UNMET:
        return _why_unmet(finding, old, new)
    if now.status not in ("passed", "flagged"):
        state = "is inconclusive" if now.status == "inconclusive" else "was not made"
        return f"Its check {state}. {now.reason or ''}".strip()
    return _why_unseen(finding, old, new)


def _why_unmet(finding: Finding, old: Record, new: Record) -> str | None:
    """A requirement is put right only when the new results meet the old limit."""
    after = demands(new)
    for key, was in demands(old).items():
        if was.raised(finding):
            if (now := after.get(key)) is None:
                return "The requirement was dropped."
            if was.is_met_by(now):
                return _why_unseen(finding, old, new)
            if now.is_looser_than(was):
                return f"The requirement was eased from {was.limit} to {now.limit}."
    return "The requirement is not shown to be met."


def _why_unseen(finding: Finding, old: Record, new: Record) -> str | None:
    """A check can pass on what it still sees, while the finding's own group or set is gone."""

    def has_group(record: Record) -> bool:
        return any(row.group == finding.group and row.value is not None for row in record.measures)

    if finding.group and has_group(old) and not has_group(new):
        return "The new audit has no results for its group."
    lost = [role for role in old.study.sets if role not in new.study.sets and role in finding.about]
    return f"The new audit has no {lost[0]} set." if lost else None
