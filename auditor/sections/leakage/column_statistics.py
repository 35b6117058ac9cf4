"""Tests which union of sets has a given mean or quantile in each column, in one pass over partitions."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from auditor.sections.leakage.thresholds import FLOAT32_RTOL, MEAN_TOLERANCE
from auditor.stats.merging import add
from auditor.study.dataset import Dataset
from auditor.study.study import Study

MEAN, MEDIAN = None, 0.5


@dataclass(frozen=True)
class ColumnSums:
    """Counts and sums for each column. Unlike a median, they add up over sets and partitions."""

    known: np.ndarray  # the count of finite values
    total: np.ndarray
    size: np.ndarray  # the sum of the absolute values
    below: np.ndarray  # the count of values below the statistic
    at: np.ndarray  # and equal to it

    def __add__(self, other: "ColumnSums") -> "ColumnSums":
        return ColumnSums(**{name: values + getattr(other, name) for name, values in vars(self).items()})

    @property
    def mean(self) -> np.ndarray:
        return self.total / self.known


SumsByRole = dict[str, ColumnSums]


class ColumnStatistic(NamedTuple):
    """The mean or a quantile of each column, as a scaler or an imputer stores it."""

    values: np.ndarray
    quantile: float | None  # or MEAN

    def summarise(self, columns: Iterable[np.ndarray]) -> ColumnSums:
        counted = [_count(column[np.isfinite(column)], own) for column, own in zip(columns, self.values, strict=True)]
        return ColumnSums(*np.transpose(counted))

    def matches(self, rows: ColumnSums, tolerance: np.ndarray | float = 0) -> np.ndarray:
        """Return, for each column, whether these rows give the stored value."""
        if self.quantile is MEAN:
            agrees = np.abs(rows.mean - self.values) <= tolerance
        else:
            place, may_lie_between = self.quantile * rows.known, self.quantile == MEDIAN
            agrees = (rows.below <= place) & (place <= rows.below + rows.at) & ((rows.at > 0) | may_lie_between)
        return agrees | (rows.known == 0) | np.isnan(self.values)


def _count(known: np.ndarray, value: float) -> np.ndarray:
    slack = FLOAT32_RTOL * abs(value)
    below, up_to = np.count_nonzero(known < value - slack), np.count_nonzero(known <= value + slack)
    return np.array([len(known), known.sum(), np.abs(known).sum(), below, up_to - below])


def mean_tolerance(sums: SumsByRole) -> np.ndarray:
    """Return how close a mean must be to match: far closer than the training and test means are to each other."""
    train, test = sums["train"], sums["test"]
    return MEAN_TOLERANCE * np.nan_to_num(
        np.abs(train.mean - test.mean)
    ) + FLOAT32_RTOL * train.size / train.known.clip(1)


def development_sets(study: Study) -> dict[str, Dataset]:
    """Return, by role, the sets that a step may have been fitted on."""
    have = {role: dataset for role, dataset in study.sets.items() if set(study.features) <= set(dataset.columns)}
    return {role: dataset for role, dataset in have.items() if role != "monitoring"}


def role_unions(roles: Iterable[str], *, with_test: bool) -> list[tuple[str, ...]]:
    """Return the combinations of roles that include, or exclude, the test set. The largest comes first."""
    others = [role for role in roles if role != "test"]
    chosen = [each for count in range(len(others), 0, -1) for each in combinations(others, count)]
    return [(*each, "test") for each in (*chosen, ())] if with_test else chosen


def union_sums(sums: SumsByRole, *, with_test: bool) -> list[ColumnSums]:
    """Return the sums of each of the `role_unions`."""
    return [reduce(add, (sums[role] for role in roles)) for roles in role_unions(sums, with_test=with_test)]
