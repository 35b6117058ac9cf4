"""The review chapter: the policy's rules, waivers, comments and sign-offs."""

from dataclasses import dataclass

from auditor import wording
from auditor.card.policy import Waiver
from auditor.policy.declared import lookup
from auditor.policy.review import covers
from auditor.record.record import Record
from auditor.record.tags import Tag
from auditor.report.chapter import Chapter
from auditor.report.phrases import spelled_count


@dataclass(frozen=True)
class WaiverRow:
    waiver: Waiver
    expired: bool
    findings: list[int]  # the numbers of the findings that it covers


def compose(record: Record) -> Chapter | None:
    if record.policy is None:
        return None
    rules, today = record.policy.rules, record.provenance.created
    granted = [WaiverRow(waiver, waiver.expires < today, _finding_numbers(record, waiver)) for waiver in rules.waivers]
    counts = [
        (sum(bool(each.waiver) for each in record.findings), "finding is waived", "findings are waived"),
        (sum(each.expired for each in granted), "waiver has expired", "waivers have expired"),
        (sum(each.response is None for each in rules.comments), "comment is open", "comments are open"),
    ]
    states = [spelled_count(count, one, many) for count, one, many in counts if count]
    asked = {
        "requirement": len(rules.requirements),
        "check limit": len(rules.limits),
        "required declaration": len(rules.required_declarations),
    }
    sets = wording.listed(wording.counted(count, noun) for noun, count in asked.items() if count)
    title = " ".join(filter(None, [rules.name, rules.version and f"version {rules.version}"]))
    lead = f"The audit was made under the reviewers’ policy{f', {title}' if title else ''}."
    lead += f" It sets {sets}, which the card can tighten and cannot loosen." if sets else ""
    lead += f" Waivers are judged as of {wording.day(today)}." if granted else ""
    values = {"granted": granted, "in_force": {key: _in_force(record, key) for key in record.policy.overruled}}
    return Chapter(wording.capital(wording.listed(states) or "no finding is waived"), lead, values=values)


def _in_force(record: Record, key: str) -> str:
    """Return the value that applies for a card key that the policy overruled."""
    value = record.card.limits.get(key.removeprefix("limits."), lookup(record.card, key))
    return "the default" if value is None else wording.exact(value)


def _finding_numbers(record: Record, waiver: Waiver) -> list[int]:
    """Return the numbers of the findings that a waiver covers, or covered before it expired."""
    requirement_codes = record.codes_tagged(Tag.REQUIREMENT)
    return [
        number
        for number, finding in enumerate(record.findings, 1)
        if waiver in (finding.waiver, finding.expired_waiver)
        or (finding.waiver and covers(waiver, finding, waiver.group) and finding.code in requirement_codes)
    ]
