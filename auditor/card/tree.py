"""A parsed YAML file or dict, as a tree whose nodes keep their line numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from auditor.errors import InputError

Key = tuple[str | int, ...]

MAX_MISTAKES = 50  # that are spelt out
MAX_DEPTH = 20
TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep, or refers to itself. Write it out flat."


class Mistake(NamedTuple):
    line: int | None
    key: Key
    message: str

    def sentence(self, source: str) -> str:
        """Return `card.yaml, line 7 (columns.target): message`; without a line, the key shows list positions."""
        steps = (f".{step}" if isinstance(step, str) else "" if self.line else f"[{step}]" for step in self.key)
        dotted = "".join(steps).removeprefix(".")
        line, key = f", line {self.line}" if self.line else "", f" ({dotted})" if dotted else ""
        return f"{source}{line}{key}: {self.message}"


@dataclass
class Node:
    value: Any
    """A dict of nodes, a list of nodes, a single value, or None where it was left blank."""
    line: int | None = None

    @classmethod
    def of(cls, value: Any, depth: int = 0) -> "Node":
        """Build the tree of a Python value."""
        if depth > MAX_DEPTH:
            raise InputError(f"The dict cannot be used: {TOO_DEEP}")
        if hasattr(value, "tolist"):  # such as `frame.columns`, or a NumPy number
            value = value.tolist()
        if isinstance(value, Mapping):
            return cls({name: cls.of(item, depth + 1) for name, item in value.items()})
        if isinstance(value, list | tuple | range):
            return cls([cls.of(item, depth + 1) for item in value])
        return cls(value)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {name: node.plain() for name, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def child(self, step: str | int) -> "Node | None":
        if isinstance(self.value, list):
            return self.value[step] if isinstance(step, int) and step < len(self.value) else None
        return self.value.get(step) if isinstance(self.value, dict) else None

    def closest(self, key: Key) -> "Node":
        """Return the node at the key or, where that is absent, its nearest parent."""
        node = self
        for step in key:
            if child := node.child(step):
                node = child
            elif step != 0:  # one item may stand for a list
                break
        return node
