"""Changed values in words: a word diff of prose, and what is notable in a section's results."""

import re
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from auditor import wording
from auditor.record.base import Interval
from auditor.record.changes import KeyChange
from auditor.report.phrases import shortened

LONGEST_VALUE = 300
LEAST_PROSE = 4  # words
MOST_WORDS = 2000  # that are compared; the time grows with their square
CONTEXT = 8  # unchanged words that are kept on each side of a change


class Piece(NamedTuple):
    kind: str  # "same", "removed" or "added"
    text: str


def shown(value: Any) -> str:
    return shortened(_words(value), LONGEST_VALUE)


def _words(value: Any) -> str:
    if estimate := _interval(value):
        return wording.estimate(estimate)
    match value:
        case None | [] | "":
            return "none"
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return f"{value:,}" if isinstance(value, int) else wording.exact(value)
        case list():
            return ", ".join(map(_words, value))
        case dict():
            return ", ".join(f"{name}: {_words(each)}" for name, each in value.items()) or "none"
    return str(value)


def _interval(value: Any) -> Interval | None:
    is_one = isinstance(value, dict) and value.keys() == Interval.model_fields.keys()
    return Interval(**value) if is_one and all(isinstance(end, float) for end in value.values()) else None


def pieces(change: KeyChange) -> list[Piece]:
    """A change as one marked-up passage: word by word for prose, and item by item for a list of names."""
    old, new = change.old, change.new
    if any(len(_prose(side).split()) >= LEAST_PROSE for side in (old, new)):
        return _edits(_prose(old).split(), _prose(new).split(), " ")
    if isinstance(old, list) and isinstance(new, list) and not change.key.endswith("period"):
        return _edits([*map(shown, old)], [*map(shown, new)], ", ")
    return []


def _prose(value: Any) -> str:
    if isinstance(value, list) and any(" " in str(each) for each in value):
        return " ".join(f"• {each}" for each in value if isinstance(each, str))
    return value if isinstance(value, str) else ""


def _edits(old: list[str], new: list[str], joint: str) -> list[Piece]:
    found = []
    was, now = old[:MOST_WORDS], new[:MOST_WORDS]
    for kind, start, end, new_start, new_end in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
        if kind != "equal":
            found += [Piece("removed", joint.join(was[start:end])), Piece("added", joint.join(now[new_start:new_end]))]
        elif len(same := was[start:end]) > 2 * CONTEXT + 1:
            found.append(Piece("same", f"{joint.join(same[:CONTEXT])} … {joint.join(same[-CONTEXT:])}"))
        else:
            found.append(Piece("same", joint.join(same)))
    cut = [Piece("same", "… (the rest is in diff.json)")] if max(len(old), len(new)) > MOST_WORDS else []
    return [piece for piece in found if piece.text] + cut


def facts(changes: list[KeyChange]) -> list[KeyChange]:
    """With features as those added and removed, and digests as the inputs that differ."""
    found = []
    for change in changes:
        old, new = change.old, change.new
        if change.key == "features" and isinstance(old, list) and isinstance(new, list):
            removed, added = [name for name in old if name not in new], [name for name in new if name not in old]
            found += [KeyChange(key="Features removed", old=removed, new=None)] if removed else []
            found += [KeyChange(key="Features added", old=None, new=added)] if added else []
        elif not change.key.startswith("digests."):
            found.append(KeyChange(key=_in_words(change.key), old=old, new=new))
    files = [each.key.removeprefix("digests.") for each in changes if each.key.startswith("digests.")]
    return found + ([KeyChange(key="Files that differ", old=None, new=[*files])] if files else [])


def notable(sections: list[KeyChange]) -> list[KeyChange]:
    """One for each analysis: that it came or went, an estimate whose intervals part, or a verdict that changed."""
    by_analysis: dict[tuple[str, ...], KeyChange] = {}
    for change in sections:
        steps, old, new = change.key.replace("[", ".").split("."), change.old, change.new
        if len(steps) == 2:
            old, new = ("no result" if side is None else "a result" for side in (old, new))
        if _are_apart(change) or all(isinstance(side, str | bool) for side in (old, new)):
            by_analysis.setdefault(tuple(steps[:2]), KeyChange(key=_in_words(change.key), old=old, new=new))
    return list(by_analysis.values())


def _in_words(key: str) -> str:
    """Sets, test, rows"""
    return wording.capital(re.sub(r"\.(?=[^\W\d])", ", ", key).replace("[", " (").replace("]", ")"))


def _are_apart(change: KeyChange) -> bool:
    old, new = _interval(change.old), _interval(change.new)
    if not (old and new):
        return False
    return (old.high or 0) < (new.low or 0) or (new.high or 0) < (old.low or 0)
