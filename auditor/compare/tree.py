"""Finds the differences between two trees of plain data, whatever their shape."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from auditor.record.changes import KeyChange

# Items of a list are matched by those of these fields that they have, so that a new order is no change.
NAMING = (
    *("name", "id", "code", "key", "metric", "by", "at", "scenario", "dataset", "against", "subject"),
    *("feature", "column", "columns", "group", "label", "period", "kind", "later"),
)
ESTIMATE = {"value", "low", "high"}
SAME_WITHIN = 1e-9  # relative; the order of the rows moves a sum's last digits


def differences(old: Any, new: Any, *, key: str = "") -> Iterator[KeyChange]:
    """A list of plain values, an estimate, and whatever only one side has are each one change."""
    if _same(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict) and not old.keys() == new.keys() == ESTIMATE:
        for name in old | new:
            yield from differences(old.get(name), new.get(name), key=f"{key}.{name}" if key else name)
    elif isinstance(old, list) and isinstance(new, list) and all(isinstance(item, dict) for item in old + new):
        before, after = _named(old), _named(new)
        for name in before | after:
            yield from differences(before.get(name), after.get(name), key=f"{key}[{name}]")
    else:
        yield KeyChange(key=key, old=_filled(old), new=_filled(new))


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return abs(old - new) <= SAME_WITHIN * abs(old)
    return old == new or (_is_empty(old) and _is_empty(new))


def _is_empty(value: Any) -> bool:
    return value is None or value in ([], {})


def _named(items: list[dict]) -> dict[str, dict]:
    named, seen = {}, Counter[str]()
    for item in items:
        fields = ["name"] if item.get("name") else NAMING
        name = ", ".join(_text(item[field]) for field in fields if _names(item.get(field)))
        seen[name] += 1
        named[name if name and seen[name] == 1 else f"{name} {seen[name]}".strip()] = item
    return named


def _names(value: Any) -> bool:
    """`columns` may list names, or hold a result for each column."""
    return not _is_empty(value) and not (isinstance(value, list) and isinstance(value[0], dict))


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def _filled(value: Any) -> Any:
    """Without the keys that were left empty."""
    if isinstance(value, dict):
        return {name: kept for name, each in value.items() if not _is_empty(kept := _filled(each))}
    return [_filled(each) for each in value] if isinstance(value, list) else value
