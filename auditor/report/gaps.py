"""What the audit did not assess, with one entry for each reason."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from auditor.record.record import Record
from auditor.report.chapter import TITLES


@dataclass(frozen=True)
class Gap:
    subjects: list[str]
    reason: str
    failed: bool
    checks: int  # how many were not made for this reason


class _Missed(NamedTuple):
    section: str
    subject: str
    reason: str
    failed: bool = False


def not_assessed(record: Record) -> list[Gap]:
    """Failures come first, and then what holds up the most checks."""
    missed = [_Missed(name, TITLES[name], "It was left out of this run.") for name in record.sections_left_out]
    missed += [_Missed(row.section, row.title, row.reason, row.status == "error") for row in record.omissions]
    checks = [
        _Missed(check.section, check.question, check.reason or "", check.status == "error")
        for check in record.applicable_checks
        if not check.was_made
    ]
    told = {(each.section, each.reason) for each in missed}  # a check that lacks its analysis adds nothing
    missed += [each for each in checks if (each.section, each.reason) not in told]
    if overall := record.sections.performance.overall:
        missed += [_Missed("performance", record.label(row.metric), row.reason) for row in overall.unmeasured]

    subjects: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)
    for each in missed:
        subjects[each.reason, each.failed][each.subject] = None
    held_up = Counter((each.reason, each.failed) for each in checks)
    gaps = [Gap(list(names), *why, held_up[why]) for why, names in subjects.items()]
    return sorted(gaps, key=lambda gap: (not gap.failed, -gap.checks))
