"""Findings that may have one cause, gathered so that a short list tells each matter once."""

from dataclasses import dataclass
from typing import NamedTuple

from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag


class Numbered(NamedTuple):
    number: int  # in the dossier
    finding: Finding


@dataclass(frozen=True)
class Cause:
    lead: Finding
    number: int  # of the lead
    others: list[Finding]


def numbered(findings: list[Finding]) -> list[Numbered]:
    return [Numbered(*each) for each in enumerate(findings, 1)]


def causes(findings: list[Finding], record: Record) -> list[Cause]:
    """In the order of the findings."""
    gathered: list[list[Numbered]] = []
    for entry in numbered(findings):
        if kin := next((each for each in gathered if _are_kin(each[0].finding, entry.finding)), None):
            kin.append(entry)
        else:
            gathered.append([entry])
    return [_cause(each, record.codes_tagged(Tag.REQUIREMENT)) for each in gathered]


def _are_kin(first: Finding, other: Finding) -> bool:
    """A waived finding, or one about another group, is a matter of its own."""
    return first.group == other.group and other.code in first.related and bool(first.waiver) == bool(other.waiver)


def _cause(kin: list[Numbered], requirement_codes: list[str]) -> Cause:
    """A failed requirement only says that something is wrong, so a finding that is as grave leads in its place."""
    gravest = [each for each in kin if each.finding.severity == kin[0].finding.severity]
    lead = min(gravest, key=lambda each: each.finding.code in requirement_codes)
    return Cause(lead.finding, lead.number, [each.finding for each in kin if each is not lead])


def related(finding: Finding, entries: list[Numbered]) -> list[Numbered]:
    """For each related check, its finding that is most nearly about the same group and columns."""

    def likeness(entry: Numbered) -> int:
        other = entry.finding
        return len(other.group.items() & finding.group.items()) + len({*other.columns} & {*finding.columns})

    others = [each for each in entries if each.finding is not finding]
    of_each = ([each for each in others if each.finding.code == code] for code in finding.related)
    return [max(candidates, key=likeness) for candidates in of_each if candidates]
