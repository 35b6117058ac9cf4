"""Reads a YAML file or a dict into a tree whose nodes keep their line numbers.

Values stay text, so that the schema alone decides what `no` or `1.10` means.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import yaml

from auditor.decoding import in_utf8
from auditor.errors import InputError

Key = tuple[str | int, ...]

MAX_MISTAKES = 50  # that are spelt out
MAX_DEPTH = 20
TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep, or refers to itself. Write it out flat."
MAX_BYTES = 1_000_000
MAX_EXPANDED = 3 * MAX_BYTES  # characters, once aliases are written out
MAX_VALUES = 25_000  # room to list the most columns that a table may have, twice
NODE_COST = 20  # what a value counts for, beside its text
BLANKS = {"", "~", "null", "Null", "NULL"}
MERGE = "<<"
COLOUR = re.compile(r" +(#[0-9a-fA-F]{3,8})\b")  # without quotes, YAML takes it for a comment

QUOTE = "Put the value in quotes."
IN_BRACKETS = "Between brackets, text with a question mark needs quotes."
INDENT = "Indent the keys of one section alike, and put in quotes any text that holds a colon or begins with a quote."
REMEDIES = {  # by a phrase of the parser's complaint
    r"'\t'": "YAML allows no tab here. Use spaces.",
    "'`'": "YAML allows no backtick here. Remove a Markdown fence (```), or put the value in quotes.",
    "too many values": f"the file passes the limit of {MAX_VALUES:,} keys and values. Keep data in its own file.",
    "cannot start any token": f"a value cannot begin with this character. {QUOTE}",
    "block node": f"a value cannot begin with this character. {QUOTE}",
    "block scalar": f"a value cannot begin with > or |. {QUOTE}",
    "alias": f"a value that begins with * must name an earlier &anchor. {QUOTE}",
    "escape": "a backslash is special between double quotes. Use single quotes, or / in a path.",
    "quoted scalar": "a quote is opened and never closed. Close it.",
    "flow sequence": f"a [ is not closed, or a comma is missing after an item. {IN_BRACKETS}",
    "flow mapping": f"a {{ is not closed, or a comma is missing after an item. {IN_BRACKETS}",
    "single document": "the file holds a second document. Remove the line of dashes.",
    "expected ':'": "this is no `key: value` pair. Add the colon, with a space after it, or indent the line.",
    "mapping values": f"a colon is out of place. Each key needs a colon and a space after it. {INDENT}",
    "while parsing a block": f"this does not line up with the lines above it. {INDENT}",
}
UNCLOSED = ("quoted scalar", "flow sequence", "flow mapping", "expected ':'")  # noticed later than they are made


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


class _Loader(yaml.BaseLoader):
    """A loader that stops at MAX_VALUES, since parsing is slow."""

    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += 1
        if self.values > MAX_VALUES:
            raise yaml.MarkedYAMLError(problem="too many values", problem_mark=self.get_mark())
        return super().compose_node(parent, index)


def read_yaml(path: Path) -> tuple[Node, list[Mistake]]:
    """Return the file's tree, and the mistakes that did not stop it from being read."""
    text = _text(path)
    try:
        root = yaml.compose(text, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_mistake(error).sentence(path.name)) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{path.name}, line {line}: remove the control character U+{error.character:04X}.") from None
    except (ValueError, OverflowError):  # an escape such as \U99999999, which names no character
        raise InputError(f"{path.name}: {REMEDIES['escape']}") from None
    except RecursionError:
        raise InputError(f"{path.name}: {TOO_DEEP}") from None
    builder = _Builder(path.name, text)
    return builder.build(root, (), 0) if root else Node(None, 1), builder.mistakes


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Give the path of a YAML file.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path.name}: is over the limit of {MAX_BYTES:,} bytes. Give the YAML file, not the data.")
    if (text := in_utf8(raw)) is None:
        raise InputError(f"{path.name}: is not text. Give a YAML file, saved as UTF-8.")
    # Text pasted from a page is indented with no-break spaces, which YAML takes for letters.
    return re.sub(r"(?m)^[ \xa0]+|[:-]\xa0", lambda found: found[0].replace("\xa0", " "), text.decode())


def _syntax_mistake(error: yaml.MarkedYAMLError) -> Mistake:
    complaint = f"{error.context or ''} {error.problem}".strip()
    phrase = next((phrase for phrase in REMEDIES if phrase in complaint), "")
    mark = error.context_mark if phrase in UNCLOSED else error.problem_mark
    return Mistake(
        mark.line + 1 if mark else None, (), REMEDIES.get(phrase, f"is not valid YAML ({complaint}). {QUOTE}")
    )


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


class _Builder:
    """Expands aliases and merge keys, within limits of size and depth."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        self.mistakes: list[Mistake] = []
        self.size = 0

    def build(self, node: yaml.Node, key: Key, depth: int) -> Node:
        self.size += NODE_COST + len(node.value)
        if self.size > MAX_EXPANDED:
            self._refuse(node, key, "with its aliases written out, the file is too large. Use fewer aliases (*name).")
        if depth > MAX_DEPTH:
            self._refuse(node, key, TOO_DEEP)
        if isinstance(node, yaml.MappingNode):
            return Node(self._mapping(node, key, depth + 1), _line(node))
        if isinstance(node, yaml.SequenceNode):
            self._check_commas(node, key)
            return Node([self.build(item, (*key, i), depth + 1) for i, item in enumerate(node.value)], _line(node))
        if key[-1:] == ("colour",) and not node.value and (typed := COLOUR.match(self.text, node.end_mark.index)):
            return Node(typed[1], _line(node))
        is_blank = isinstance(node, yaml.ScalarNode) and not node.style and node.value in BLANKS
        return Node(None if is_blank else node.value, _line(node))

    def _mapping(self, node: yaml.MappingNode, key: Key, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for name_node, value_node in node.value:
            name, line = name_node.value, _line(name_node)
            if not isinstance(name, str):
                self._refuse(name_node, key, f"brackets stand where a key should. {QUOTE}")
            self.size += len(name)
            value = self.build(value_node, (*key, name), depth).value
            if name == MERGE:
                for source in value if isinstance(value, list) else [Node(value)]:
                    if not isinstance(source.value, dict):
                        self._refuse(name_node, key, "`<<` takes the alias of a section, such as *defaults.")
                    merged = source.value | merged
            elif node.flow_style and value is None and ":" not in self._between(name_node, value_node):
                self.mistakes.append(Mistake(line, key, _stray(name)))
            elif name in own:
                self.mistakes.append(Mistake(line, (*key, name), repeated(own[name])))
            else:
                own[name] = Node(value, line)
        return merged | own

    def _check_commas(self, node: yaml.SequenceNode, key: Key) -> None:
        """`[5,10]` is two numbers, but `[0,5, 1,5]` was hardly meant as four."""
        if node.flow_style and all(re.fullmatch(r"-?\d+", item.value) for item in node.value if item.id == "scalar"):
            gaps = {self._between(*pair) for pair in pairwise(node.value)}
            if {",", ", "} <= gaps:
                message = "some of these commas may be decimal marks. Write 0.5, and put a space after each comma."
                self.mistakes.append(Mistake(_line(node), key, message))

    def _between(self, first: yaml.Node, second: yaml.Node) -> str:
        return self.text[first.end_mark.index : second.start_mark.index]

    def _refuse(self, node: yaml.Node, key: Key, message: str) -> NoReturn:
        raise InputError(Mistake(_line(node), key[:1], message).sentence(self.name))


def repeated(first: Node) -> str:
    return f"this key is given twice{f', first on line {first.line}' if first.line else ''}. Keep one."


def _stray(text: str) -> str:
    if re.fullmatch(r"[\d.]+ ?%?", text):
        return f"the comma before '{text}' cuts a number in two. Write numbers with a point only, as in 1234.5."
    return f"'{text}' has no value. Write `key: value`, with a space, and put text that holds a comma in quotes."
