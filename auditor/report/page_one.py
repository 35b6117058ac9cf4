"""What page one has room for. It is planned in lines, and the template cuts each text off at its planned number."""

from dataclasses import dataclass
from math import ceil

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import Finding, Measure
from auditor.report import proportion
from auditor.report.causes import Cause, causes
from auditor.report.gaps import Gap, not_assessed
from auditor.report.prose import sentences
from auditor.report.requirements import Requirement
from auditor.report.summary import Conclusion, undermining

ROOM = 34.5  # lines for the conclusion's text, the results and the findings
LETTERS, BOLD_LETTERS, WIDE_LETTERS = 92, 84, 104  # to a line: of a finding, of its title, and of the whole page
SMALL_LETTERS = 122  # to a line of a note
LONG_TITLE, LONG_HEADLINE = 36, 60
CHECKS_IN_A_ROW, SECTIONS_IN_A_ROW = 52, 10
HEADING, TABLE_HEAD, ROW, NOTE = 3, 1.4, 0.5, 1.4  # what each takes, in lines, beside its text
PROSE = 1.2  # a line of running text, in lines of a table
MOST_CAUSES = 6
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
class Plan:
    conclusion: Passage
    entries: list[Entry]
    left_out: list[Finding]
    measures: list[Measure]  # beside the requirements
    meanings: Passage
    strengths: Passage
    conditions: Passage
    gaps: list[Gap]
    is_at_face_value: bool


def plan(record: Record, reached: Conclusion, required: list[Requirement], key_measures: list[Measure]) -> Plan:
    """The findings take what they need. What they leave goes to the things that are only worth knowing."""
    conclusion, matters = _passage(reached.text, 6, WIDE_LETTERS), causes(record.findings)
    room = _room(record, reached, required) - PROSE * conclusion.lines - (2 + ROW) * len(key_measures) * (not required)
    meanings = _passage(" ".join(_meanings(record, required)[:1]), 2, SMALL_LETTERS)
    room -= ROW + meanings.lines
    entries = _entries(matters[:MOST_CAUSES], room)
    room -= sum(entry.lines for entry in entries) or 1

    def granted(lines: float) -> bool:
        nonlocal room
        fits = lines <= room
        room -= lines * fits
        return fits

    def if_room(text: str) -> Passage:
        said = _passage(text, 4, WIDE_LETTERS)
        return said if text and granted(HEADING + PROSE * said.lines) else NOTHING

    every = _passage(" ".join(_meanings(record, required)), 4, SMALL_LETTERS)
    meanings = every if granted(every.lines - meanings.lines) else meanings
    gaps = [gap for gap in not_assessed(record) if gap.checks > 1][:MOST_GAPS]
    gaps = gaps if granted(ROW * bool(gaps) + len(gaps)) else []
    conditions = if_room(" ".join(proportion.conditions(record)))
    strengths = if_room("" if undermining(record) else proportion.strengths(record))
    shown = {row.worst.metric for row in required if not (row.worst.group or row.worst.scenario)}
    measures = [row for row in key_measures if row.metric not in shown] if required else []
    measures = measures if granted(HEADING + TABLE_HEAD + (2 + ROW) * len(measures)) else []
    left_out = [finding for cause in matters[len(entries) :] for finding in (cause.lead, *cause.others)]
    return Plan(
        conclusion, entries, left_out, measures, meanings, strengths, conditions, gaps, bool(undermining(record))
    )


def _room(record: Record, reached: Conclusion, required: list[Requirement]) -> float:
    """What the parts that are always there leave."""
    checks = [check for check in record.checks if check.applies]
    taken = [
        len(record.card.title) > LONG_TITLE,
        PROSE * bool(record.card.purpose),
        1.5 * (len(reached.headline) > LONG_HEADLINE),
        sum(ROW + (1 if _is_short(row) else 2) for row in required),
        1.5
        * NOTE
        * bool(len(record.requirements) > len(required) or any(row.worst.status == "inconclusive" for row in required)),
        4 * (len(checks) > CHECKS_IN_A_ROW or len({check.section for check in checks}) > SECTIONS_IN_A_ROW),
    ]
    return ROOM - sum(taken)


def _meanings(record: Record, required: list[Requirement]) -> list[str]:
    """The table of requirements has no column for what its measures mean, as that of key measures has."""
    names = dict.fromkeys([record.study.headline or "", *(row.worst.metric for row in required)] if required else [])
    metrics = [record.metrics[name] for name in names if name in record.metrics]
    return [f"{wording.capital(each.label)}: {each.meaning[:1].lower()}{each.meaning[1:]}" for each in metrics]


def _is_short(row: Requirement) -> bool:
    """Whether its row takes one line."""
    return (
        len(", worst: ".join([row.name, *row.worst.group.values()])) < 36
        and len(row.limit) < 15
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
    """In full if all fit so. Else the low ones shrink to their titles, then all shrink, and then the last go."""
    for most, most_if_low in ((3, 3), (3, 0), (2, 0), (1, 0)):
        entries = [_entry(each, most_if_low if each.lead.severity == "low" else most) for each in matters]
        if sum(entry.lines for entry in entries if most_if_low or entry.cause.lead.severity != "low") <= room:
            break
    while entries[1:] and sum(entry.lines for entry in entries) > room:
        entries.pop()
    return entries


def _entry(cause: Cause, most: int) -> Entry:
    found = cause.lead
    advice = found.advice
    if found.waiver:
        advice = (
            f"{found.severity.capitalize()}; waived until {wording.day(found.waiver.expires)} by {found.waiver.owner}."
        )
    titles = " ".join(f"{each.title.rstrip('.')}." for each in cause.others)
    titles = titles.replace(wording.group(found.group), "this group") if found.group else titles
    related = f"Related: {titles}" * bool(titles)
    return Entry(
        cause,
        Passage(found.title, min(2, ceil(len(found.title) / BOLD_LETTERS))),
        _told(found.message, most),
        _told(advice, most),
        Passage(related, min(2, ceil(len(related) / LETTERS))),
    )


def _told(text: str, most: int) -> Passage:
    """A first sentence may run on to a second line."""
    first = _passage(sentences(text)[0], 2)
    return NOTHING if not most else first if first.lines > most else _passage(text, most)
