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
    for role in record.study.sets:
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
    anchors: list[str]


def assumption_tests(record: Record) -> list[list[AssumptionTest]]:
    """Return the tests of each of the card's assumptions, in the card's order."""
    measured = {row.worst.index: row for row in requirements(record)}
    found = []
    for assumption in record.card.assumptions:
        rows = [measured[index] for index in tests_of(assumption, record.card.requirements) if index in measured]
        checks = [check for check in record.checks if check.code == assumption.check]
        found.append(
            [AssumptionTest(f"{row.name}, {row.limit}", row.worst.status, ["requirements", "summary"]) for row in rows]
            + [
                AssumptionTest(row.question, row.status, [f"evidence-{row.code}", row.section, "checks"])
                for row in checks
            ]
        )
    return found


def failed_assumptions(record: Record) -> list[Assumption]:
    tested = zip(record.card.assumptions, assumption_tests(record), strict=True)
    return [each for each, tests in tested if any(test.status in ("not_met", "flagged") for test in tests)]


def compose(record: Record) -> Chapter:
    topics, tests = topic_summaries(record), assumption_tests(record)
    asked, answered = sum(topic.asked for topic in topics), sum(topic.answered for topic in topics)
    if failed := failed_assumptions(record):
        fail = spelled_count(len(failed), "declared assumption fails its", "declared assumptions fail their")
        heading = capital(f"{fail} test")
    elif answered == asked:
        heading = "The card declares all that a review asks for"
    else:
        heading = f"The card declares {answered or 'none'} of the {asked} things that a review asks for"
    lead = (
        "Below are the words of the model’s owners. The audit does not verify them, except where a test is named."
        if record.card.assumptions or any(topic.given for topic in topics)
        else "Only its owners can say what the model is for and how it is governed. The card has a key for each."
    )
    if failed:
        lead = (
            f"The test does not bear out “{shortened(plain(failed[0].statement).rstrip('.'), LONGEST_QUOTE)}”. {lead}"
        )
    return Chapter(heading, lead, values={"tests": tests, "undeclared_codes": [UNDECLARED]})
