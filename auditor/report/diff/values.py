"""Changed values in words: a word diff of prose, and what is notable in a section's results."""

from collections import defaultdict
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
MOST_OF_AN_ANALYSIS = 3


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


def notable(sections: list[KeyChange]) -> list[KeyChange]:
    """For each analysis: whether it came or went, estimates whose intervals part, and verdicts that changed."""
    by_analysis = defaultdict(list)
    for change in sections:
        steps = change.key.replace("[", ".").split(".")
        if len(steps) == 2:
            came, went = ("no result", "has a result") if change.old is None else ("has a result", "no result")
            by_analysis[change.key].append(KeyChange(key=change.key, old=came, new=went))
        elif _are_apart(change) or all(isinstance(side, str | bool) for side in (change.old, change.new)):
            by_analysis[".".join(steps[:2])].append(change)
    return [change for changes in by_analysis.values() for change in changes[:MOST_OF_AN_ANALYSIS]]


def _are_apart(change: KeyChange) -> bool:
    old, new = _interval(change.old), _interval(change.new)
    if not (old and new):
        return False
    return (old.high or 0) < (new.low or 0) or (new.high or 0) < (old.low or 0)
