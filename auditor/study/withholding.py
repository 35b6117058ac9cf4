"""Decides which groups' results are withheld, for all the tables of a set together (see `stats.suppression`)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from auditor.stats.resampling import splitmix64
from auditor.stats.suppression import ZERO, Atoms, Leverage, suppress
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.privacy import Disclosure, people_in, person_column, persons
from auditor.study.rows import WHOLE, Grouper, Rows, RowSource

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
    is_wanted[order] &= _within_budget(table_of[order], is_wanted[order])

    place = np.argsort(order)
    wanted, small = (np.flatnonzero(marks[order]) for marks in (is_wanted, is_small))
    atoms = _relevant_atoms(dataset, _CellLayout([table.split for table in all_tables], place), wanted, small)
    unknown = suppress(atoms, wanted, np.union1d(small, place[np.flatnonzero(~is_public)]), int(is_public.sum()))[place]

    is_shown = (is_wanted & (unknown == 0)) | np.isin(rows, [0, len(dataset)])
    disclosure = np.select([is_shown, is_small], [Disclosure.SHOWN, Disclosure.TOO_SMALL], Disclosure.SHIELDING)
    unknown[~(is_wanted | is_small)] = np.nan
    own = (table_of == index for index in range(len(public), len(all_tables)))
    return {table: _with_host(table, disclosure[at], unknown[at]) for table, at in zip(tables, own, strict=True)}


def _largest_first(rows: np.ndarray, start: int) -> np.ndarray:
    return start + np.argsort(-rows[start:], kind="stable")


def _within_budget(table_of: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    """Return a mask of the cells that fit in the computing budget. The others are withheld."""
    is_widest = table_of == np.bincount(table_of[is_wanted]).argmax()
    return is_widest | (np.cumsum(is_wanted & ~is_widest) <= MAX_OVERLAPPING)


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
    return distinct, Atoms(layout.matrix(np.concatenate(columns)[first]), members, minimum)
