"""The review chapter: the opinion, the register, and the policy's rules, waivers, comments and sign-offs."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from auditor import wording
from auditor.card.policy import Comment, Waiver
from auditor.card.shape import loosely
from auditor.policy.declared import lookup
from auditor.policy.register import RegisterRow, covers, register
from auditor.policy.standing import is_on_earlier_audit, why_not_held, why_not_signed
from auditor.record.record import Record
from auditor.record.tags import Tag
from auditor.report.chapter import Chapter
from auditor.report.phrases import spelled_count

MOST_NAMED = 30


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
    entries = register(record)
    followed = Counter(row.state for row in entries if row.entry.id or row.entry.due)
    more = "more " if followed["overdue"] else ""
    counts = [
        (followed["overdue"], "finding is overdue", "findings are overdue"),
        (followed["open"], f"{more}finding is open", f"{more}findings are open"),
        (sum(bool(each.waiver) for each in record.findings), "finding is waived", "findings are waived"),
        (sum(each.expired for each in granted), "waiver has expired", "waivers have expired"),
        (
            sum(each.response is None and not (each.chapter or each.finding) for each in rules.comments),
            "comment is open",
            "comments are open",
        ),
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
    dated = wording.listed(["due dates"] * any(row.entry.due for row in entries) + ["waivers"] * bool(granted))
    lead += f" {wording.capital(dated)} are judged as of {wording.day(today)}." if dated else ""
    values = {
        "granted": granted,
        "in_force": {key: _in_force(record, key) for key in record.policy.overruled},
        "entries": entries,
        "remarks": [(each, is_on_earlier_audit(each, record)) for each in rules.comments],
        "lapsed_opinion": rules.opinion and not record.policy.opinion and why_not_held(rules.opinion, rules, record),
        "sign_offs": [
            (each, each not in record.policy.signed and why_not_signed(each, record)) for each in rules.sign_off
        ],
    }
    quiet = (
        "every finding of the register is closed"
        if followed and not any(row.is_open for row in entries)
        else "no finding is waived"
    )
    return Chapter(wording.capital(wording.listed(states) or quiet), lead, values=values)


def follow_ups(record: Record) -> dict[int, str]:
    """Return what the register adds to each finding, by its number, as in "V-3, Retail credit, due 1 May 2027"."""
    return {number: text for row in register(record) for number in row.numbers if (text := _follow_up(row))}


def _follow_up(row: RegisterRow) -> str:
    entry = row.entry
    due = f"{'overdue since' if row.state == 'overdue' else 'due'} {wording.day(entry.due)}" if entry.due else None
    closed = "marked as closed, but still found" if entry.status == "closed" else None
    return ", ".join(filter(None, [entry.id, entry.owner, due, closed]))


def register_summary(record: Record) -> str:
    """Return page one's line on the register. It names the high and the overdue entries, whose rows may not fit."""
    if not any(row.entry.id for row in register(record)):
        return ""
    if not (rows := [row for row in register(record) if row.is_open]):
        return "The register has no open finding."
    overdue = sum(row.state == "overdue" for row in rows)
    late = f", {'which' if len(rows) == overdue else f'of which {overdue:,}'} {'is' if overdue == 1 else 'are'} overdue"
    high = [row.entry.reference + " (overdue)" * (row.state == "overdue") for row in rows if row.severity == "high"]
    named = f" High: {wording.listed(high, most=MOST_NAMED)}." if high else ""
    lesser = [row.entry.reference for row in rows if row.state == "overdue" and row.severity != "high"]
    named += f" {'Also overdue' if len(lesser) < overdue else 'Overdue'}: {wording.listed(lesser)}." if lesser else ""
    return f"The register has {wording.counted(len(rows), 'open finding')}{late * bool(overdue)}.{named}"


def placed_comments(record: Record, chapters: Collection[str]) -> dict[int | str, list[Comment]]:
    """Return the comments by the number of their finding or the name of their chapter, if the dossier has it.

    One on an earlier audit stays only with an entry of the register. The review chapter lists them all.
    """
    placed: dict[int | str, list[Comment]] = defaultdict(list)
    for comment in record.policy.rules.comments if record.policy else []:
        wanted = loosely(comment.finding or "")
        is_current = not is_on_earlier_audit(comment, record)
        numbers = (
            number
            for number, each in enumerate(record.findings, 1)
            if wanted and wanted in map(loosely, filter(None, [each.id, *[each.code, each.title] * is_current]))
        )
        chapter = comment.chapter_name if is_current and comment.chapter_name in chapters else None
        if place := next(numbers, None) or chapter:
            placed[place].append(comment)
    return placed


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
