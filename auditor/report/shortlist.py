"""Picks the items that a figure or a table has room for."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


def shortlist(items: Sequence[T], most: int, rank: Callable[[T], Any]) -> list[T]:
    """Return the `most` items with the lowest rank, in their original order."""
    places = sorted(range(len(items)), key=lambda place: rank(items[place]))[:most]
    return [items[place] for place in sorted(places)]
