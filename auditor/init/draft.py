"""A card in the making, and its text."""

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from auditor.card.declarations import Declarations
from auditor.card.schema import Card
from auditor.card.shape import Shape

WIDTH = 110
PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)(\.\./)*[A-Za-z_][\w./-]*( [\w./-]+)*", re.ASCII)
HEADING = """\
# A starter card, written by `auditor init`. Check each line that is marked as a guess.
# To use a line that begins with `#`, remove the `# `. Paths are relative to this file.
"""


@dataclass(frozen=True)
class Entry:
    value: Any
    comment: str = ""
    is_active: bool = True


@dataclass
class Draft:
    entries: dict[str, Entry] = field(default_factory=dict)  # by dotted key
    guesses: dict[str, str] = field(default_factory=dict)
    to_do: list[str] = field(default_factory=list)

    def state(self, key: str, value: Any) -> None:
        if value is not None:
            self.entries[key] = Entry(value)

    def guess(self, key: str, value: Any, reason: str) -> None:
        self.entries[key] = Entry(value, f"guess: {reason}")
        self.guesses[key] = f"{_flow(value)} ({reason})"

    def offer(self, key: str, value: Any, comment: str) -> None:
        """A line that is commented out, unless the key already has a value."""
        self.entries.setdefault(key, Entry(value, comment, is_active=False))

    def text(self) -> str:
        tree: dict[str, Any] = {}
        for key, entry in self.entries.items():
            *parents, name = key.split(".")
            section = tree
            for parent in parents:
                section = section.setdefault(parent, {})
            section[name] = entry
        blocks = ["\n".join(_lines(name, tree[name])) for name in Card.model_fields if name in tree]
        prose = "\n".join(["# What only the model's owners can say. The documents list what is left out.", *_prompts()])
        return "\n".join([HEADING, *(block + "\n" for block in (*blocks, prose))])


def _is_active(item: Entry | dict[str, Any]) -> bool:
    return item.is_active if isinstance(item, Entry) else any(map(_is_active, item.values()))


def _lines(name: str, item: Entry | dict[str, Any], indent: str = "") -> Iterator[str]:
    """A section's own line is always active, since a blank one means nothing, so that any line can be used alone."""
    if isinstance(item, dict):
        yield f"{indent}{name}:"
        for key in sorted(item, key=lambda key: not _is_active(item[key])):
            yield from _lines(key, item[key], indent + "  ")
        return
    start = indent if item.is_active else f"{indent}# "
    line, comment = f"{start}{name}: {_flow(item.value)}", _comment(item.comment)
    if len(line) > WIDTH and isinstance(item.value, list):
        yield f"{start}{name}:{comment}"
        yield from (f"{start}  - {_flow(each)}" for each in item.value)
    else:
        yield line + comment


def _prompts(section: type[BaseModel] = Declarations, indent: str = "") -> Iterator[str]:
    """Each key of the prose, left blank, under its description. A blank key counts as absent."""
    for name, declared in section.model_fields.items():
        shape = Shape.of(declared.rebuild_annotation())
        yield from (f"{indent}# {line}" for line in textwrap.wrap(declared.description or "", WIDTH))
        yield f"{indent}{name}:"
        if shape.items.types:
            keys = ", ".join(f"{key}: " for key in shape.items.fields)
            yield f"{indent}  # - {{{keys}}}" if keys else f"{indent}  -"
        elif shape.sections:
            yield from _prompts(shape.sections[0], indent + "  ")


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str) and PLAIN.fullmatch(value):
        return value
    return _printable(json.dumps(value, ensure_ascii=False))


def _comment(text: str) -> str:
    return f"  # {_printable(text)}" if text else ""


def _printable(text: str) -> str:
    """Names come from the data, and must not be able to end a line."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
