"""Groups rows by one or more columns, and decides which groups' results are withheld (see `stats.suppression`)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from auditor.card.schema import Card
from auditor.errors import InputError
from auditor.stats.resampling import splitmix64
from auditor.stats.suppression import ZERO, Atoms, Leverage, suppress
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.levels import Levels, levels_of
from auditor.study.memoize import memoize
from auditor.study.privacy import (
    Disclosure,
    derived_columns,
    hosts,
    impersonal_columns,
    people_in,
    person_column,
    persons,
)
from auditor.study.rows import WHOLE, Grouper, Rows, RowSource

MAX_GROUPS = 100_000
MAX_DEPTH = 3  # columns in an intersection
MAX_INTERSECTIONS = 25
MAX_CELLS = 12_000  # in all the intersections together, which bounds memory
MIN_ROWS_PER_CELL = 5  # on average; finer intersections would be withheld nearly whole
SMALL_TABLE = 50  # groups; an intersection of no more is formed however few rows it has
MIN_HOST_ROWS = 500  # so large a group can absorb a small one, and hardly change at two digits
MAX_POOLED_SHARE = 0.02  # of the host group's rows
MAX_OVERLAPPING = 2500  # groups shown beside those of the widest table; the audit's cost grows with their cube


@dataclass(frozen=True, eq=False)
class GroupTable:
    """A split of a set, with the size of each group."""

    split: Grouper
    rows: np.ndarray
    people: np.ndarray  # exact up to `privacy.min_group`

    @classmethod
    def of(cls, dataset: Dataset, split: Grouper) -> "GroupTable":
        rows = dataset.fold(lambda part: np.bincount(split.remembered(part), minlength=split.size))
        return cls(split, rows, people_in(dataset, split, rows, dataset.card.privacy.min_group))


Published = Mapping[GroupTable, np.ndarray]  # the Disclosure of each group


def withhold(dataset: Dataset, tables: Sequence[GroupTable], published: Published) -> dict[GroupTable, np.ndarray]:
    """Return the Disclosure of each group of new tables, given the published ones. Larger groups have priority."""
    minimum = dataset.card.privacy.min_group
    if minimum == 1 or all(np.count_nonzero(table.rows) == 1 for table in tables):  # a whole set is never withheld
        return {table: np.full(len(table.rows), Disclosure.SHOWN) for table in tables}
    whole = GroupTable(WHOLE, np.array([len(dataset)]), np.array([minimum]))
    public = {whole: np.array([Disclosure.SHOWN]), **published}
    all_tables = [*public, *tables]
    rows, people = (np.concatenate([getattr(table, name) for table in all_tables]) for name in ("rows", "people"))
    table_of = np.repeat(np.arange(len(all_tables)), [len(table.rows) for table in all_tables])
    is_public = np.concatenate(list(public.values())) == Disclosure.SHOWN
    order = np.concatenate(
        [np.flatnonzero(is_public), np.flatnonzero(~is_public), _largest_first(rows, len(is_public))]
    )
    is_small = (people < minimum) & (rows > 0)
    is_wanted = np.append(is_public, people[len(is_public) :] >= minimum) & (rows > 0)
    is_widest = table_of[order] == np.bincount(table_of[is_wanted]).argmax()
    is_wanted[order] &= is_widest | (np.cumsum(is_wanted[order] & ~is_widest) <= MAX_OVERLAPPING)

    place = np.argsort(order)
    wanted, small = (np.flatnonzero(marks[order]) for marks in (is_wanted, is_small))
    atoms = _relevant_atoms(
        dataset, _CellLayout([table.split for table in all_tables], place, is_widest), wanted, small
    )
    unknown = suppress(atoms, wanted, np.union1d(small, place[np.flatnonzero(~is_public)]), int(is_public.sum()))[place]

    is_shown = (is_wanted & (unknown == 0)) | np.isin(rows, [0, len(dataset)])
    disclosure = np.select([is_shown, is_small], [Disclosure.SHOWN, Disclosure.TOO_SMALL], Disclosure.SHIELDING)
    unknown[~(is_wanted | is_small)] = np.nan
    own = (table_of == index for index in range(len(public), len(all_tables)))
    return {table: _with_host(table, disclosure[at], unknown[at]) for table, at in zip(tables, own, strict=True)}


def _largest_first(rows: np.ndarray, start: int) -> np.ndarray:
    return start + np.argsort(-rows[start:], kind="stable")


def _with_host(table: GroupTable, disclosure: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Pool the small groups into a large suppressed one, if their joint sum is derivable from published cells."""
    is_small = disclosure == Disclosure.TOO_SMALL
    is_large = table.rows >= max(MIN_HOST_ROWS, table.rows[is_small].sum() / MAX_POOLED_SHARE)
    can_host = (disclosure == Disclosure.SHIELDING) & is_large & (np.abs(unknown + unknown[is_small].sum()) < ZERO)
    disclosure[np.flatnonzero(can_host)[:1]] = Disclosure.ROUNDED
    return disclosure


class _CellLayout(NamedTuple):
    """Numbers the groups of several splits as the columns of one matrix."""

    splits: Sequence[Grouper]
    place: np.ndarray  # the column of each group, taking the splits end to end
    is_widest: np.ndarray  # a mask of the columns of the split with the most groups to show

    def columns(self, codes: Sequence[np.ndarray]) -> np.ndarray:
        starts = np.cumsum([0, *(split.size for split in self.splits[:-1])])
        return self.place.astype(np.int32)[np.column_stack(codes) + starts]

    def matrix(self, columns: np.ndarray) -> csr_array:
        starts = np.arange(len(columns) + 1) * len(self.splits)
        return csr_array((np.ones(columns.size), columns.flatten(), starts), shape=(len(columns), len(self.place)))


def _relevant_atoms(dataset: Dataset, layout: _CellLayout, wanted: np.ndarray, small: np.ndarray) -> Atoms:
    """Return a sample's atoms and those with high leverage on it, so that memory does not grow with the rows.

    The others have too little leverage to be in a leak, and add nothing to the rank.
    """
    if len(dataset) <= SEARCH_ROWS:
        return _atoms(dataset, dataset, layout)[1]
    sampled, sample = _atoms(dataset, dataset.sample(SEARCH_ROWS), layout)
    leverage = Leverage.of(sample, wanted)

    def is_relevant(keys: np.ndarray, columns: np.ndarray) -> np.ndarray:
        has_leverage = leverage(layout.matrix(columns)[:, wanted]) > 0
        return has_leverage | np.isin(keys, sampled) | np.isin(columns, small).any(axis=1)

    return _atoms(dataset, dataset, layout, is_relevant)[1]


def _atoms(
    dataset: Dataset,
    source: RowSource,
    layout: _CellLayout,
    is_relevant: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda keys, columns: np.ones(len(keys), bool),
) -> tuple[np.ndarray, Atoms]:
    """Return the atoms' hashes, in order, and the atoms."""
    minimum, column = dataset.card.privacy.min_group, person_column(dataset)

    def collect(rows: Rows) -> tuple[list[Any], ...]:
        """Return the atoms' hashes and columns, the hashes of the large atoms, and the people of the small ones."""
        key = np.zeros(len(rows), np.uint64)
        for split in layout.splits:
            key = splitmix64(key + split.remembered(rows).astype(np.uint64))
        atom, keys = pd.factorize(key)
        example = np.empty(len(keys), np.intp)
        example[atom] = np.arange(len(rows))
        columns = layout.columns([split.remembered(rows)[example] for split in layout.splits])
        kept, person = is_relevant(keys, columns), persons(rows, column)
        chosen = np.flatnonzero(kept[atom])
        if column:  # a person counts once in an atom
            chosen = chosen[~pd.Index(splitmix64(person[chosen]) + key[chosen]).duplicated()]
        is_large = np.bincount(atom[chosen], minlength=len(keys)) >= minimum
        chosen = chosen[~is_large[atom[chosen]]]
        pairs = pd.DataFrame({"key": key[chosen], "person": person[chosen]})
        return [keys[kept]], [columns[kept]], [keys[is_large]], [pairs]

    keys, columns, solid, pairs = source.fold(collect)
    distinct, first = np.unique(np.concatenate(keys), return_index=True)
    found = pd.concat(pairs).drop_duplicates()
    atom = np.searchsorted(distinct, found["key"])
    is_light = (np.bincount(atom)[atom] < minimum) & ~np.isin(found["key"], np.concatenate(solid))
    person, people = pd.factorize(found["person"][is_light])
    members = csr_array((np.ones(len(person)), (atom[is_light], person)), shape=(len(distinct), len(people)))
    return distinct, Atoms(layout.matrix(np.concatenate(columns)[first]), members, minimum, layout.is_widest)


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
