"""Finds the differences between two trees of JSON-like data."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from auditor.record.changes import KeyChange

# Items of a list are matched by those of these fields that they have, so that a new order is no change.
IDENTIFYING_FIELDS = (
    *("name", "id", "code", "key", "metric", "by", "at", "scenario", "dataset", "against", "subject"),
    *("feature", "column", "columns", "group", "label", "period", "kind", "later"),
)
ESTIMATE_KEYS = {"value", "low", "high"}
FLOAT_TOLERANCE = 1e-9  # relative; the order of the rows moves a sum's last digits


def differences(old: Any, new: Any, *, key: str = "") -> Iterator[KeyChange]:
    """Yield the changes by dotted key. A list of scalars, an estimate or a one-sided subtree is one change."""
    if _same(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict) and not old.keys() == new.keys() == ESTIMATE_KEYS:
        for name in old | new:
            yield from differences(old.get(name), new.get(name), key=f"{key}.{name}" if key else name)
    elif isinstance(old, list) and isinstance(new, list) and all(isinstance(item, dict) for item in old + new):
        before, after = _by_identity(old), _by_identity(new)
        for name in before | after:
            yield from differences(before.get(name), after.get(name), key=f"{key}[{name}]")
    else:
        yield KeyChange(key=key, old=_without_empty(old), new=_without_empty(new))


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return abs(old - new) <= FLOAT_TOLERANCE * abs(old)
    return old == new or (_is_empty(old) and _is_empty(new))


def _is_empty(value: Any) -> bool:
    return value is None or value in ([], {})


def _by_identity(items: list[dict]) -> dict[str, dict]:
    """Key a list's items by their identifying fields, and number any duplicates."""
    named, seen = {}, Counter[str]()
    for item in items:
        fields = ["name"] if item.get("name") else IDENTIFYING_FIELDS
        name = ", ".join(_text(item[field]) for field in fields if _identifies(item.get(field)))
        seen[name] += 1
        named[name if name and seen[name] == 1 else f"{name} {seen[name]}".strip()] = item
    return named


def _identifies(value: Any) -> bool:
    """Return whether a field can identify its item. `columns` cannot where it holds a result for each column."""
    return not _is_empty(value) and not (isinstance(value, list) and isinstance(value[0], dict))


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def _without_empty(value: Any) -> Any:
    """Remove the keys with empty values, at any depth."""
    if isinstance(value, dict):
        return {name: kept for name, each in value.items() if not _is_empty(kept := _without_empty(each))}
    return [_without_empty(each) for each in value] if isinstance(value, list) else value
