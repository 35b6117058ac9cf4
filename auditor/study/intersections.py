"""Chooses the intersections of sensitive columns to form. What they withhold is decided for all of them together."""

from collections.abc import Mapping
from itertools import combinations
from math import prod

from auditor.card.schema import Card

MAX_DEPTH = 3  # columns in an intersection
MAX_INTERSECTIONS = 25
MAX_CELLS = 12_000  # in all the intersections together, which bounds memory
MIN_ROWS_PER_CELL = 5  # on average; finer intersections would be withheld nearly whole
SMALL_TABLE = 50  # groups; an intersection of no more is formed however few rows it has


def choose_intersections(sizes: Mapping[str, int], rows: int, card: Card) -> dict[tuple[str, ...], bool]:
    """Return each possible intersection and whether it is formed, given the number of groups in each column.

    Sex by ethnicity comes first and may have cells of any size, since Local Law 144 asks for its table.
    """
    required = {card.categories.sex, card.categories.ethnicity}
    varied = [column for column, size in sizes.items() if size > 1]
    possible = [columns for depth in range(2, MAX_DEPTH + 1) for columns in combinations(varied, depth)]
    max_cells, budget = max(rows / MIN_ROWS_PER_CELL, SMALL_TABLE), MAX_CELLS
    cells = {columns: prod(sizes[column] for column in columns) for columns in possible}
    formed: list[tuple[str, ...]] = []
    for columns in sorted(possible, key=lambda columns: (set(columns) != required, len(columns), cells[columns])):
        allowed = budget if set(columns) == required else min(max_cells, budget)
        if cells[columns] <= allowed and len(formed) < MAX_INTERSECTIONS:
            formed.append(columns)
            budget -= cells[columns]
    return {columns: columns in formed for columns in possible}
