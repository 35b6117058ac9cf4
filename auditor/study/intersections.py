"""Chooses the intersections of sensitive columns to form. What they withhold is decided for all of them together."""

from collections.abc import Mapping
from itertools import combinations
from math import prod

from auditor.card.schema import Card

DEEPEST = 3  # columns in an intersection
MOST_INTERSECTIONS = 25
MOST_CELLS = 12_000  # in all the intersections together, which bounds memory
FEWEST_ROWS_A_CELL = 5  # on average; finer intersections would be withheld nearly whole
SMALL_TABLE = 50  # groups; an intersection of no more is formed however few rows it has


def choose_intersections(sizes: Mapping[str, int], rows: int, card: Card) -> dict[tuple[str, ...], bool]:
    """Return each possible intersection and whether it is formed, given the number of groups in each column.

    That of sex and ethnicity comes first and may be of any fineness, since Local Law 144 asks for its table.
    """
    required = {card.categories.sex, card.categories.ethnicity}
    varied = [column for column, size in sizes.items() if size > 1]
    possible = [columns for depth in range(2, DEEPEST + 1) for columns in combinations(varied, depth)]
    finest, room = max(rows / FEWEST_ROWS_A_CELL, SMALL_TABLE), MOST_CELLS
    cells = {columns: prod(sizes[column] for column in columns) for columns in possible}
    formed: list[tuple[str, ...]] = []
    for columns in sorted(possible, key=lambda columns: (set(columns) != required, len(columns), cells[columns])):
        most = room if set(columns) == required else min(finest, room)
        if cells[columns] <= most and len(formed) < MOST_INTERSECTIONS:
            formed.append(columns)
            room -= cells[columns]
    return {columns: columns in formed for columns in possible}
