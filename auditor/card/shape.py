"""The types that the schema expects at each key, and the respelling of what people type to fit them."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from difflib import get_close_matches
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from auditor.card.base import Names
from auditor.card.tree import MAX_MISTAKES, Key, Mistake, Node, repeated
from auditor.errors import nearest

WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    date: "a date, written as 2026-06-30",
    str: "text",
    list: "a list, such as [a, b]",
    dict: "`name: value` pairs",
}
SURE_TYPO = 0.8  # the similarity from which a mistyped key's contents are checked as those of the right key
NUMBER = re.compile(r"([-+]?\d*[.,]?\d+)\s*(%?)")
DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")  # none is ambiguous
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([, \xa0\u202f']\d{3})+([.,]\d+)?")


@dataclass(frozen=True)
class Shape:
    types: tuple[Any, ...] = ()
    """The alternatives, without unions, annotations and None."""
    names: frozenset[Names] = frozenset()
    """What text in this place names."""

    @classmethod
    def of(cls, *annotations: Any) -> "Shape":
        parts = [part for annotation in annotations for part in _flatten(annotation)]
        types = tuple(part for part in parts if not isinstance(part, Names))
        return cls(types, frozenset(part for part in parts if isinstance(part, Names)))

    @cached_property
    def sections(self) -> list[type[BaseModel]]:
        classes = (kind for kind in self.types if isinstance(kind, type) and not get_origin(kind))
        return [kind for kind in classes if issubclass(kind, BaseModel)]

    @cached_property
    def fields(self) -> dict[str, "Shape"]:
        """The keys that a section has here."""
        return {name: shape for section in self.sections for name, shape in _fields(section).items()}

    @cached_property
    def choices(self) -> list[str]:
        return [str(choice) for kind in self.types if get_origin(kind) is Literal for choice in get_args(kind)]

    @cached_property
    def items(self) -> "Shape":
        return Shape.of(*self._arguments(list, 0))

    @cached_property
    def keys(self) -> "Shape":
        """The keys of a mapping whose keys the writer chooses."""
        return Shape.of(*self._arguments(dict, 0))

    @cached_property
    def values(self) -> "Shape":
        return Shape.of(*self._arguments(dict, 1))

    @cached_property
    def single(self) -> "Shape":
        """What is expected of something that is no list, since one item may stand for a list."""
        others = tuple(kind for kind in self.types if get_origin(kind) is not list)
        return Shape(others + self.items.types, self.names | self.items.names)

    @property
    def words(self) -> str:
        """What is expected, for a message."""
        phrases = [WORDS[plain] for kind in self.types if (plain := get_origin(kind) or kind) in WORDS]
        if self.choices:
            phrases.append(" or ".join(f"'{choice}'" for choice in self.choices))
        if self.fields:
            phrases.append(f"keys such as {', '.join(f'`{name}`' for name in list(self.fields)[:3])}")
        return " or ".join(dict.fromkeys(phrases)) or "something else"

    def child(self, step: str | int) -> "Shape":
        if isinstance(step, int) and self.items.types:
            return self.items
        return self.single.fields.get(str(step), self.single.values)

    def places(self, in_lists: bool, key: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
        """Yield every key of the schema from here down, with or without the keys of a list's items."""
        for name, shape in (self.single if in_lists else self).fields.items():
            yield (*key, name)
            yield from shape.places(in_lists, (*key, name))

    def references(self, value: Any, kind: Names, key: Key = ()) -> Iterator[tuple[Key, str]]:
        """Yield every text in a validated value that names this kind of thing."""
        if isinstance(value, BaseModel):
            for name, shape in _fields(type(value)).items():
                yield from shape.references(getattr(value, name), kind, (*key, name))
        elif isinstance(value, dict):
            for name, item in value.items():
                yield from self.keys.references(name, kind, (*key, name))
                yield from self.values.references(item, kind, (*key, name))
        elif isinstance(value, list):
            for position, item in enumerate(value):
                yield from self.items.references(item, kind, (*key, position))
        elif isinstance(value, str) and kind in self.names and value not in self.choices:
            yield key, value

    def _arguments(self, container: type, position: int) -> list[Any]:
        return [get_args(kind)[position] for kind in self.types if get_origin(kind) is container]


@cache
def _fields(section: type[BaseModel]) -> dict[str, Shape]:
    return {name: Shape.of(field.rebuild_annotation()) for name, field in section.model_fields.items()}


def _flatten(annotation: Any) -> Iterator[Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _flatten(arguments[0])
        yield from (mark for mark in arguments[1:] if isinstance(mark, Names))
    elif origin in (Union, UnionType):
        for alternative in arguments:
            yield from _flatten(alternative)
    elif annotation is not NoneType:
        yield annotation


def loosely(word: object) -> str:
    """Normalise case and separators: `Intended uses` and `intended-uses` become `intended_uses`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", str(word)).strip(" .").casefold())


def _spelt(word: object, known: Container[str]) -> str | None:
    """Return the normalised word if the schema knows it."""
    return loosely(word) if loosely(word) in known else None


class Speller:
    """Rewrites a tree, leaving out what is blank and noting unknown keys."""

    def __init__(self, schema: Shape) -> None:
        self.schema = schema
        self.mistakes: list[Mistake] = []

    def respell(self, node: Node, shape: Shape, key: Key = ()) -> Node:
        if isinstance(node.value, list):
            keeps_none = {bool, str} <= set(shape.items.types)  # a model's setting, which may be None
            items = [item for item in node.value if item.value is not None or keeps_none]
            return Node([self.respell(item, shape.items, (*key, i)) for i, item in enumerate(items)], node.line)
        if isinstance(node.value, dict):
            return Node(self._mapping(node.value, shape.single, key), node.line)
        if not isinstance(node.value, str):
            return node
        if {int, float} & set(shape.single.types) and THOUSANDS.fullmatch(node.value):
            message = f"'{node.value}' can be read in two ways. Write numbers with a point only, as in 1234.5."
            self.mistakes.append(Mistake(node.line, key, message))
            return Node(re.sub(r"[^-\d]", "", node.value), node.line)
        return Node(_text(node.value, shape.single), node.line)

    def _mapping(self, given: dict[Any, Node], shape: Shape, key: Key) -> dict[Any, Node]:
        result: dict[Any, Node] = {}
        for written, node in given.items():
            if shape.sections and not shape.keys.types:
                name = _spelt(written, shape.fields) or self._unknown(str(written), given, shape, key, node.line)
            else:
                name = _text(written, shape.keys) if isinstance(written, str) else written
            if name is None:
                continue
            if name in result:
                self.mistakes.append(Mistake(node.line, (*key, name), repeated(result[name])))
            elif not _is_blank(node.value):
                result[name] = self.respell(node, shape.child(name), (*key, name))
        return result

    def _unknown(self, written: str, siblings: Iterable[Any], shape: Shape, key: Key, line: int | None) -> str | None:
        """Record the mistake, and return the key that was surely meant, if any."""
        if len(self.mistakes) > MAX_MISTAKES:  # only counted, and advice is slow to find
            self.mistakes.append(Mistake(line, (*key, written), "there is no such key here."))
            return None
        unused = shape.fields.keys() - {loosely(name) for name in siblings}
        meant = get_close_matches(loosely(written), unused, n=1, cutoff=SURE_TYPO)
        endings = (loosely(written), *loosely(written).rsplit(".", 1)[1:])  # `columns.target: y` is a common slip
        homes = dict.fromkeys(place[:-1] for place in self.schema.places(in_lists=True) if place[-1] in endings)
        if homes and not meant:
            where = " or ".join(f"under `{'.'.join(home)}`" if home else "at the top level" for home in homes)
            advice = f"`{endings[-1]}` belongs {where}. Move it, or check its indentation."
        else:
            advice = nearest(written, meant or shape.fields) if shape.fields else "Remove it."
        self.mistakes.append(Mistake(line, (*key, written), f"there is no such key here. {advice}"))
        return meant[0] if meant else None


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _text(text: str, shape: Shape) -> str:
    if choice := _spelt(text, shape.choices):
        return choice
    if Names.METRIC in shape.names:
        return loosely(text)
    if Names.CHECK in shape.names:
        return loosely(text).replace("_", "-")
    if float in shape.types and (number := NUMBER.fullmatch(text.strip().replace("−", "-"))):
        return str(Decimal(number[1].replace(",", ".")) / (100 if number[2] else 1))
    for form in DATE_FORMATS if date in shape.types else ():
        with suppress(ValueError):
            return datetime.strptime(text, form).date().isoformat()
    return text
