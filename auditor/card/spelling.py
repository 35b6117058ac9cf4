"""Normalises keys, choices and numbers, as people type them, to the schema's spelling."""

import re
import unicodedata
from collections.abc import Container, Iterable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from auditor.card.base import Names
from auditor.card.shape import Shape
from auditor.card.tree import MAX_MISTAKES, Key, Mistake, Node
from auditor.card.yaml_file import repeated
from auditor.errors import nearest

SURE_TYPO = 0.8  # the similarity from which a mistyped key's contents are checked as those of the right key
NUMBER = re.compile(r"([-+]?\d*[.,]?\d+)\s*(%?)")
DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")  # none is ambiguous
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([, \xa0\u202f']\d{3})+([.,]\d+)?")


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
