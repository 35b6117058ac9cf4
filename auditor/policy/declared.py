"""What a card declares, by dotted key. `data.*.source` means that key of every set."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from pydantic import BaseModel

from auditor.card.declarations import Declarations
from auditor.card.schema import Card
from auditor.card.shape import Shape

EVERY_SET = "*"
ALTERNATIVES = {"context.horizon": ["validation.horizon_days"], "context.error_costs": ["decision.value"]}


@cache
def card_keys() -> list[str]:
    """Return every dotted key of the card, except those inside a list."""
    keys = [".".join(place) for place in Shape.of(Card).places(in_lists=False)]
    return keys + [key.replace("test", EVERY_SET, 1) for key in keys if key.startswith("data.test.")]


def lookup(holder: Any, key: str) -> Any:
    """Return the value at a dotted key, or None where it is absent or empty. False and 0 are values."""
    for step in key.split("."):
        holder = getattr(holder, step, None)
    is_empty = not holder.model_dump(exclude_defaults=True) if isinstance(holder, BaseModel) else holder in ([], {})
    return None if is_empty else holder


def undeclared(card: Card, keys: Iterable[str], roles: Iterable[str]) -> list[str]:
    """Return the keys that the card leaves out. A section of prose stands for each of its keys."""
    roles, missing = list(roles), list[str]()
    for key in dict.fromkeys(leaf for asked in keys for leaf in _leaves(asked)):
        each = list(dict.fromkeys(key.replace(EVERY_SET, role) for role in roles))
        absent = [one for one in each if all(lookup(card, form) is None for form in (one, *_alternatives(one, roles)))]
        missing += [key] if len(absent) > 1 and absent == each else absent
    return missing


def _leaves(key: str) -> list[str]:
    inner = [known for known in card_keys() if known.startswith(f"{key}.")] if key in Declarations.model_fields else []
    return inner or [key]


def _alternatives(key: str, roles: list[str]) -> list[str]:
    return [f"data.{role}.dictionary" for role in roles] if key.endswith(".dictionary") else ALTERNATIVES.get(key, [])
