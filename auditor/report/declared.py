"""The card's declarations by topic: what is given, and the keys of what is not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from auditor import wording
from auditor.policy.declared import EVERY_SET, lookup, undeclared
from auditor.record.record import Record
from auditor.report.maps import Topic, entries
from auditor.report.phrases import SETS


def _measurable(limits: list[Any]) -> list[str]:
    return [f"{wording.counted(len(limits), 'measurable limit')}; see the chapter on drift."]


IN_WORDS: dict[str, Callable[[Any], list[str]]] = {  # the keys that hold no prose
    "validation.split": lambda ways: [wording.listed(way.replace("_", " ") for way in ways)],
    "validation.tuned_on": lambda role: [f"The {SETS[role].lower()} set"],
    "validation.threshold_chosen_on": lambda role: [f"The {SETS[role].lower()} set"],
    "validation.horizon_days": lambda days: [wording.exact(days)],
    "context.output": lambda kind: [kind],
    "monitoring.limits": _measurable,
    "monitoring.rollback": _measurable,
}


@dataclass(frozen=True)
class Declared:
    label: str
    texts: list[str]  # Markdown


@dataclass(frozen=True)
class Sheet:
    given: list[Declared]
    repeats: dict[str, list[str]]  # by an earlier set's role, the labels of what is the same as there


@dataclass(frozen=True)
class Block:
    title: str
    given: list[Declared]  # without the assumptions and data sheets, which have tables of their own
    missing: list[str]
    asked: int
    answered: int


def blocks(record: Record) -> list[Block]:
    return [_block(record, topic) for topic in entries("topics", Topic)]


def _block(record: Record, topic: Topic) -> Block:
    asked = [key for key in topic.keys if key not in topic.optional]
    asked = [key for key in asked if "threshold" not in key or record.study.threshold is not None]
    missing = [undeclared(record.card, [key], record.study.sets) for key in asked]
    given = [
        Declared(label, _texts(key, value))
        for key, label in topic.keys.items()
        if key != "assumptions" and (value := lookup(record.card, key)) is not None
    ]
    return Block(topic.title, given, [key for keys in missing for key in keys], len(asked), missing.count([]))


def _texts(key: str, value: Any) -> list[str]:
    if key in IN_WORDS:
        return [wording.capital(text) for text in IN_WORDS[key](value)]
    return value if isinstance(value, list) else [value]


def data_sheets(record: Record) -> dict[str, Sheet]:
    """For each set that has one, by role."""
    labels = {key: label for topic in entries("topics", Topic) for key, label in topic.keys.items() if EVERY_SET in key}
    sheets: dict[str, Sheet] = {}
    first_with: dict[tuple[str, str], str] = {}
    for role in record.study.sets:
        for key, label in labels.items():
            if isinstance(text := lookup(record.card, key.replace(EVERY_SET, role)), str):
                sheet, first = sheets.setdefault(role, Sheet([], {})), first_with.setdefault((key, text), role)
                if first == role:
                    sheet.given.append(Declared(label, [text]))
                else:
                    sheet.repeats.setdefault(first, []).append(label)
    return sheets


def dictionary(record: Record) -> dict[str, str]:
    sheets = [lookup(record.card, f"data.{role}.dictionary") or {} for role in record.study.sets]
    return {column: meaning for sheet in sheets for column, meaning in sheet.items()}
