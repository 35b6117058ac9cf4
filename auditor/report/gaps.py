"""What the audit did not assess, with one entry for each reason."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from auditor.record.record import Record
from auditor.report.chapter import TITLES


@dataclass(frozen=True)
class CoverageGap:
    """The analyses, checks and metrics that were not assessed for one reason."""

    subjects: list[str]
    reason: str
    failed: bool
    checks: int  # how many checks could not run for this reason


class _Skipped(NamedTuple):
    section: str
    subject: str
    reason: str
    failed: bool = False


def not_assessed(record: Record) -> list[CoverageGap]:
    """Return what was not assessed, by reason: failures first, then the reasons that block the most checks."""
    skipped = [_Skipped(name, TITLES[name], "It was left out of this run.") for name in record.sections_left_out]
    skipped += [_Skipped(row.section, row.title, row.reason, row.status == "error") for row in record.omissions]
    checks = [
        _Skipped(check.section, check.question, check.reason or "", check.status == "error")
        for check in record.applicable_checks
        if not check.was_made
    ]
    reported = {(each.section, each.reason) for each in skipped}  # a check that lacks its analysis adds nothing
    skipped += [each for each in checks if (each.section, each.reason) not in reported]
    if overall := record.sections.performance.overall:
        skipped += [_Skipped("performance", record.label(row.metric), row.reason) for row in overall.unmeasured]

    subjects: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)
    for each in skipped:
        subjects[each.reason, each.failed][each.subject] = None
    blocked = Counter((each.reason, each.failed) for each in checks)
    gaps = [CoverageGap(list(names), *why, blocked[why]) for why, names in subjects.items()]
    return sorted(gaps, key=lambda gap: (not gap.failed, -gap.checks))
