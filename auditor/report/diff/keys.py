"""The keys that changed, as a reader would name them: facts about the model and the data, card keys and results."""

import re
from collections import Counter
from typing import Any

from auditor import wording
from auditor.record.changes import KeyChange
from auditor.record.facts import Terms
from auditor.report.chapter import TITLES
from auditor.report.diff.values import shown
from auditor.report.phrases import SETS, shortened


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
            return f"{shown(value.get('rows'))} {terms.cases}"
        return wording.period(tuple(value)) if fact == ["period"] and value else value

    name = "".join(f": {names.get(each, each.replace('_', ' '))}" for each in fact)
    return KeyChange(key=f"{SETS.get(role, role)} set{name}", old=told(change.old), new=told(change.new))


def _in_words(key: str) -> str:
    """Model, hyperparameters, depth"""
    return wording.capital(re.sub(r"\.(?=[^\W\d])", ", ", key).replace("[", " (").replace("]", ")"))
