"""The groups that the values of one or more columns form."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.study.dataset import Dataset
from auditor.study.intersections import choose_intersections
from auditor.study.levels import Levels, levels_of
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure, derived_columns, hosts, impersonal_columns, people_in
from auditor.study.rows import Rows, Split
from auditor.study.withholding import Breakdown, Published, withhold

MOST_GROUPS = 100_000


@dataclass(frozen=True, eq=False)
class Grouping(Split):
    """Only groups that have rows are listed."""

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
        """Marks the groups whose results may be shown, once their cases are pooled by `host`."""
        return self.disclosure <= Disclosure.ROUNDED


class _Groups(NamedTuple):
    """A grouping before it is known what it withholds."""

    columns: tuple[str, ...]
    groups: list[dict[str, str]]
    table: Breakdown

    def disclosed(self, disclosure: np.ndarray) -> Grouping:
        split = self.table.split
        return Grouping(split.size, split.remembered, self.columns, self.groups, self.table.rows, disclosure)


@memoize
def grouping_of(dataset: Dataset, columns: tuple[str, ...]) -> Grouping:
    """The groups of one column, or of an intersection. What they withhold does not depend on what else has run."""
    found = _groups_of(dataset, columns)
    if set(columns) <= set(impersonal_columns(dataset)):
        return found.disclosed(np.full(len(found.groups), Disclosure.SHOWN))
    published = _by_column(dataset)
    if found.table not in published:
        published = _published(dataset)
    if found.table not in published:
        published = withhold(dataset, [found.table], published)
    return found.disclosed(published[found.table])


def grouping_by(dataset: Dataset, named: dict[str, Levels]) -> Grouping:
    """The groups that some levels form, such as periods. They give way to the card's groups."""
    found = _groups_by(dataset, named)
    return found.disclosed(withhold(dataset, [found.table], _published(dataset))[found.table])


def disclosure_of(dataset: Dataset, split: Split) -> np.ndarray:
    """The Disclosure of each group of any other split, such as a slice. They give way to the card's groups."""
    table = Breakdown.of(dataset, split)
    how = withhold(dataset, [table], _published(dataset))[table]
    return np.where(how == Disclosure.ROUNDED, Disclosure.SHIELDING, how)  # only a Grouping pools its cases


@memoize
def _by_column(dataset: Dataset) -> Published:
    """What is withheld in all the columns by which the card has this set broken down."""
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
def _published(dataset: Dataset) -> Published:
    """Those columns, and then the intersections of the test set, each giving way to the coarser tables."""
    published = dict(_by_column(dataset))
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
    if len(counts) > MOST_GROUPS:
        raise InputError(
            f"{dataset.name}: {' and '.join(map(repr, columns))} would form {len(counts):,} groups, and the limit is "
            f"{MOST_GROUPS:,}. Group by a coarser column."
        )
    present = pd.Index(sorted(counts))
    place_of = present.get_indexer
    if (possible := prod(shape)) < MOST_GROUPS:  # a table is quicker than hashing; other sets may hold any group
        place_of = present.get_indexer(np.arange(possible)).take
    split = Split(len(present), lambda rows: place_of(combination(rows)))
    coordinates = np.column_stack(np.unravel_index(present.to_numpy(), shape))
    groups = [{c: each.labels[i] for c, each, i in zip(columns, levels, place, strict=True)} for place in coordinates]
    rows = np.array([counts[each] for each in present])
    return _Groups(
        columns, groups, Breakdown(split, rows, people_in(dataset, split, rows, dataset.card.privacy.min_group))
    )
