"""Fits a summary on one page: the layout engine measures its items, and those of least weight are left out whole."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from auditor.report.phrases import spelled_count
from auditor.report.rendered import lay_out
from auditor.wording import listed, singular

# A box fills the first page, and the summary follows on an endless one. Page references get a width, as in print.
MEASURING = r"""<style>@page :nth(2) { margin-bottom: -1000000px }
.page::after { content: "p.\a0 00" !important }</style>
</head><body><div style="height: 1px; break-after: page">
<div id="page-area" style="position: absolute; top: 0; bottom: 0"></div></div>"""
NOTE_HEIGHT = 30  # pixels kept free for the note on what was left out, which takes up to two lines
MOST_ITEMS = 12  # of one list; more never fit, and are not laid out


@dataclass(frozen=True)
class Item:
    """Something that the page can do without. The template gives its `id` to the block or table row that shows it."""

    value: Any
    weight: float
    kind: str = ""  # a plural noun, under which it is counted if it is left out
    parts: Sequence["Item"] = ()  # blocks inside it, each of less weight
    id: str = ""


@dataclass(frozen=True)
class Sheet:
    """Named lists of items. In a template, `sheet[name]` gives those that are shown, in their order."""

    lists: Mapping[str, Sequence[Item]]
    hidden: frozenset[str]

    @classmethod
    def of(cls, **lists: Iterable[Item]) -> Self:
        named = {name: _with_ids(items, f"summary-{name}") for name, items in lists.items()}
        return cls(named, frozenset(each.id for items in named.values() for each in _by_weight(items)[MOST_ITEMS:]))

    def __getitem__(self, name: str) -> list[Item]:
        return [
            replace(item, parts=[part for part in item.parts if part.id not in self.hidden])
            for item in self.lists[name]
            if item.id not in self.hidden
        ]

    def omitted(self, name: str) -> list[Item]:
        return [item for item in self.lists[name] if item.id in self.hidden]

    @property
    def left_out(self) -> str:
        """What is not shown, such as "two low findings and some detail"."""
        whole = _by_weight(item for name in self.lists for item in self.omitted(name))
        counts = Counter(item.kind for item in whole if item.kind)
        words = [spelled_count(count, singular(kind), kind) for kind, count in counts.items()]
        return listed([*words, *["some detail"] * (len(self.hidden) > counts.total())], most=len(words) + 1)

    def fitted(self, render: Callable[[Self], str]) -> Self:
        """Return the sheet with what fits one page. `render` gives a document whose `#summary` shows a sheet."""
        document = lay_out(re.sub(r"</head>\s*<body[^>]*>", lambda _: MEASURING, render(self), count=1))
        boxes = {name: box for page in document.pages for name, box in page.anchors.items()}
        heights = {name: bottom - top for name, (_, top, _, bottom) in boxes.items()}
        if "summary" not in heights or (room := heights["page-area"] - heights["summary"]) >= 0:
            return self
        shown = [item for name in self.lists for item in self[name] if item.id in heights]
        room += sum(heights[item.id] for item in shown) - NOTE_HEIGHT
        return replace(self, hidden=self.hidden.union(_surplus(shown, heights, room)))


def _with_ids(items: Iterable[Item], prefix: str) -> list[Item]:
    return [
        replace(item, id=f"{prefix}-{place}", parts=_with_ids(item.parts, f"{prefix}-{place}"))
        for place, item in enumerate(items, 1)
    ]


def _by_weight(items: Iterable[Item]) -> list[Item]:
    return sorted(items, key=lambda item: -item.weight)


def _surplus(items: list[Item], heights: Mapping[str, float], room: float) -> Iterator[str]:
    """Fill the room by weight, and yield the ids of the rest. No item overtakes a heavier one of its own list."""
    owners = {part.id: item.id for item in items for part in item.parts if part.id in heights}
    kept, full = set[str](), set[str]()
    for item in _by_weight([*items, *(part for each in items for part in each.parts if part.id in owners)]):
        if item.id in owners and owners[item.id] not in kept:
            continue
        height = heights[item.id] - sum(heights[part.id] for part in item.parts if part.id in heights)
        own_list = item.id.rpartition("-")[0]
        if height <= room and own_list not in full:
            room -= height
            kept.add(item.id)
            continue
        if item.kind:
            full.add(own_list)
        yield item.id
