"""The register of findings: the state of each entry, which for an adopted finding follows the audit's evidence."""

from dataclasses import dataclass
from datetime import date

from auditor.card.policy import FindingScope, OwnFinding
from auditor.card.shape import loosely
from auditor.record.base import Group
from auditor.record.facts import OWN_FINDING
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Finding, Severity
from auditor.record.tags import Tag


@dataclass(frozen=True)
class RegisterRow:
    """An entry as one audit finds it."""

    entry: OwnFinding
    is_open: bool
    severity: Severity  # the entry's own, or that of an adopted finding if it is graver
    evidence: str  # what the audit says of an adopted finding; empty for any other
    numbers: list[int]  # of its findings in the dossier
    audited: date

    def is_overdue_on(self, day: date) -> bool:
        return self.is_open and self.entry.due is not None and self.entry.due < day

    @property
    def state(self) -> str:
        """`overdue`, `open` or `closed`, on the date of the audit."""
        return "overdue" if self.is_overdue_on(self.audited) else "open" if self.is_open else "closed"


def register(record: Record) -> list[RegisterRow]:
    """Return the register: overdue entries, then open and then closed ones, each the most severe first."""
    rows = [register_row(entry, record) for entry in (record.policy.rules.findings if record.policy else [])]
    return sorted(rows, key=lambda row: (not row.is_open, row.state != "overdue", SEVERITIES.index(row.severity)))


def register_row(entry: OwnFinding, record: Record) -> RegisterRow:
    found = adopted(entry, record.findings)
    is_open, evidence = _follow(entry, found, record)
    own = (OWN_FINDING, entry.reference)
    numbers = [at for at, each in enumerate(record.findings, 1) if each in found or (each.code, each.about) == own]
    severity = min([entry.severity, *(each.severity for each in found)], key=SEVERITIES.index)
    return RegisterRow(entry, is_open, severity, evidence, numbers, record.provenance.created)


def adopted(entry: OwnFinding, findings: list[Finding]) -> list[Finding]:
    return [each for each in findings if entry.adopts and covers(entry.adopts, each, each.group)]


def stated(entry: OwnFinding) -> Finding:
    """Return an entry as a finding of the validator's own."""
    return Finding(
        code=OWN_FINDING,
        id=entry.id,
        about=entry.reference,
        severity=entry.severity,
        title=entry.title,
        message=entry.message or "",
        advice=entry.advice or "",
    )


def covers(scope: FindingScope, finding: Finding, group: Group) -> bool:
    """Return whether a waiver or an adoption is about this finding in this group."""
    columns = set(map(loosely, finding.columns))
    return (
        scope.code == finding.code
        and (not scope.group or _folded(scope.group) == _folded(group))
        and (not scope.columns or (bool(columns) and columns <= set(map(loosely, scope.columns))))
        and (scope.about is None or loosely(scope.about) in (loosely(finding.about), loosely(finding.title)))
    )


def _folded(group: Group) -> Group:
    return {loosely(column): value for column, value in group.items()}


def _follow(entry: OwnFinding, found: list[Finding], record: Record) -> tuple[bool, str]:
    """Return whether an entry is open, and what the audit says of the finding that it adopts."""
    is_open = entry.status == "open"
    if entry.adopts is None:
        return is_open, ""
    if found:
        return True, "The audit finds it." if is_open else "Marked as closed, but the audit still finds it."
    if doubt := _why_not_cleared(entry.adopts, record):
        return is_open, doubt
    return False, "The audit does not find it, and its check passes."


def _why_not_cleared(scope: FindingScope, record: Record) -> str | None:
    """Return why the absence of a finding does not show that its fault is gone, or None if it does."""
    check = record.check(scope.code)
    if check is None or not check.was_made:
        return "Its check was not made."
    if check.status != "passed":
        return "The audit does not raise it, but its check does not pass."
    if check.near_limit:
        return "Its check only just passes."
    allowed = (record.policy.rules.limits if record.policy else {}).get(check.code, check.default_limit)
    if check.limit is not None and allowed is not None and check.limit > allowed:
        return "Its check passes at a limit that the card raised."
    measured = (_folded(row.group) for row in record.measures if row.value is not None)
    if scope.group and _folded(scope.group) not in measured:
        return "The audit has no results for its group."
    if Tag.DECLARED_LIMIT in check.tags or Tag.REQUIREMENT in check.tags or check.enforces:
        return "Its check passes, on what the card now declares."  # which may be less than before
    return None
