"""Lists the keys of an audited card that could not take effect, so that none is ignored silently."""

from collections.abc import Iterator
from dataclasses import replace

from pydantic import BaseModel

from auditor.card.schema import Card
from auditor.record.facts import UnusedKey
from auditor.record.key_use.needs import Setting
from auditor.record.key_use.table import CARD, EACH, ITSELF, KeyTable, Needs
from auditor.record.record import Record


def unused_keys(card: Card, record: Record) -> list[UnusedKey]:
    """Return the keys that differ from their defaults and lack something that they need, each with the reason."""
    return list(_unused_in(Setting(record, card, card), CARD, ""))


def _unused_in(setting: Setting, table: KeyTable, path: str) -> Iterator[UnusedKey]:
    """Yield the unused keys of one section, and none that lie under another unused key."""
    for name, declared in type(setting.section).model_fields.items():
        if (value := getattr(setting.section, name)) == declared.default:
            continue
        entry, key = table.get(name, ()), path + name
        below: KeyTable = entry if isinstance(entry, dict) else {ITSELF: entry}
        if reason := _unmet(below.get(ITSELF, ()), setting):
            yield UnusedKey(key=key, reason=reason)
        elif isinstance(value, BaseModel):
            yield from _unused_in(replace(setting, section=value), below, f"{key}.")
        elif isinstance(value, list | dict):
            for item in value:
                place = f"{key}.{getattr(item, 'name', item)}"
                if reason := _unmet(below.get(EACH, ()), replace(setting, item=item)):
                    yield UnusedKey(key=place, reason=reason)
                elif isinstance(item, BaseModel):
                    yield from _unused_in(replace(setting, section=item), below, f"{place}.")


def _unmet(needs: Needs, setting: Setting) -> str | None:
    return next(filter(None, (need(setting) for need in needs)), None)
