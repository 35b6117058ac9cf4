"""Introspects the card's schema: the types that it expects at each key, read from the annotations."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from auditor.card.base import Names
from auditor.card.tree import Key

WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    date: "a date, written as 2026-06-30",
    str: "text",
    list: "a list, such as [a, b]",
    dict: "`name: value` pairs",
}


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
