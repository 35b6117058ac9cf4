"""What the audit did not assess, with one entry for each reason."""

from dataclasses import dataclass

from auditor.record.record import Record
from auditor.record.sections import SECTIONS


@dataclass(frozen=True)
class Gap:
    sections: list[str]
    subjects: list[str]
    reason: str
    failed: bool


def not_assessed(record: Record) -> list[Gap]:
    """Failures come first."""
    skipped = [name for name in SECTIONS if name not in record.provenance.sections]
    rows = [(name, "the whole section", "It was left out of this run.", "not_assessed") for name in skipped]
    rows += [(row.section, row.title, row.reason, row.status) for row in record.omissions]
    told = {(section, reason) for section, _, reason, _ in rows}  # a check that lacks its analysis adds nothing
    checks = [row for row in record.checks if row.applies and (row.section, row.reason) not in told]
    rows += [(row.section, row.question, row.reason or "", row.status) for row in checks]
    if overall := record.sections.performance.overall:
        rows += [("performance", record.label(row.metric), row.reason, "not_assessed") for row in overall.unmeasured]
    gaps: dict[tuple[str, str], Gap] = {}
    for section, subject, reason, status in rows:
        if status in ("not_assessed", "error"):
            gap = gaps.setdefault((reason, status), Gap([], [], reason, status == "error"))
            gap.sections.extend({section} - set(gap.sections))
            gap.subjects.extend({subject} - set(gap.subjects))
    return sorted(gaps.values(), key=lambda gap: not gap.failed)
