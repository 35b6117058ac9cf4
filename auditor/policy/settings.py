"""The settings at which a policy's requirements are judged: its own, and the defaults where it has none."""

from typing import Any, TypeVar, get_args

from pydantic import BaseModel

from auditor.card.policy import CardSetting, Policy
from auditor.card.schema import Card

M = TypeVar("M", bound=BaseModel)


def at_policy_settings(card: Card, policy: Policy) -> Card:
    """Return the card without the settings that could soften a requirement, except those that the policy accepts."""
    for key in (key for key in get_args(CardSetting) if key not in policy.accepts):
        section, name = key.split(".")
        card = with_setting(card, key, type(getattr(card, section)).model_fields[name].default)
    card = with_setting(card, "fairness.bands", card.fairness.bands | policy.bands)
    return with_setting(card, "privacy.min_group", policy.min_group)


def with_setting(holder: M, key: str, value: Any) -> M:
    """Return a copy with another value at a dotted key."""
    name, _, rest = key.partition(".")
    return holder.model_copy(update={name: with_setting(getattr(holder, name), rest, value) if rest else value})
