"""What page one of the dossier says, as lists of weighted items. `sheet.py` leaves out the lightest that do not fit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import accumulate
from typing import Any, NamedTuple

from auditor import wording
from auditor.card.policy import Opinion
from auditor.record.facts import OWN_FINDING
from auditor.record.record import SECTIONS, Record
from auditor.record.rows import Measure, Question
from auditor.report.causes import FindingGroup
from auditor.report.chapter import SECTION_PACKAGES, TITLES
from auditor.report.chapter_body import RenderedChapter
from auditor.report.chapters.conclusion import conditions, strengths
from auditor.report.chapters.review import follow_ups, register_summary
from auditor.report.periodic import PeriodicReview
from auditor.report.plain_result import baseline_meaning, metric_meaning, plain_result
from auditor.report.prose import paragraphs, sentences
from auditor.report.requirements import MOST_LEADING, RequirementRow, unsettled_note
from auditor.report.scope import not_assessed
from auditor.report.sheet import Item, Sheet

EXPLAINED = 3  # serious findings whose advice and evidence outweigh the other lists
MOST_GAPS = 2
OPINION_LETTERS = 700  # about six lines


class Weight(IntEnum):
    """What stays longest on the page. An item's place in its list is taken off, so the steps leave room for that."""

    VERDICT = 1000
    OPINION = 990  # the rating, and the register's high findings
    DECISION = 970
    GRAVEST = 950  # the first serious finding
    REGISTERED = 945  # an open high finding of the register
    REASONS = 920  # the start of the opinion's text
    PURPOSE = 900
    PLAIN_RESULT = 890
    SCOPE = 880
    SIGNATURE = 860
    FAILED_REQUIREMENT = 840
    SERIOUS = 800
    RESULT = 760  # the first requirements or key measures
    QUESTION = 720
    TERMS = 700  # what the conclusion's measure and baseline are
    ADVICE = 680
    SECTION = 640
    FURTHER_RESULT = 600
    EVIDENCE = 560
    FURTHER_ADVICE = 520
    FURTHER_EVIDENCE = 480
    NOTE = 440
    MINOR = 400
    BACKGROUND = 300


class Matter(NamedTuple):
    """A row of "What needs attention". Its item's parts are the passages under the title."""

    state: str  # as `ui.status` takes it
    label: str
    title: str
    anchor: str
    follow_up: str = ""  # of an entry of the register: its id, owner and due date


class OpinionBox(NamedTuple):
    opinion: Opinion
    whole_in: int | None  # the number of parts that hold all of its text; None if it is too long for page one


class Passage(NamedTuple):
    text: str
    label: str = ""  # in bold, before the text


class SectionLine(NamedTuple):
    """A row of "What was checked"."""

    name: str
    title: str
    state: str
    label: str
    result: str


def page_one(
    shared: dict[str, Any], chapters: Sequence[RenderedChapter], periodic: PeriodicReview | None = None
) -> Sheet:
    """Return page one's items, from the templates' shared variables and the rendered chapters."""
    record, required, measures = shared["record"], shared["requirements"], shared["key_measures"]
    verdict, *scope = shared["conclusion"].body.splitlines() or [""]
    followed = follow_ups(record)
    causes = list(enumerate(shared["causes"]))
    undeclared = f"The model predicts {record.column_label(record.card.columns.target)}. Its purpose is not declared."
    return Sheet.of(
        opinion=_opinion(record),
        register=[Item(text, Weight.OPINION) for text in (register_summary(record), _signed_before(record)) if text],
        purpose=[Item(shared["purpose"] or undeclared, Weight.PURPOSE)],
        conclusion=[Item(verdict, Weight.VERDICT), *(Item(each, Weight.SCOPE) for each in scope)],
        result=_result(record, shared["is_at_face_value"]),
        terms=_terms(record, is_tabled=not required),
        requirements=[_requirement(row, place) for place, row in enumerate(required)],
        measures=[Item(row, _result_weight(at), "key measures") for at, row in enumerate([] if required else measures)],
        notes=_notes(record, required, measures),
        attention=[
            *(_finding(cause, place, followed) for place, cause in causes if cause.lead.is_serious),
            *(_question(question, place) for place, question in enumerate(record.questions)),
            *(_finding(cause, place, followed) for place, cause in causes if not cause.lead.is_serious),
        ],
        background=_background(record),
        sections=[
            Item(_section_line(record, each), Weight.SECTION - each.is_quiet, "sections")
            for each in chapters
            if each.name in (*SECTION_PACKAGES, "changes")
        ]
        + ([_periodic_line(periodic)] if periodic else []),
        gaps=_gaps(record, {each.name for each in chapters}),
        signatures=[
            Item(line, Weight.DECISION, "sign-offs") if line[2] else Item(line, Weight.SIGNATURE, "signature lines")
            for line in shared["signatures"]
        ],
    )


def _result(record: Record, is_at_face_value: bool) -> list[Item]:
    label = "Taken at face value," if is_at_face_value else "Overall,"
    return [Item(Passage(text, label), Weight.PLAIN_RESULT)] if (text := plain_result(record)) else []


def _terms(record: Record, is_tabled: bool) -> list[Item]:
    """Return what the conclusion's baseline means, and its measure unless the table of key measures says so."""
    name = record.study.headline
    measure = metric_meaning(record, name) if name and name in record.metrics and not is_tabled else ""
    return [Item(text, Weight.TERMS)] if (text := wording.paragraph(measure, baseline_meaning(record))) else []


def _signed_before(record: Record) -> str:
    """Return a caution where only a recent date ties a sign-off to this audit."""
    signed = record.policy.signed if record.policy else []
    if not any(each.date < record.provenance.created and not each.audit for each in signed):
        return ""
    return f"A sign-off below is dated before this audit was run, on {wording.day(record.provenance.created)}."


def _opinion(record: Record) -> list[Item]:
    """Return the opinion, with its text in whole sentences: the first few outweigh most of the page."""
    if not (opinion := record.policy and record.policy.opinion):
        return []
    said = [each for text in paragraphs(opinion.text or "") for each in sentences(text + "." * text[-1].isalnum())]
    ends = list(accumulate(map(len, said)))
    first, second = (sum(end <= letters for end in ends) for letters in (OPINION_LETTERS, 2 * OPINION_LETTERS))
    pieces = [(said[:first], Weight.REASONS), (said[first:second], Weight.RESULT)]
    parts = [Item(" ".join(piece), weight) for piece, weight in pieces if piece]
    return [Item(OpinionBox(opinion, len(parts) if second == len(said) else None), Weight.OPINION, parts=parts)]


def _result_weight(place: int) -> int:
    weight = Weight.RESULT if place < 2 else Weight.FURTHER_RESULT if place < MOST_LEADING else Weight.NOTE
    return weight - min(place, 20)


def _requirement(row: RequirementRow, place: int) -> Item:
    unproven = {"not_met": Weight.FAILED_REQUIREMENT, "inconclusive": Weight.RESULT + 2, "waived": Weight.RESULT + 1}
    return Item(row, unproven.get(row.status, _result_weight(place)), "requirements")


def _notes(record: Record, required: list[RequirementRow], measures: list[Measure]) -> Iterator[Item]:
    """Yield the notes under the requirements: what would settle one, what their metrics mean, and other results."""
    if not required:
        return
    if note := unsettled_note(record, required):
        yield Item(note, Weight.FURTHER_ADVICE)
    for name in dict.fromkeys(row.worst.metric for row in required):
        if name in record.metrics and name != record.study.headline:
            yield Item(metric_meaning(record, name), Weight.NOTE)
    shown = {row.worst.metric for row in required if not (row.worst.group or row.worst.scenario)}
    others = [row for row in measures if row.metric not in {*shown, "accuracy"}]  # accuracy is never shown alone
    if results := wording.listed(f"{record.label(row.metric, row.at)} {wording.estimate(row)}" for row in others):
        yield Item(f"Also measured: {results}.", Weight.BACKGROUND)


def _finding(cause: FindingGroup, place: int, followed: dict[int, str]) -> Item:
    """Return the row of a cause: its leading finding, what was seen, its other findings, and what to do."""
    found, evidence = cause.lead, cause.evidence.finding
    advice = sentences(found.advice or evidence.advice)[0]
    if waiver := found.waiver:
        advice = f"{found.severity.capitalize()}; waived until {wording.day(waiver.expires)} by {waiver.owner}."
    state = "waived" if waiver else found.severity
    follow_up = "; ".join(dict.fromkeys(followed[number] for number in cause.numbers if number in followed))
    matter = Matter(state, state.capitalize(), found.title, f"finding-{cause.evidence.number}", follow_up)
    if not found.is_serious:
        return Item(matter, Weight.MINOR - min(place, 20), f"{state} findings")
    if waiver:
        weights = Weight.FURTHER_RESULT, Weight.BACKGROUND, Weight.NOTE
    elif place < EXPLAINED:
        weights = Weight.SERIOUS if place else Weight.GRAVEST, Weight.EVIDENCE, Weight.ADVICE
    else:
        weights = Weight.SERIOUS, Weight.FURTHER_EVIDENCE, Weight.FURTHER_ADVICE
    title_weight, evidence_weight, advice_weight = (each - min(place, 20) for each in weights)
    if found.severity == "high" and not waiver and (found.id or found.code == OWN_FINDING):
        title_weight = max(title_weight, Weight.REGISTERED - min(place, 20))
    related = " ".join(f"{each.title.rstrip('.')}." for each in cause.others)
    parts = [
        Item(Passage(sentences(found.message or evidence.message)[0]), evidence_weight),
        Item(Passage(related, "Related:"), min(evidence_weight, Weight.FURTHER_EVIDENCE)),
        Item(Passage(advice, "" if waiver else "To do:"), advice_weight),
    ]
    return Item(matter, title_weight, f"{state} findings", [each for each in parts if each.value.text])


def _question(question: Question, place: int) -> Item:
    parts = [
        Item(Passage(" ".join(sentences(question.message)[:2])), Weight.FURTHER_EVIDENCE),
        Item(Passage(f"Record the answer in the card, under `{question.answered_by}`.", "To do:"), Weight.NOTE),
    ]
    matter = Matter("caution", "Question", question.title, f"question-{place + 1}")
    return Item(matter, Weight.QUESTION - min(place, 20), "questions", parts)


def _background(record: Record) -> list[Item]:
    passages = (
        Passage(strengths(record), "In its favour."),
        Passage(" ".join(conditions(record)), "How far this holds."),
    )
    return [Item(each, Weight.BACKGROUND) for each in passages if each.text]


def _section_line(record: Record, chapter: RenderedChapter) -> SectionLine:
    result = _section_result(record, chapter)
    result = result if "…" not in result else "See the chapter"
    title = "Changes" if chapter.name == "changes" else chapter.title
    return SectionLine(chapter.name, title, *_section_status(record, chapter), result)


def _section_result(record: Record, chapter: RenderedChapter) -> str:
    """Return the chapter's heading. One that states no finding, and may be good news, points to the serious ones."""
    serious = [each.finding for each in chapter.findings if each.finding.is_serious and not each.finding.waiver]
    if not serious or any(each.title == chapter.heading for each in record.findings if each.is_serious):
        return chapter.heading
    return f"{chapter.heading}; see also its finding{'s' * (len(serious) > 1)}"


def _periodic_line(review: PeriodicReview) -> Item:
    state = {"red": "bad", "amber": "caution", "green": "good"}.get(review.light, "neutral")
    line = SectionLine("periodic", "Periodic review", state, review.light.capitalize() or "In part", review.heading)
    return Item(line, Weight.SECTION + 1 if state in ("bad", "caution") else Weight.SECTION - 1, "sections")


def _section_status(record: Record, chapter: RenderedChapter) -> tuple[str, str]:
    """Return the look and the words of the gravest thing that is true of a section."""
    if chapter.name == "changes" and record.changes and record.changes.conclusion.tone == "bad":
        return "bad", "Adverse"
    severities = {"waived" if each.finding.waiver else each.finding.severity for each in chapter.findings}
    statuses = Counter(check.status for check in chapter.checks)
    states = [
        ("high" in severities, "high", "High finding"),
        (chapter.name in record.sections_failed, "error", "Failed in part"),
        ("medium" in severities, "medium", "Medium finding"),
        (chapter.questions, "caution", "Question"),
        ("waived" in severities, "neutral", "Waived finding"),
        ("low" in severities, "low", "Low finding"),
        (statuses["inconclusive"], "caution", "Partly settled" if statuses["passed"] else "Inconclusive"),
        (statuses["passed"] > statuses["not_assessed"], "good", "Checks passed"),
        (statuses["passed"], "neutral", "Partly checked"),
    ]
    return next(((state, words) for holds, state, words in states if holds), ("neutral", "Not judged"))


def _gaps(record: Record, chapters: set[str]) -> Iterator[Item]:
    """Yield the sections that have no chapter, the card's own limits, and what kept several checks from being made."""
    if absent := [TITLES[name].lower() for name in SECTIONS if name not in chapters]:
        yield Item(Passage(f"{wording.listed(absent, most=len(absent))}.", "Not assessed:"), Weight.SECTION + 1)
    policy_limits = record.policy.rules.limits if record.policy else {}
    if own := len(record.card.limits.items() - policy_limits.items()):
        yield Item(Passage(f"The card sets its own limit for {wording.counted(own, 'check')}."), Weight.SCOPE)
    for gap in [each for each in not_assessed(record) if each.checks > 1][:MOST_GAPS]:
        yield Item(Passage(sentences(gap.reason)[0], f"{gap.checks} checks not made."), Weight.BACKGROUND + 15)
