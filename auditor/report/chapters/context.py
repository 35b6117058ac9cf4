"""The context chapter: the card's declarations, data sheets and assumptions, and what it leaves out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from auditor import wording
from auditor.card.declarations import Assumption
from auditor.policy.declared import EVERY_SET, lookup, undeclared
from auditor.policy.governed import tests_of
from auditor.record.facts import UNDECLARED
from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.report.maps import Topic, entries
from auditor.report.phrases import SETS, shortened, spelled_count
from auditor.report.prose import plain
from auditor.report.requirements import requirements
from auditor.wording import capital

LONGEST_QUOTE = 160
BACKGROUND_TOPICS = ("How it was built", "Oversight and life cycle", "Data protection")  # these go to the appendix


def _limit_count(limits: list[Any]) -> list[str]:
    return [f"{wording.counted(len(limits), 'measurable limit')}; see the chapter on drift."]


FORMATTERS: dict[str, Callable[[Any], list[str]]] = {  # for the keys whose values are not text
    "validation.split": lambda ways: [wording.listed(way.replace("_", " ") for way in ways)],
    "validation.tuned_on": lambda role: [f"The {SETS[role].lower()} set"],
    "validation.threshold_chosen_on": lambda role: [f"The {SETS[role].lower()} set"],
    "validation.horizon_days": lambda days: [wording.exact(days)],
    "context.output": lambda kind: [kind],
    "monitoring.limits": _limit_count,
    "monitoring.rollback": _limit_count,
}


@dataclass(frozen=True)
class Declared:
    """The label and the text of one declaration."""

    label: str
    texts: list[str]  # Markdown


@dataclass(frozen=True)
class SetDeclarations:
    """The data sheet of one set."""

    given: list[Declared]
    repeats: dict[str, list[str]]  # the labels whose text repeats that of an earlier set, by that set's role


@dataclass(frozen=True)
class TopicSummary:
    """The declarations on one topic, with how many were asked for and how many answered."""

    title: str
    given: list[Declared]  # without the assumptions and data sheets, which have tables of their own
    missing: list[str]  # card keys
    asked: int
    answered: int


def topic_summaries(record: Record) -> list[TopicSummary]:
    """Return the given and the missing declarations of each topic."""
    return [_topic_summary(record, topic) for topic in entries("topics", Topic)]


def _topic_summary(record: Record, topic: Topic) -> TopicSummary:
    asked = [key for key in topic.keys if key not in topic.optional]
    asked = [key for key in asked if "threshold" not in key or record.study.threshold is not None]
    missing = [undeclared(record.card, [key], record.study.sets) for key in asked]
    given = [
        Declared(label, _texts(key, value))
        for key, label in topic.keys.items()
        if key != "assumptions" and (value := lookup(record.card, key)) is not None
    ]
    return TopicSummary(topic.title, given, [key for keys in missing for key in keys], len(asked), missing.count([]))


def _texts(key: str, value: Any) -> list[str]:
    """Return a declared value as Markdown texts."""
    if key in FORMATTERS:
        return [wording.capital(text) for text in FORMATTERS[key](value)]
    return value if isinstance(value, list) else [value]


def data_sheets(record: Record) -> dict[str, SetDeclarations]:
    """Return the data sheet of each set that has one, by role."""
    labels = {key: label for topic in entries("topics", Topic) for key, label in topic.keys.items() if EVERY_SET in key}
    sheets: dict[str, SetDeclarations] = {}
    first_with: dict[tuple[str, str], str] = {}
    for role in [*["train"] * bool(record.study.cross_validation), *record.study.sets]:
        for key, label in labels.items():
            if isinstance(text := lookup(record.card, key.replace(EVERY_SET, role)), str):
                sheet = sheets.setdefault(role, SetDeclarations([], {}))
                first = first_with.setdefault((key, text), role)
                if first == role:
                    sheet.given.append(Declared(label, [text]))
                else:
                    sheet.repeats.setdefault(first, []).append(label)
    return sheets


def dictionary(record: Record) -> dict[str, str]:
    """Return the declared meaning of each column, from the data sheets of all sets."""
    sheets = [lookup(record.card, f"data.{role}.dictionary") or {} for role in record.study.sets]
    return {column: meaning for sheet in sheets for column, meaning in sheet.items()}


@dataclass(frozen=True)
class AssumptionTest:
    """A requirement or a check that tests an assumption."""

    name: str
    status: str


def assumption_tests(record: Record) -> list[list[AssumptionTest]]:
    """Return the tests of each of the card's assumptions, in the card's order."""
    measured = {row.worst.index: row for row in requirements(record)}
    found = []
    for assumption in record.card.assumptions:
        rows = [measured[index] for index in tests_of(assumption, record.card.requirements) if index in measured]
        checks = [check for check in record.checks if check.code == assumption.check]
        found.append(
            [AssumptionTest(f"{row.name}, {row.limit}", row.worst.status) for row in rows]
            + [AssumptionTest(row.question, row.status) for row in checks]
        )
    return found


def failed_assumptions(record: Record) -> list[Assumption]:
    tested = zip(record.card.assumptions, assumption_tests(record), strict=True)
    return [each for each, tests in tested if any(test.status in ("not_met", "flagged") for test in tests)]


def compose(record: Record) -> Chapter:
    topics, failed = topic_summaries(record), failed_assumptions(record)
    values = {
        "leading_topics": [topic for topic in topics if topic.given and topic.title not in BACKGROUND_TOPICS],
        "background_topics": [topic for topic in topics if topic.title in BACKGROUND_TOPICS],
        "incomplete_topics": [topic for topic in topics if topic.missing],
        "assumptions": list(zip(record.card.assumptions, assumption_tests(record), strict=True)),
        "undeclared_codes": [UNDECLARED],
    }
    return Chapter(_heading(record, topics, len(failed)), _lead(record, topics, failed), values=values)


def _heading(record: Record, topics: list[TopicSummary], failed: int) -> str:
    asked, answered = sum(topic.asked for topic in topics), sum(topic.answered for topic in topics)
    if failed:
        return capital(
            f"{spelled_count(failed, 'declared assumption fails its', 'declared assumptions fail their')} test"
        )
    if answered == asked:
        return "The owners have declared all that a review asks for"
    if not (record.card.purpose or record.card.intended_uses):
        return "The owners have not said what the model is for"
    return f"The owners have declared {answered} of the {asked} things that a review asks for"


def _lead(record: Record, topics: list[TopicSummary], failed: list[Assumption]) -> str:
    if not (record.card.assumptions or any(topic.given for topic in topics)):
        return "Ask them for its purpose, population, limitations and oversight. Fitness for use depends on these."
    quote = shortened(plain(failed[0].statement).rstrip("."), LONGEST_QUOTE) if failed else ""
    silent = [topic.title.lower() for topic in topics if topic.asked and not topic.answered]
    return wording.paragraph(
        f"The test does not bear out “{quote}”." if failed else "",
        "These are the owners’ own words. The audit does not verify them, except where a test is named.",
        f"Nothing is declared on: {'; '.join(silent)}." if silent else "",
    )
