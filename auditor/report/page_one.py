"""Chooses what fits on page one. Space is budgeted in lines, and the template clips each text to its share."""

from collections import Counter
from dataclasses import dataclass
from math import ceil

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import AuditConclusion, Finding, Measure, Question
from auditor.report.causes import FindingGroup, group_by_cause
from auditor.report.chapters.conclusion import conditions, strengths
from auditor.report.conclusion import invalidating_findings
from auditor.report.prose import sentences
from auditor.report.requirements import WORST_FIRST, RequirementRow
from auditor.report.scope import CoverageGap, not_assessed

PAGE_LINES = 34.5  # lines for the conclusion's text, the results and the findings
LETTERS, BOLD_LETTERS, WIDE_LETTERS = 92, 84, 104  # per line of a finding, of its title, and of the full page
SMALL_LETTERS = 122  # per line of a note
LONG_TITLE, LONG_HEADLINE = 36, 60
CHECKS_IN_A_ROW, SECTIONS_IN_A_ROW = 52, 10
HEADING_LINES, TABLE_HEAD_LINES, ROW, NOTE_LINES = 3, 1.4, 0.5, 2.1  # the height of each in lines, apart from its text
PROSE_HEIGHT = 1.2  # the height of a line of prose, in table lines
MEASURE_LINES = 2 + ROW  # the height of a key measure with its meaning
SHORT_NAME, SHORT_LIMIT = 36, 15  # characters that fit on one line of a requirement's row
MOST_CAUSES = 6
ALWAYS_EXPLAINED = 2  # serious findings that are never reduced to their titles
MOST_QUESTIONS = 2
MOST_REQUIREMENTS = 5
LEAST_FOR_FINDINGS = 9  # lines reserved for one full finding and the notes on the rest
MOST_GAPS = 3


@dataclass(frozen=True)
class Passage:
    """A text and the number of lines that it may take."""

    text: str
    lines: int


EMPTY = Passage("", 0)


@dataclass(frozen=True)
class FindingItem:
    """A finding as page one shows it. `seen` is its message."""

    cause: FindingGroup
    title: Passage
    seen: Passage
    advice: Passage
    related: Passage

    @property
    def lines(self) -> float:
        return ROW + sum(each.lines for each in (self.title, self.seen, self.advice, self.related))


@dataclass(frozen=True)
class QuestionItem:
    """A question as page one shows it. `stake` is its message."""

    question: Question
    title: Passage
    stake: Passage

    @property
    def lines(self) -> float:
        return ROW + self.title.lines + self.stake.lines + 1


@dataclass(frozen=True)
class PageOne:
    """The contents of page one."""

    requirements: list[RequirementRow]
    questions: list[QuestionItem]
    entries: list[FindingItem]
    left_out: list[Finding]
    measures: list[Measure]  # beside the requirements
    meanings: Passage
    strengths: Passage
    conditions: Passage
    gaps: list[CoverageGap]
    is_at_face_value: bool
    has_long_title: bool
    more_questions: int
    card_limits: int  # how many checks have a limit that the card sets, and not the policy

    @property
    def left_out_by_severity(self) -> str:
        """A tally of the findings that did not fit, such as "2 medium, 1 waived" or "all low"."""
        waived_last = sorted(self.left_out, key=lambda each: bool(each.waiver))
        counts = Counter("waived" if each.waiver else each.severity for each in waived_last)
        if len(counts) == 1:
            return f"{'all' if counts.total() > 1 else ''} {next(iter(counts))}"
        return ", ".join(f"{count} {kind}" for kind, count in counts.items())


@dataclass
class _LineBudget:
    """The lines that are still free."""

    lines: float

    def reserve(self, lines: float) -> bool:
        """Reserve this many lines if they are free, and return whether they were."""
        if fits := lines <= self.lines:
            self.lines -= lines
        return fits

    def section(self, text: str) -> Passage:
        """Reserve room for a heading and this text. Return an empty passage if they do not fit."""
        passage = _passage(text, 4, WIDE_LETTERS)
        return passage if text and self.reserve(HEADING_LINES + PROSE_HEIGHT * passage.lines) else EMPTY


def plan_page_one(
    record: Record, conclusion: AuditConclusion, declared: list[RequirementRow], key_measures: list[Measure]
) -> PageOne:
    """Allocate page one's lines: to the conclusion, requirements, findings and questions, then optional parts."""
    grouped = group_by_cause(record.findings, record)
    conclusion_lines = ROW + PROSE_HEIGHT * sum(ceil(len(each) / WIDE_LETTERS) for each in conclusion.body.splitlines())
    above = _heading_lines(record, conclusion) + conclusion_lines + _checks_lines(record)
    for most in range(MOST_REQUIREMENTS, 0, -1):
        required = _worst_requirements(declared, most)
        meanings = _meanings(record, required)
        first_meaning = _passage(" ".join(meanings[:1]), 2, SMALL_LETTERS)
        results = _requirements_lines(record, required) if required else MEASURE_LINES * len(key_measures)
        if (free := PAGE_LINES - above - results - ROW - first_meaning.lines) >= LEAST_FOR_FINDINGS:
            break
    serious = [each for each in grouped[:MOST_CAUSES] if each.lead.is_serious]
    least = [_entry(each, int(at < ALWAYS_EXPLAINED)).lines for at, each in enumerate(serious)]
    # Questions leave room for every serious title, unless that would crowd them all out.
    questions = _questions(record.questions, free - sum(least)) or _questions(
        record.questions[:1], free - sum(least[:ALWAYS_EXPLAINED])
    )
    free -= sum(each.lines for each in questions) + (len(questions) < len(record.questions))
    entries = _entries(grouped[:MOST_CAUSES], free)
    room = _LineBudget(free - (sum(entry.lines for entry in entries) or 1))

    all_meanings = _passage(" ".join(meanings), 4, SMALL_LETTERS)
    gaps = [gap for gap in not_assessed(record) if gap.checks > 1][:MOST_GAPS]
    shown = {row.worst.metric for row in required if not (row.worst.group or row.worst.scenario)}
    measures = [row for row in key_measures if row.metric not in shown] if required else []
    policy_limits = record.policy.rules.limits if record.policy else {}
    return PageOne(
        requirements=required,
        questions=questions,
        entries=entries,
        left_out=[finding for cause in grouped[len(entries) :] for finding in (cause.lead, *cause.others)],
        meanings=all_meanings if room.reserve(all_meanings.lines - first_meaning.lines) else first_meaning,
        gaps=gaps if gaps and room.reserve(ROW + len(gaps)) else [],
        conditions=room.section(" ".join(conditions(record))),
        strengths=room.section(strengths(record)),
        measures=measures if room.reserve(HEADING_LINES + TABLE_HEAD_LINES + MEASURE_LINES * len(measures)) else [],
        is_at_face_value=bool(invalidating_findings(record)),
        has_long_title=len(record.card.title) > LONG_TITLE,
        more_questions=len(record.questions) - len(questions),
        card_limits=len(record.card.limits.items() - policy_limits.items()),
    )


def _worst_requirements(declared: list[RequirementRow], most: int) -> list[RequirementRow]:
    """Return all of them in their order or, where they are too many, the worst."""
    if len(declared) <= most:
        return declared
    return sorted(declared, key=lambda requirement: WORST_FIRST.index(requirement.status))[:most]


def _questions(questions: list[Question], room: float) -> list[QuestionItem]:
    """Return the first questions that fit, with shorter texts if that lets more of them in."""
    for count in range(MOST_QUESTIONS, 0, -1):
        for most in (3, 2, 0):
            asked = [QuestionItem(each, _title(each.title), _excerpt(each.message, most)) for each in questions[:count]]
            if sum(each.lines for each in asked) <= room:
                return asked
    return []


def _title(text: str) -> Passage:
    return Passage(text, min(2, ceil(len(text) / BOLD_LETTERS)))


def _heading_lines(record: Record, conclusion: AuditConclusion) -> float:
    """Return the extra lines needed for a long title, a purpose or a long headline."""
    title = 1 if len(record.card.title) > LONG_TITLE else 0
    purpose = PROSE_HEIGHT if record.card.purpose else 0
    return title + purpose + (1.5 if len(conclusion.headline) > LONG_HEADLINE else 0)


def _checks_lines(record: Record) -> float:
    """Return the extra lines needed when the status grid wraps."""
    checks = record.applicable_checks
    return 4 if len(checks) > CHECKS_IN_A_ROW or len({check.section for check in checks}) > SECTIONS_IN_A_ROW else 0


def _requirements_lines(record: Record, required: list[RequirementRow]) -> float:
    """Return the height of the requirements table with its note."""
    has_note = len(record.requirements) > len(required) or any(row.worst.status == "inconclusive" for row in required)
    return sum(ROW + (1 if _is_short(row) else 2) for row in required) + (NOTE_LINES if has_note else 0)


def _meanings(record: Record, required: list[RequirementRow]) -> list[str]:
    """Return a definition of each metric in the requirements table, which has no column for them."""
    names = dict.fromkeys([record.study.headline or "", *(row.worst.metric for row in required)] if required else [])
    metrics = [record.metrics[name] for name in names if name in record.metrics]
    return [f"{wording.capital(each.label)}: {wording.lower_first(each.meaning)}" for each in metrics]


def _is_short(row: RequirementRow) -> bool:
    """Return whether a requirement's row fits on one line."""
    return (
        len(", worst: ".join([row.name, *row.worst.group.values()])) < SHORT_NAME
        and len(row.limit) < SHORT_LIMIT
        and row.worst.metric != "accuracy"
        and not row.is_policy
    )


def _passage(text: str, most: int, letters: int = LETTERS) -> Passage:
    """Return as many whole sentences as fit in `most` lines, and always the first."""
    kept = sentences(text)
    while kept[1:] and len(" ".join(kept)) > most * letters:
        kept.pop()
    return Passage(" ".join(kept), min(most, ceil(len(" ".join(kept)) / letters)))


def _entries(grouped: list[FindingGroup], room: float) -> list[FindingItem]:
    """Return the findings that fit in `room` lines, in as much detail as possible.

    Low findings shrink to their titles first, then all texts shorten, then later serious findings shrink to their
    titles, and only then are the last ones dropped.
    """
    for most, most_if_low in ((3, 3), (3, 0), (2, 0), (1, 0)):
        entries = [_entry(each, most if each.lead.is_serious else most_if_low) for each in grouped]
        if sum(entry.lines for entry in entries if most_if_low or entry.cause.lead.is_serious) <= room:
            break
    for at in reversed(range(ALWAYS_EXPLAINED, len(entries))):
        if sum(entry.lines for entry in entries if entry.cause.lead.is_serious) > room:
            entries[at] = _entry(entries[at].cause, 0)
    while entries[1:] and sum(entry.lines for entry in entries) > room:
        entries.pop()
    return entries


def _entry(cause: FindingGroup, most: int) -> FindingItem:
    """Return a finding whose message and advice take at most `most` lines each."""
    found, advice = cause.lead, cause.lead.advice
    if waiver := found.waiver:
        advice = f"{found.severity.capitalize()}; waived until {wording.day(waiver.expires)} by {waiver.owner}."
    titles = " ".join(f"{each.title.rstrip('.')}." for each in cause.others)
    titles = titles.replace(wording.group(found.group), "this group") if found.group else titles
    related = f"Related: {titles}" if titles else ""
    return FindingItem(
        cause,
        _title(found.title),
        _excerpt(found.message, most),
        _excerpt(advice, most),
        Passage(related, min(2, ceil(len(related) / LETTERS))),
    )


def _excerpt(text: str, most: int) -> Passage:
    """Return the start of a text in `most` lines. Its first sentence may always take two."""
    if not most:
        return EMPTY
    first = _passage(sentences(text)[0], 2)
    return first if first.lines > most else _passage(text, most)
