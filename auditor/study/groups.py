"""Groups rows by one or more columns, and applies disclosure control to the groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.card.schema import Card
from auditor.errors import InputError
from auditor.study.dataset import Dataset
from auditor.study.levels import Levels, levels_of
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure, derived_columns, hosts, impersonal_columns, people_in
from auditor.study.rows import Grouper, Rows
from auditor.study.withholding import GroupTable, Published, withhold

MAX_GROUPS = 100_000
MAX_DEPTH = 3  # columns in an intersection
MAX_INTERSECTIONS = 25
MAX_CELLS = 12_000  # in all the intersections together, which bounds memory
MIN_ROWS_PER_CELL = 5  # on average; finer intersections would be withheld nearly whole
SMALL_TABLE = 50  # groups; an intersection of no more is formed however few rows it has


@dataclass(frozen=True, eq=False)
class Grouping(Grouper):
    """The non-empty groups of some columns, with the size and the disclosure status of each."""

    columns: tuple[str, ...]
    groups: list[dict[str, str]]
    rows: np.ndarray
    disclosure: np.ndarray  # of Disclosure

    @property
    def host(self) -> np.ndarray:
        """The group in whose results each group's cases count (see `privacy.hosts`)."""
        return hosts(self.disclosure)

    @property
    def is_too_small(self) -> np.ndarray:
        return self.disclosure == Disclosure.TOO_SMALL

    @property
    def has_results(self) -> np.ndarray:
        """A mask of the groups whose results may be shown, after pooling by `host`."""
        return self.disclosure <= Disclosure.ROUNDED


class _Groups(NamedTuple):
    """A grouping before disclosure control."""

    columns: tuple[str, ...]
    groups: list[dict[str, str]]
    table: GroupTable

    def disclosed(self, disclosure: np.ndarray) -> Grouping:
        split = self.table.split
        return Grouping(split.size, split.remembered, self.columns, self.groups, self.table.rows, disclosure)


@memoize
def grouping_of(dataset: Dataset, columns: tuple[str, ...]) -> Grouping:
    """Return the groups of one column or an intersection. Suppression does not depend on what else has run."""
    found = _groups_of(dataset, columns)
    if set(columns) <= set(impersonal_columns(dataset)):
        return found.disclosed(np.full(len(found.groups), Disclosure.SHOWN))
    published = _published_columns(dataset)
    if found.table not in published:
        published = _published_tables(dataset)
    if found.table not in published:
        published = withhold(dataset, [found.table], published)
    return found.disclosed(published[found.table])


def grouping_by(dataset: Dataset, named: dict[str, Levels]) -> Grouping:
    """Return the groups of derived levels, such as periods. The card's groups have priority in suppression."""
    found = _groups_by(dataset, named)
    return found.disclosed(withhold(dataset, [found.table], _published_tables(dataset))[found.table])


def disclosure_of(dataset: Dataset, split: Grouper) -> np.ndarray:
    """Return the Disclosure of each group of an ad hoc split, such as a slice. The card's groups have priority."""
    table = GroupTable.of(dataset, split)
    how = withhold(dataset, [table], _published_tables(dataset))[table]
    return np.where(how == Disclosure.ROUNDED, Disclosure.SHIELDING, how)  # only a Grouping pools its cases


@memoize
def _published_columns(dataset: Dataset) -> Published:
    """Return the disclosure of every column by which the card breaks this set down."""
    card = dataset.card
    named = [card.calibration.grade]
    if dataset.role == "monitoring":
        named += [each.by for each in (*card.monitoring.limits, *card.monitoring.rollback)]
    else:
        named += [*card.columns.grouped_by, *(each.by for each in card.requirements), *derived_columns(dataset)]
        named += [name for scenario in card.stress.scenarios for name in scenario.group]
    usable = set(dataset.columns) - {*impersonal_columns(dataset), *card.columns.identifiers}
    return withhold(
        dataset, [_groups_of(dataset, (name,)).table for name in dict.fromkeys(named) if name in usable], {}
    )


@memoize
def _published_tables(dataset: Dataset) -> Published:
    """Return the disclosure of those columns and of the test set's intersections. Coarser tables have priority."""
    published = dict(_published_columns(dataset))
    sensitive = dataset.card.columns.sensitive if dataset.role == "test" else []
    sizes = {column: len(_groups_of(dataset, (column,)).groups) for column in sensitive}
    chosen = choose_intersections(sizes, len(dataset), dataset.card)
    formed = [columns for columns, is_formed in chosen.items() if is_formed]
    for depth in sorted(set(map(len, formed))):
        tables = [_groups_of(dataset, columns).table for columns in formed if len(columns) == depth]
        published |= withhold(dataset, tables, published)
    return published


@memoize
def _groups_of(dataset: Dataset, columns: tuple[str, ...]) -> _Groups:
    return _groups_by(dataset, {column: levels_of(dataset, column) for column in columns})


def _groups_by(dataset: Dataset, named: dict[str, Levels]) -> _Groups:
    columns, levels = tuple(named), list(named.values())
    shape = tuple(len(each.labels) for each in levels)

    def combination(rows: Rows) -> np.ndarray:
        codes = levels[0].split.remembered(rows)
        for each in levels[1:]:
            codes = codes * each.split.size + each.split.remembered(rows)
        return codes

    counts = dataset.fold(lambda rows: pd.Series(combination(rows)).value_counts(sort=False).to_dict())
    if len(counts) > MAX_GROUPS:
        raise InputError(
            f"{dataset.name}: {' and '.join(map(repr, columns))} would form {len(counts):,} groups, and the limit is "
            f"{MAX_GROUPS:,}. Group by a coarser column."
        )
    present = pd.Index(sorted(counts))
    index_of = present.get_indexer
    if (possible := prod(shape)) < MAX_GROUPS:  # a table is quicker than hashing; other sets may hold any group
        index_of = present.get_indexer(np.arange(possible)).take
    split = Grouper(len(present), lambda rows: index_of(combination(rows)))
    coordinates = np.column_stack(np.unravel_index(present.to_numpy(), shape))
    groups = [{c: each.labels[i] for c, each, i in zip(columns, levels, place, strict=True)} for place in coordinates]
    rows = np.array([counts[each] for each in present])
    return _Groups(
        columns, groups, GroupTable(split, rows, people_in(dataset, split, rows, dataset.card.privacy.min_group))
    )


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
