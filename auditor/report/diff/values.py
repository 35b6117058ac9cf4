"""Formats changed keys and values for readers: readable names, short values, and word diffs of prose."""

import re
from collections import Counter
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from auditor import wording
from auditor.record.changes import KeyChange
from auditor.record.facts import Terms
from auditor.report.chapter import TITLES
from auditor.report.phrases import SETS, shortened

LONGEST_VALUE = 300
LEAST_PROSE = 4  # words
MOST_WORDS = 2000  # compared at most, since the time is quadratic
CONTEXT = 8  # unchanged words that are kept on each side of a change


class DiffSegment(NamedTuple):
    """A run of words in a word diff."""

    kind: Literal["same", "removed", "added"]
    text: str


def shown(value: Any) -> str:
    """Return a value of any type as short text."""
    return shortened(_as_text(value), LONGEST_VALUE)


def _as_text(value: Any) -> str:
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
            return ", ".join(map(_as_text, value))
        case dict():
            items = (f"{wording.spaced(name)}: {_as_text(each).rstrip('.')}" for name, each in value.items())
            return "; ".join(items) or "none"
    return str(value)


def pieces(change: KeyChange) -> list[DiffSegment]:
    """Return a word diff for prose, an item diff for lists of names, and nothing for other values."""
    old, new = change.old, change.new
    if any(len(_prose(side).split()) >= LEAST_PROSE for side in (old, new)):
        return _edits(_prose(old).split(), _prose(new).split(), " ")
    if isinstance(old, list) and isinstance(new, list):
        return _edits([*map(shown, old)], [*map(shown, new)], ", ")
    return []


def _prose(value: Any) -> str:
    """Return a text or a list of sentences as one string, and any other value as ""."""
    if isinstance(value, list) and any(" " in str(each) for each in value):
        return " ".join(f"• {each}" for each in value if isinstance(each, str))
    return value if isinstance(value, str) else ""


def _edits(old: list[str], new: list[str], separator: str) -> list[DiffSegment]:
    found = []
    was, now = old[:MOST_WORDS], new[:MOST_WORDS]
    for kind, start, end, new_start, new_end in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
        if kind != "equal":
            found += [
                DiffSegment("removed", separator.join(was[start:end])),
                DiffSegment("added", separator.join(now[new_start:new_end])),
            ]
        elif len(same := was[start:end]) > 2 * CONTEXT + 1:
            found.append(DiffSegment("same", f"{separator.join(same[:CONTEXT])} … {separator.join(same[-CONTEXT:])}"))
        else:
            found.append(DiffSegment("same", separator.join(same)))
    cut = [DiffSegment("same", "… (the rest is in diff.json)")] if max(len(old), len(new)) > MOST_WORDS else []
    return [piece for piece in found if piece.text] + cut


def facts(changes: list[KeyChange], terms: Terms) -> list[KeyChange]:
    """Return the changed facts with readable names, features as added or removed, and digests as differing files."""
    found = []
    for change in changes:
        old, new = change.old, change.new
        if change.key == "features" and isinstance(old, list) and isinstance(new, list):
            removed, added = [name for name in old if name not in new], [name for name in new if name not in old]
            found += [KeyChange(key="Features removed", old=removed, new=None)] if removed else []
            found += [KeyChange(key="Features added", old=None, new=added)] if added else []
        elif change.key.startswith("sets."):
            found.append(_set_fact(change, terms))
        elif not change.key.startswith("digests."):
            found.append(KeyChange(key=_readable_key(change.key), old=old, new=new))
    files = [each.key.removeprefix("digests.") for each in changes if each.key.startswith("digests.")]
    return found + ([KeyChange(key="Files that differ", old=None, new=[*files])] if files else [])


def key_names(changes: list[KeyChange]) -> list[str]:
    """Return the changed keys, with all the columns of a data dictionary as one."""
    return list(dict.fromkeys(shortened(re.sub(r"(?<=\.dictionary)\..*", "", each.key), 80) for each in changes))


def by_chapter(sections: list[KeyChange]) -> str:
    """Describe how many of the other stored results changed in each section."""
    counts = Counter(re.split(r"[.\[]", change.key)[0] for change in sections)
    return wording.listed((f"{count:,} in {TITLES.get(name, name).lower()}" for name, count in counts.items()), most=20)


def _set_fact(change: KeyChange, terms: Terms) -> KeyChange:
    """Return a change in a set's facts with a readable name, such as "Test set: patients"."""
    _, role, *fact = change.key.split(".", 2)
    names = {"source": "file", "rows": terms.cases, "events": terms.events, "entities": terms.entities}

    def display(value: Any) -> Any:
        if not fact and isinstance(value, dict):
            return f"{shown(value.get('rows'))} {terms.cases}"
        return wording.period(tuple(value)) if fact == ["period"] and value else value

    name = "".join(f": {names.get(each, each.replace('_', ' '))}" for each in fact)
    return KeyChange(key=f"{SETS.get(role, role)} set{name}", old=display(change.old), new=display(change.new))


def _readable_key(key: str) -> str:
    """Return a dotted key in words, such as "Model, hyperparameters, depth"."""
    return wording.capital(re.sub(r"\.(?=[^\W\d])", ", ", key).replace("[", " (").replace("]", ")"))
