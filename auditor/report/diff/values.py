"""A changed value in words, and prose as a word diff."""

from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from auditor import wording
from auditor.record.changes import KeyChange
from auditor.report.phrases import shortened

LONGEST_VALUE = 300
LEAST_PROSE = 4  # words
MOST_WORDS = 2000  # that are compared; the time grows with their square
CONTEXT = 8  # unchanged words that are kept on each side of a change


class Piece(NamedTuple):
    kind: Literal["same", "removed", "added"]
    text: str


def shown(value: Any) -> str:
    return shortened(_words(value), LONGEST_VALUE)


def _words(value: Any) -> str:
    match value:
        case None | [] | "":
            return "none"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return wording.exact(value)
        case list():
            return ", ".join(map(_words, value))
        case dict():
            told = (f"{wording.spaced(name)}: {_words(each).rstrip('.')}" for name, each in value.items())
            return "; ".join(told) or "none"
    return str(value)


def pieces(change: KeyChange) -> list[Piece]:
    """A change as one marked-up passage: word by word for prose, and item by item for a list of names."""
    old, new = change.old, change.new
    if any(len(_prose(side).split()) >= LEAST_PROSE for side in (old, new)):
        return _edits(_prose(old).split(), _prose(new).split(), " ")
    if isinstance(old, list) and isinstance(new, list):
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
