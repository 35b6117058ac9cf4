"""Picks what a figure or a table has room for."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


def shortlist(items: Sequence[T], most: int, rank: Callable[[T], Any]) -> list[T]:
    """Those that rank lowest, left in their own order."""
    places = sorted(range(len(items)), key=lambda place: rank(items[place]))[:most]
    return [items[place] for place in sorted(places)]
