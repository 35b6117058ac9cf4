"""The groups that the values of one or more columns form."""

from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.study.dataset import Dataset
from auditor.study.levels import Levels, levels_of
from auditor.study.once import once
from auditor.study.privacy import Disclosure, disclosure_of, hosts, people_in
from auditor.study.rows import Rows, Split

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


@once
def grouping_of(dataset: Dataset, columns: tuple[str, ...]) -> Grouping:
    return grouping_by(dataset, {column: levels_of(dataset, column) for column in columns})


def grouping_by(dataset: Dataset, named: dict[str, Levels]) -> Grouping:
    """The groups that some levels form. Where there are several, each must be a column's."""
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

    minimum = dataset.card.privacy.min_group
    if set(columns) <= set(dataset.exempt_from_privacy):
        disclosure = np.full(len(groups), Disclosure.SHOWN)
    else:
        totals = [_hidden_totals(dataset, columns, groups, without) for without in columns]
        disclosure = disclosure_of(coordinates, rows, people_in(dataset, split, rows, minimum), minimum, totals)
    return Grouping(split.size, split.remembered, columns, groups, rows, disclosure)


def _hidden_totals(
    dataset: Dataset, columns: tuple[str, ...], groups: list[dict[str, str]], without: str
) -> np.ndarray:
    """Marks the groups that, summed over one column, make a group whose own results are not shown in full."""
    others = tuple(column for column in columns if column != without)
    if not others:
        return np.zeros(len(groups), bool)
    coarser = grouping_of(dataset, others)
    hidden = {tuple(group.values()) for group, how in zip(coarser.groups, coarser.disclosure, strict=True) if how}
    return np.array([tuple(group[column] for column in others) in hidden for group in groups])
