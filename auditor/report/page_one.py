"""What page one has room for. It is planned in lines, and the template cuts each text off at its planned number."""

from dataclasses import dataclass
from math import ceil

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import AuditConclusion, Finding, Measure, Question
from auditor.report import proportion
from auditor.report.causes import Cause, causes
from auditor.report.conclusion import invalidating
from auditor.report.gaps import Gap, not_assessed
from auditor.report.prose import sentences
from auditor.report.requirements import WORST_FIRST, Requirement

ROOM = 34.5  # lines for the conclusion's text, the results and the findings
LETTERS, BOLD_LETTERS, WIDE_LETTERS = 92, 84, 104  # to a line: of a finding, of its title, and of the whole page
SMALL_LETTERS = 122  # to a line of a note
LONG_TITLE, LONG_HEADLINE = 36, 60
CHECKS_IN_A_ROW, SECTIONS_IN_A_ROW = 52, 10
HEADING, TABLE_HEAD, ROW, NOTE = 3, 1.4, 0.5, 2.1  # what each takes, in lines, beside its text
PROSE = 1.2  # a line of running text, in lines of a table
MEASURE = 2 + ROW  # a key measure, with its meaning
SHORT_NAME, SHORT_LIMIT = 36, 15  # letters that fit one line of a requirement's row
MOST_CAUSES = 6
ALWAYS_EXPLAINED = 2  # serious matters that are never cut down to their titles
MOST_QUESTIONS = 2
MOST_REQUIREMENTS = 5
LEAST_FOR_FINDINGS = 9  # lines that the requirements must leave: one finding in full, and the notes on the rest
MOST_GAPS = 3


@dataclass(frozen=True)
class Passage:
    text: str
    lines: int


NOTHING = Passage("", 0)


@dataclass(frozen=True)
class Entry:
    """One matter that needs attention."""

    cause: Cause
    title: Passage
    seen: Passage
    advice: Passage
    related: Passage

    @property
    def lines(self) -> float:
        return ROW + sum(each.lines for each in (self.title, self.seen, self.advice, self.related))


@dataclass(frozen=True)
class Asked:
    """One question, with what is at stake."""

    question: Question
    title: Passage
    stake: Passage

    @property
    def lines(self) -> float:
        return ROW + self.title.lines + self.stake.lines + 1


@dataclass(frozen=True)
class Plan:
    requirements: list[Requirement]
    questions: list[Asked]
    entries: list[Entry]
    left_out: list[Finding]
    measures: list[Measure]  # beside the requirements
    meanings: Passage
    strengths: Passage
    conditions: Passage
    gaps: list[Gap]
    is_at_face_value: bool


@dataclass
class _Room:
    lines: float

    def grants(self, lines: float) -> bool:
        """Whether so many lines are left. If so, they are taken."""
        if fits := lines <= self.lines:
            self.lines -= lines
        return fits

    def section(self, text: str) -> Passage:
        said = _passage(text, 4, WIDE_LETTERS)
        return said if text and self.grants(HEADING + PROSE * said.lines) else NOTHING


def plan(record: Record, reached: AuditConclusion, declared: list[Requirement], key_measures: list[Measure]) -> Plan:
    """The conclusion is whole, and findings and questions take what they need. The rest goes to the others in turn."""
    matters = causes(record.findings, record)
    told = ROW + PROSE * sum(ceil(len(each) / WIDE_LETTERS) for each in reached.body.splitlines())
    above = _heading_lines(record, reached) + told + _checks_lines(record)
    for most in range(MOST_REQUIREMENTS, 0, -1):
        required = _leading(declared, most)
        meanings = _meanings(record, required)
        first_meaning = _passage(" ".join(meanings[:1]), 2, SMALL_LETTERS)
        results = _requirements_lines(record, required) if required else MEASURE * len(key_measures)
        if (free := ROOM - above - results - ROW - first_meaning.lines) >= LEAST_FOR_FINDINGS:
            break
    serious = [each for each in matters[:MOST_CAUSES] if each.lead.is_serious]
    least = [_entry(each, int(at < ALWAYS_EXPLAINED)).lines for at, each in enumerate(serious)]
    # Questions leave room for every serious title, unless that would crowd them all out.
    questions = _questions(record.questions, free - sum(least)) or _questions(
        record.questions[:1], free - sum(least[:ALWAYS_EXPLAINED])
    )
    free -= sum(each.lines for each in questions) + (len(questions) < len(record.questions))
    entries = _entries(matters[:MOST_CAUSES], free)
    room = _Room(free - (sum(entry.lines for entry in entries) or 1))

    all_meanings = _passage(" ".join(meanings), 4, SMALL_LETTERS)
    gaps = [gap for gap in not_assessed(record) if gap.checks > 1][:MOST_GAPS]
    shown = {row.worst.metric for row in required if not (row.worst.group or row.worst.scenario)}
    measures = [row for row in key_measures if row.metric not in shown] if required else []
    return Plan(
        requirements=required,
        questions=questions,
        entries=entries,
        left_out=[finding for cause in matters[len(entries) :] for finding in (cause.lead, *cause.others)],
        meanings=all_meanings if room.grants(all_meanings.lines - first_meaning.lines) else first_meaning,
        gaps=gaps if gaps and room.grants(ROW + len(gaps)) else [],
        conditions=room.section(" ".join(proportion.conditions(record))),
        strengths=room.section(proportion.strengths(record)),
        measures=measures if room.grants(HEADING + TABLE_HEAD + MEASURE * len(measures)) else [],
        is_at_face_value=bool(invalidating(record)),
    )


def _leading(declared: list[Requirement], most: int) -> list[Requirement]:
    """Return all of them in their order or, where they are too many, the worst."""
    if len(declared) <= most:
        return declared
    return sorted(declared, key=lambda requirement: WORST_FIRST.index(requirement.status))[:most]


def _questions(questions: list[Question], room: float) -> list[Asked]:
    """Return the first questions that fit, with shorter texts if that lets more of them in."""
    for count in range(MOST_QUESTIONS, 0, -1):
        for most in (3, 2, 0):
            asked = [Asked(each, _title(each.title), _told(each.message, most)) for each in questions[:count]]
            if sum(each.lines for each in asked) <= room:
                return asked
    return []


def _title(text: str) -> Passage:
    return Passage(text, min(2, ceil(len(text) / BOLD_LETTERS)))


def _heading_lines(record: Record, reached: AuditConclusion) -> float:
    """Those beyond the least that the title and the headline take."""
    title = 1 if len(record.card.title) > LONG_TITLE else 0
    purpose = PROSE if record.card.purpose else 0
    return title + purpose + (1.5 if len(reached.headline) > LONG_HEADLINE else 0)


def _checks_lines(record: Record) -> float:
    """Those of a second row of marks."""
    checks = record.applicable_checks
    return 4 if len(checks) > CHECKS_IN_A_ROW or len({check.section for check in checks}) > SECTIONS_IN_A_ROW else 0


def _requirements_lines(record: Record, required: list[Requirement]) -> float:
    has_note = len(record.requirements) > len(required) or any(row.worst.status == "inconclusive" for row in required)
    return sum(ROW + (1 if _is_short(row) else 2) for row in required) + (NOTE if has_note else 0)


def _meanings(record: Record, required: list[Requirement]) -> list[str]:
    """The table of requirements has no column for what its measures mean, as that of key measures has."""
    names = dict.fromkeys([record.study.headline or "", *(row.worst.metric for row in required)] if required else [])
    metrics = [record.metrics[name] for name in names if name in record.metrics]
    return [f"{wording.capital(each.label)}: {wording.lower_first(each.meaning)}" for each in metrics]


def _is_short(row: Requirement) -> bool:
    """Whether its row takes one line."""
    return (
        len(", worst: ".join([row.name, *row.worst.group.values()])) < SHORT_NAME
        and len(row.limit) < SHORT_LIMIT
        and row.worst.metric != "accuracy"
        and not row.is_policy
    )


def _passage(text: str, most: int, letters: int = LETTERS) -> Passage:
    """As many whole sentences as fit in so many lines, and always the first."""
    kept = sentences(text)
    while kept[1:] and len(" ".join(kept)) > most * letters:
        kept.pop()
    return Passage(" ".join(kept), min(most, ceil(len(" ".join(kept)) / letters)))


def _entries(matters: list[Cause], room: float) -> list[Entry]:
    """In full if all fit so. Else the low ones shrink to their titles, then all shrink, and then the last go.

    Before a serious one goes, those after the first few shrink to their titles too.
    """
    for most, most_if_low in ((3, 3), (3, 0), (2, 0), (1, 0)):
        entries = [_entry(each, most if each.lead.is_serious else most_if_low) for each in matters]
        if sum(entry.lines for entry in entries if most_if_low or entry.cause.lead.is_serious) <= room:
            break
    for at in reversed(range(ALWAYS_EXPLAINED, len(entries))):
        if sum(entry.lines for entry in entries if entry.cause.lead.is_serious) > room:
            entries[at] = _entry(entries[at].cause, 0)
    while entries[1:] and sum(entry.lines for entry in entries) > room:
        entries.pop()
    return entries


def _entry(cause: Cause, most: int) -> Entry:
    found, advice = cause.lead, cause.lead.advice
    if waiver := found.waiver:
        advice = f"{found.severity.capitalize()}; waived until {wording.day(waiver.expires)} by {waiver.owner}."
    titles = " ".join(f"{each.title.rstrip('.')}." for each in cause.others)
    titles = titles.replace(wording.group(found.group), "this group") if found.group else titles
    related = f"Related: {titles}" if titles else ""
    return Entry(
        cause,
        _title(found.title),
        _told(found.message, most),
        _told(advice, most),
        Passage(related, min(2, ceil(len(related) / LETTERS))),
    )


def _told(text: str, most: int) -> Passage:
    """A first sentence may run on to a second line."""
    if not most:
        return NOTHING
    first = _passage(sentences(text)[0], 2)
    return first if first.lines > most else _passage(text, most)
