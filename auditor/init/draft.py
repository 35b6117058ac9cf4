"""The card that `init` builds up, and its rendering as commented YAML."""

import json
import re
import textwrap
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from auditor.card.declarations import Declarations
from auditor.card.schema import Card
from auditor.card.shape import Shape
from auditor.errors import InputError

WIDTH = 110
MOST_LISTED = 12  # items of a guess, in the summary
PLAIN_SCALAR = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)(\.\./)*[A-Za-z_][\w./-]*( [\w./-]+)*", re.ASCII)
HEADING = """\
# A starter card, written by auditor. Check each line that is marked as a guess.
# To use a line that begins with `#`, remove the `# `. Paths are relative to this file.
"""


class Unsettled(InputError):
    """A key that cannot be guessed, with the values that it could have. The `remedy` is for users of `init`."""

    def __init__(self, key: str, doubt: str, remedy: str, choices: Sequence[Any] = ()) -> None:
        super().__init__(f"{doubt} {remedy}")
        self.key, self.doubt, self.choices = key, doubt, choices


@dataclass(frozen=True)
class DraftEntry:
    value: Any
    comment: str = ""
    is_active: bool = True


@dataclass
class Draft:
    entries: dict[str, DraftEntry] = field(default_factory=dict)  # by dotted key
    guesses: dict[str, str] = field(default_factory=dict)
    to_do: list[str] = field(default_factory=list)
    unsettled: dict[str, Unsettled] = field(default_factory=dict)  # an audit cannot go ahead on these guesses

    def set_value(self, key: str, value: Any) -> None:
        """Set a key to a value that the user gave, unless it is None."""
        if value is not None:
            self.entries[key] = DraftEntry(value)

    def guess(self, key: str, value: Any, reason: str) -> None:
        """Set a key that the user did not give, and mark it as a guess in the card and in the summary."""
        if self.stated(key) is None:
            self.entries[key] = DraftEntry(value, f"guess: {reason}")
            is_long = isinstance(value, list) and len(value) > MOST_LISTED
            shown = (
                f"{_flow_style(value[:MOST_LISTED])} and {len(value) - MOST_LISTED:,} more"
                if is_long
                else _flow_style(value)
            )
            self.guesses[key] = f"{shown} ({reason})"

    def stated(self, key: str) -> Any:
        """Return the value that the user gave, or None."""
        entry = self.entries.get(key)
        return entry.value if entry and entry.is_active and key not in self.guesses else None

    def values(self) -> dict[str, Any]:
        """Return what is stated or guessed, by dotted key."""
        return {key: entry.value for key, entry in self.entries.items() if entry.is_active}

    def ask(self, key: str, doubt: str, remedy: str, choices: Sequence[Any] = ()) -> None:
        """Leave to the user a key that no audit can do without. `remedy` says what to write in the card."""
        self.unsettled[key] = Unsettled(key, doubt, remedy, choices)

    def suggest(self, key: str, value: Any, comment: str) -> None:
        """Add a commented-out line, unless the key already has an entry."""
        self.entries.setdefault(key, DraftEntry(value, comment, is_active=False))

    def to_yaml(self) -> str:
        tree: dict[str, Any] = {}
        for key, entry in self.entries.items():
            *parents, name = key.split(".")
            section = tree
            for parent in parents:
                section = section.setdefault(parent, {})
            section[name] = entry
        blocks = ["\n".join(_yaml_lines(name, tree[name])) for name in Card.model_fields if name in tree]
        lead = "# What only the model's owners can say. The documents list what is left out."
        prose = "\n".join([lead, *_prompts(given=tree)])
        return "\n".join([HEADING, *(block + "\n" for block in (*blocks, prose))])


def _is_active(item: DraftEntry | dict[str, Any]) -> bool:
    return item.is_active if isinstance(item, DraftEntry) else any(map(_is_active, item.values()))


def _yaml_lines(name: str, item: DraftEntry | dict[str, Any], indent: str = "") -> Iterator[str]:
    """Yield the lines of an entry or a section. A section's key is never commented out, so any line can be enabled."""
    if isinstance(item, dict):
        yield f"{indent}{name}:"
        for key in sorted(item, key=lambda key: not _is_active(item[key])):
            yield from _yaml_lines(key, item[key], indent + "  ")
        return
    start = indent if item.is_active else f"{indent}# "
    line, comment = f"{start}{name}: {_flow_style(item.value)}", _comment(item.comment)
    if len(line) > WIDTH and isinstance(item.value, list):
        yield f"{start}{name}:{comment}"
        yield from (f"{start}  - {_flow_style(each)}" for each in item.value)
    else:
        yield line + comment


def _prompts(section: type[BaseModel] = Declarations, indent: str = "", given: Container[str] = ()) -> Iterator[str]:
    """Yield each declaration that is not `given`, blank and under its description. A blank key counts as absent."""
    for name, declared in section.model_fields.items():
        if name in given:
            continue
        shape = Shape.of(declared.rebuild_annotation())
        yield from (f"{indent}# {line}" for line in textwrap.wrap(declared.description or "", WIDTH))
        yield f"{indent}{name}:"
        if shape.items.types:
            keys = ", ".join(f"{key}: " for key in shape.items.fields)
            yield f"{indent}  # - {{{keys}}}" if keys else f"{indent}  -"
        elif shape.sections:
            yield from _prompts(shape.sections[0], indent + "  ")


def _flow_style(value: Any) -> str:
    """Return a value as YAML on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow_style(key)}: {_flow_style(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow_style, value)) + "]"
    if isinstance(value, str) and PLAIN_SCALAR.fullmatch(value):
        return value
    return _printable(json.dumps(value, ensure_ascii=False))


def _comment(text: str) -> str:
    return f"  # {_printable(text)}" if text else ""


def _printable(text: str) -> str:
    """Escape control characters, so that a name from the data cannot end a line."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
