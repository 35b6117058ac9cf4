"""Groups findings that may share a cause, so that a summary mentions each problem once."""

from dataclasses import dataclass
from typing import NamedTuple

from auditor.record.facts import OWN_FINDING
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag


class NumberedFinding(NamedTuple):
    """A finding with its number in the dossier."""

    number: int
    finding: Finding


@dataclass(frozen=True)
class FindingGroup:
    """A group of related findings, of which `lead` is shown in full."""

    lead: Finding
    number: int  # of the lead
    sequels: list[NumberedFinding]  # the rest of the group

    @property
    def others(self) -> list[Finding]:
        return [each.finding for each in self.sequels]

    @property
    def evidence(self) -> NumberedFinding:
        """The lead or, if that is an entry of the register, the first finding that it adopts."""
        is_entry = self.lead.code == OWN_FINDING and self.sequels
        return self.sequels[0] if is_entry else NumberedFinding(self.number, self.lead)

    @property
    def numbers(self) -> list[int]:
        return [self.number, *(each.number for each in self.sequels)]


def numbered(findings: list[Finding]) -> list[NumberedFinding]:
    return [NumberedFinding(*each) for each in enumerate(findings, 1)]


def group_by_cause(findings: list[Finding], record: Record) -> list[FindingGroup]:
    """Group the findings by likely cause, in their order."""
    groups: list[list[NumberedFinding]] = []
    for entry in numbered(findings):
        if members := next((each for each in groups if _belongs(entry.finding, each)), None):
            members.append(entry)
        else:
            groups.append([entry])
    return [_with_lead(each, record.codes_tagged(Tag.REQUIREMENT)) for each in groups]


def _belongs(finding: Finding, members: list[NumberedFinding]) -> bool:
    """Return whether a finding has a group's cause. What one entry of the register adopts is one cause."""
    first = members[0].finding
    if not first.id:
        return _share_cause(first, finding)
    if finding.id == first.id and finding.severity != "high" and bool(first.waiver) == bool(finding.waiver):
        return True
    return any(_share_cause(each.finding, finding) for each in members if each.finding.id == first.id)


def _share_cause(first: Finding, other: Finding) -> bool:
    """Return whether `other` is explained by `first`, or related to it in the same group, and is waived alike."""
    is_related = first.group == other.group and other.code in first.related
    is_explained = other.caused_by == first.code and first.group in ({}, other.group)
    return (is_related or is_explained) and bool(first.waiver) == bool(other.waiver)


def _with_lead(members: list[NumberedFinding], requirement_codes: list[str]) -> FindingGroup:
    """Choose the most severe finding as the lead. An unmet requirement is only a symptom, so it loses ties."""
    most_severe = [each for each in members if each.finding.severity == members[0].finding.severity]
    lead = min(most_severe, key=lambda each: each.finding.code in requirement_codes)
    return FindingGroup(lead.finding, lead.number, [each for each in members if each is not lead])


def related(finding: Finding, entries: list[NumberedFinding]) -> list[NumberedFinding]:
    """Return, for each related check, its finding that shares the most groups and columns with this one."""

    def similarity(entry: NumberedFinding) -> int:
        other = entry.finding
        return len(other.group.items() & finding.group.items()) + len({*other.columns} & {*finding.columns})

    others = [each for each in entries if each.finding is not finding]
    by_check = ([each for each in others if each.finding.code == code] for code in finding.related)
    return [max(candidates, key=similarity) for candidates in by_check if candidates]
