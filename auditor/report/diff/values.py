"""Changed values in words: a word diff of prose, and the facts about the model and the data."""

import re
from collections import Counter
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from auditor import wording
from auditor.record.changes import KeyChange
from auditor.record.facts import Terms
from auditor.report.chapter import TITLES
from auditor.report.phrases import SETS, shortened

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
            return (
                "; ".join(f"{wording.spaced(name)}: {_words(each).rstrip('.')}" for name, each in value.items())
                or "none"
            )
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


def facts(changes: list[KeyChange], terms: Terms) -> list[KeyChange]:
    """With features as those added and removed, and digests as the inputs that differ."""
    found = []
    for change in changes:
        old, new = change.old, change.new
        if change.key == "features" and isinstance(old, list) and isinstance(new, list):
            removed, added = [name for name in old if name not in new], [name for name in new if name not in old]
            found += [KeyChange(key="Features removed", old=removed, new=None)] if removed else []
            found += [KeyChange(key="Features added", old=None, new=added)] if added else []
        elif change.key.startswith("sets."):
            found.append(_of_a_set(change, terms))
        elif not change.key.startswith("digests."):
            found.append(KeyChange(key=_in_words(change.key), old=old, new=new))
    files = [each.key.removeprefix("digests.") for each in changes if each.key.startswith("digests.")]
    return found + ([KeyChange(key="Files that differ", old=None, new=[*files])] if files else [])


def key_names(changes: list[KeyChange]) -> list[str]:
    """With a dictionary's columns as one key."""
    return list(dict.fromkeys(shortened(re.sub(r"(?<=\.dictionary)\..*", "", each.key), 80) for each in changes))


def by_chapter(sections: list[KeyChange]) -> str:
    """How many of the other stored results changed in each section."""
    counts = Counter(re.split(r"[.\[]", change.key)[0] for change in sections)
    return wording.listed((f"{count:,} in {TITLES.get(name, name).lower()}" for name, count in counts.items()), most=20)


def _of_a_set(change: KeyChange, terms: Terms) -> KeyChange:
    """Test set: patients"""
    _, role, *fact = change.key.split(".", 2)
    names = {"source": "file", "rows": terms.cases, "events": terms.events, "entities": terms.entities}

    def told(value: Any) -> Any:
        if not fact and isinstance(value, dict):
            return f"{_words(value.get('rows'))} {terms.cases}"
        return wording.period(tuple(value)) if fact == ["period"] and value else value

    name = "".join(f": {names.get(each, each.replace('_', ' '))}" for each in fact)
    return KeyChange(key=f"{SETS.get(role, role)} set{name}", old=told(change.old), new=told(change.new))


def _in_words(key: str) -> str:
    """Model, hyperparameters, depth"""
    return wording.capital(re.sub(r"\.(?=[^\W\d])", ", ", key).replace("[", " (").replace("]", ")"))
