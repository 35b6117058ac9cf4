"""Splits cases into bands and groups that are large enough to disclose."""

from collections.abc import Callable

import numpy as np

from auditor.stats.binning import bin_of
from auditor.study.dataset import Dataset
from auditor.study.groups import Grouping, disclosure_of
from auditor.study.rows import Grouper, Rows


def min_disclosable_rows(dataset: Dataset, at_least: int = 1) -> int:
    """Return the number of rows that hold, on average, `privacy.min_group` people."""
    repeats = dataset.resampler.rows_per_unit if dataset.card.columns.entity else 1
    return max(at_least, int(np.ceil(dataset.card.privacy.min_group * repeats)))


def split_by_bands(starts: np.ndarray, value: Callable[[Rows], np.ndarray]) -> Grouper:
    """Return the split into bands of a value, given the bands' lower edges."""
    return Grouper(len(starts) + 1, lambda rows: bin_of(value(rows), starts))


def split_by_mask(mask: Callable[[Rows], np.ndarray]) -> Grouper:
    """Return the split into the rows outside a mask (group 0) and inside it (group 1)."""
    return Grouper(2, lambda rows: mask(rows).astype(np.intp))


def by_outcome(classes: int) -> Grouper:
    return Grouper(classes, lambda rows: rows.outcomes.actual.astype(np.intp))


def restrict_split(split: Grouper, chosen: Callable[[Rows], np.ndarray]) -> Grouper:
    """Restrict a split to the chosen rows. All other rows form one more group, the last."""
    return Grouper(split.size + 1, lambda rows: np.where(chosen(rows), split.codes(rows), split.size))


def largest_groups(grouping: Grouping, count: int, among: np.ndarray | None = None) -> list[int]:
    """Return the indices of the `count` largest groups, in ascending order."""
    order = np.argsort(-grouping.rows, kind="stable")
    return sorted((order if among is None else order[among[order]])[:count].tolist())


def positions_among(grouping: Grouping, groups: list[int]) -> np.ndarray:
    """Return each group's position in `groups`, or `len(groups)` if absent. A small group takes its host's."""
    place = np.full(grouping.size, len(groups))
    place[groups] = np.arange(len(groups))
    return place[grouping.host]


def disclosure(dataset: Dataset, split: Grouper, rows: np.ndarray) -> np.ndarray:
    """Return the `Disclosure` of a split's first `len(rows)` groups, where their total is also shown."""
    return disclosure_of(dataset, split)[: len(rows)]
