"""Findings that may have one cause, gathered so that a short list tells each matter once."""

from dataclasses import dataclass

from auditor.record.rows import Finding


@dataclass(frozen=True)
class Cause:
    lead: Finding
    number: int  # of the lead, in the dossier
    others: list[Finding]


def causes(findings: list[Finding]) -> list[Cause]:
    """In the order of the findings."""
    gathered: list[list[tuple[int, Finding]]] = []
    for number, finding in enumerate(findings, 1):
        if kin := next((each for each in gathered if _are_kin(each[0][1], finding)), None):
            kin.append((number, finding))
        else:
            gathered.append([(number, finding)])
    return [_cause(each) for each in gathered]


def _are_kin(first: Finding, other: Finding) -> bool:
    """A waived finding, or one about another group, is a matter of its own."""
    return first.group == other.group and other.code in first.related and bool(first.waiver) == bool(other.waiver)


def _cause(kin: list[tuple[int, Finding]]) -> Cause:
    """A failed requirement only says that something is wrong, so a finding that is as grave leads in its place."""
    gravest = [entry for entry in kin if entry[1].severity == kin[0][1].severity]
    number, lead = min(gravest, key=lambda entry: entry[1].code == "requirement-not-met")
    return Cause(lead, number, [finding for place, finding in kin if place != number])
