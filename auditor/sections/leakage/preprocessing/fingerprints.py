"""A mean or a quantile of each column, and the unions of sets that give those very values."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from auditor.stats.merging import add
from auditor.study.dataset import Dataset
from auditor.study.study import Study

SAME = 2e-7  # values this close, as a share, are one value in single precision
CLOSE = 1e-4  # of the distance between two sets' means
MEAN, MEDIAN = None, 0.5


@dataclass(frozen=True)
class Tally:
    """For each column. These add over sets and their parts, which a median itself does not."""

    known: np.ndarray
    total: np.ndarray
    size: np.ndarray  # the sum of the absolute values
    below: np.ndarray  # the values under the fingerprint's
    at: np.ndarray

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: values + getattr(other, name) for name, values in vars(self).items()})

    @property
    def mean(self) -> np.ndarray:
        return self.total / self.known


Tallies = dict[str, Tally]  # by role


class Fingerprint(NamedTuple):
    values: np.ndarray
    quantile: float | None  # or MEAN

    def tally(self, columns: Iterable[np.ndarray]) -> Tally:
        counted = [_count(column[np.isfinite(column)], own) for column, own in zip(columns, self.values, strict=True)]
        return Tally(*np.transpose(counted))

    def fits(self, rows: Tally, tolerance: np.ndarray | float = 0) -> np.ndarray:
        """For each column, whether its value is what these rows give."""
        if self.quantile is MEAN:
            agrees = np.abs(rows.mean - self.values) <= tolerance
        else:
            place, may_lie_between = self.quantile * rows.known, self.quantile == MEDIAN
            agrees = (rows.below <= place) & (place <= rows.below + rows.at) & ((rows.at > 0) | may_lie_between)
        return agrees | (rows.known == 0) | np.isnan(self.values)


def _count(known: np.ndarray, value: float) -> np.ndarray:
    slack = SAME * abs(value)
    below, up_to = np.count_nonzero(known < value - slack), np.count_nonzero(known <= value + slack)
    return np.array([len(known), known.sum(), np.abs(known).sum(), below, up_to - below])


def tolerance_of(tallies: Tallies) -> np.ndarray:
    """How near a mean must be: far nearer than the two sets' means are to each other."""
    train, test = tallies["train"], tallies["test"]
    return CLOSE * np.nan_to_num(np.abs(train.mean - test.mean)) + SAME * train.size / train.known.clip(1)


def development_sets(study: Study) -> dict[str, Dataset]:
    """By role, those that a step may have been fitted on."""
    have = {role: dataset for role, dataset in study.sets.items() if set(study.features) <= set(dataset.columns)}
    return {role: dataset for role, dataset in have.items() if role != "monitoring"}


def unions(roles: Iterable[str], *, with_test: bool) -> list[tuple[str, ...]]:
    """The largest first."""
    others = [role for role in roles if role != "test"]
    chosen = [each for count in range(len(others), 0, -1) for each in combinations(others, count)]
    return [(*each, "test") for each in (*chosen, ())] if with_test else chosen


def pools(tallies: Tallies, *, with_test: bool) -> list[Tally]:
    """The tally of each union."""
    return [reduce(add, (tallies[role] for role in roles)) for roles in unions(tallies, with_test=with_test)]
