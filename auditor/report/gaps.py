"""What the audit did not assess, with one entry for each reason."""

from collections import Counter
from dataclasses import dataclass

from auditor.record.record import Record
from auditor.record.sections import SECTIONS
from auditor.report.chapter import TITLES


@dataclass(frozen=True)
class Gap:
    subjects: list[str]
    reason: str
    failed: bool
    checks: int  # how many were not made for this reason


def not_assessed(record: Record) -> list[Gap]:
    """Failures come first, and then what holds up the most checks."""
    skipped = [name for name in SECTIONS if name not in record.provenance.sections]
    rows = [(name, TITLES[name], "It was left out of this run.", "not_assessed") for name in skipped]
    rows += [(row.section, row.title, row.reason, row.status) for row in record.omissions]
    told = {(section, reason) for section, _, reason, _ in rows}  # a check that lacks its analysis adds nothing
    checks = [row for row in record.checks if row.applies and (row.section, row.reason) not in told]
    rows += [(row.section, row.question, row.reason or "", row.status) for row in checks]
    if overall := record.sections.performance.overall:
        rows += [("performance", record.label(row.metric), row.reason, "not_assessed") for row in overall.unmeasured]
    unmade = Counter((row.reason or "", str(row.status)) for row in record.checks if row.applies)
    gaps: dict[tuple[str, str], Gap] = {}
    for _, subject, reason, status in rows:
        if status in ("not_assessed", "error"):
            gap = gaps.setdefault((reason, status), Gap([], reason, status == "error", unmade[reason, status]))
            gap.subjects.extend({subject} - set(gap.subjects))
    return sorted(gaps.values(), key=lambda gap: (not gap.failed, -gap.checks))
