"""The part of a diff that a review decides: the register, the waivers and the policy.

It needs only `EarlierReview` of the old audit, so it can be worked out again when a review is added to the new one.
"""

from collections.abc import Iterator

from auditor.compare.loosening import dropped_rules
from auditor.compare.requirements import policy_changes, rules_of
from auditor.policy.register import register, stated
from auditor.record.changes import Changes, EarlierReview, FindingChange, FindingChanges, Loosening
from auditor.record.facts import OWN_FINDING
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Finding
from auditor.wording import day

DROPPED = "It was dropped from the register, and never closed."


def review_of(record: Record) -> EarlierReview:
    return EarlierReview(
        rules=rules_of(record),
        has_policy=record.policy is not None,
        findings=record.findings_of(OWN_FINDING),
        open=[row.entry.id for row in register(record) if row.is_open and row.entry.id],
    )


def with_review_changes(changes: Changes, earlier: EarlierReview, new: Record) -> Changes:
    """Return the changes with all that depends on the new audit's review, in place of what they had."""
    was = earlier.rules if earlier.has_policy else None
    loosened = [each for each in changes.loosened if not each.key.startswith("policy")]
    loosened += [Loosening(key=each.key, text=each.text) for each in dropped_rules(was, new)]
    loosened += [Loosening(key="policy.findings", text=text) for text in _eased_entries(earlier, new)]
    sentences = [*policy_changes(was, new), *_postponed(earlier, new)]
    findings = _findings(changes.findings, earlier, new)
    return changes.model_copy(update={"loosened": loosened, "policy": sentences, "findings": findings})


def _findings(found: FindingChanges, earlier: EarlierReview, new: Record) -> FindingChanges:
    def of_checks(rows: list[FindingChange]) -> list[FindingChange]:
        return [each for each in rows if each.code != OWN_FINDING]

    def as_reviewed(row: FindingChange) -> FindingChange:
        now = next((each for each in new.findings if _identity(each) == _identity(row)), row)
        return row.model_copy(update={name: getattr(now, name) for name in ("id", "waiver", "expired_waiver")})

    fresh, again = (list(map(as_reviewed, of_checks(rows))) for rows in (found.new, found.raised_again))
    resolved, unresolved, gone = of_checks(found.resolved), of_checks(found.unresolved), list(earlier.findings)
    adopted = [stated(each) for each in earlier.rules.findings if each.id in earlier.open]
    for finding in new.findings_of(OWN_FINDING):
        if (was := next((each for each in (*gone, *adopted) if _is_same_entry(each, finding)), None)) is None:
            fresh.append(FindingChange(**dict(finding)))
            continue
        gone = [each for each in gone if each is not was]
        severity = None if was.severity == finding.severity else was.severity
        again.append(FindingChange(**dict(finding), old_severity=severity, was_waived=bool(was.waiver)))
    states = {row.entry.id: row.is_open for row in register(new) if row.entry.id}
    for finding in (each for each in gone if not states.get(each.id or "")):  # an open one now follows a check's
        # Without an id, only taking it out of the policy closes it.
        is_closed = finding.id in states if finding.id else new.policy is not None
        row = FindingChange.model_validate(dict(finding) | {"waiver": None, "note": None if is_closed else DROPPED})
        (resolved if is_closed else unresolved).append(row)
    return FindingChanges.of(_in_order(fresh, new), _in_order(again, new), resolved, unresolved)


def _identity(finding: Finding) -> tuple:
    return finding.code, finding.title, finding.message


def _in_order(rows: list[FindingChange], new: Record) -> list[FindingChange]:
    places = {_identity(each): at for at, each in enumerate(new.findings)}
    return sorted(rows, key=lambda row: places.get(_identity(row), len(places)))


def _is_same_entry(was: Finding, now: Finding) -> bool:
    return was.id == now.id if was.id else was.title == now.title


def _eased_entries(earlier: EarlierReview, new: Record) -> Iterator[str]:
    """Describe each open entry that has gone without being closed, or is still open and was made milder."""
    rows = {row.entry.id: row for row in register(new)}
    for was in (each for each in earlier.rules.findings if each.id in earlier.open):
        if (now := rows.get(was.id)) is None:
            yield f"The open finding {was.id}, “{was.title}”, was dropped from the register without being closed."
        elif now.is_open and SEVERITIES.index(now.severity) > SEVERITIES.index(was.severity):
            yield f"The open finding {was.id} was lowered from {was.severity} to {now.severity}."


def _postponed(earlier: EarlierReview, new: Record) -> Iterator[str]:
    due = {each.id: each.due for each in earlier.rules.findings if each.id in earlier.open}
    for entry in (row.entry for row in register(new) if row.is_open):
        if (was := due.get(entry.id or "")) and (entry.due is None or entry.due > was):
            now = f"is now due on {day(entry.due)}" if entry.due else "now has no due date"
            yield f"The finding {entry.id}, which was due on {day(was)}, {now}."
