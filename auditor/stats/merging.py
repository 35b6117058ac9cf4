"""Map-reduce over the partitions of a table, and the rules by which their results are merged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from auditor.stats.binning import starts_of_runs
from auditor.stats.cases import Cases
from auditor.stats.distribution import Distribution, HistogramGrid

ValueReader = Callable[[Cases], tuple[np.ndarray, np.ndarray]]  # each case's value, and whether it is an event


def add(first: Any, second: Any) -> Any:
    """Merge two results: dicts by key, tuples by position, and anything else with `+`, so lists are concatenated."""
    if isinstance(first, dict):
        return first | {key: add(first[key], value) if key in first else value for key, value in second.items()}
    if isinstance(first, tuple):
        return tuple(map(add, first, second))
    return first + second


@dataclass(frozen=True, eq=False)
class Distinct:
    """A sorted set of values. `+` is union."""

    values: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        ordered = np.sort(values)
        return cls(ordered[starts_of_runs(ordered)])

    def __add__(self, other: Self) -> Self:
        merged = np.sort(np.concatenate([self.values, other.values]), kind="stable")  # linear, for two sorted runs
        return type(self)(merged[starts_of_runs(merged)])

    def __len__(self) -> int:
        return len(self.values)

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Return a mask of the `values` that are in the set."""
        if not len(self):
            return np.zeros(len(values), bool)
        order, places = np.argsort(values), np.empty(len(values), np.intp)
        places[order] = np.searchsorted(self.values, values[order])  # in order, the search stays in the cache
        return self.values[places.clip(max=len(self) - 1)] == values


@dataclass(frozen=True)
class MapReduce:
    """A map-reduce (not a cross-validation fold): `fold(count)` sums `count(cases, group)` over the partitions."""

    run: Callable[[Callable[[Cases, np.ndarray], Any]], Any]
    groups: int = 1
    sample: Cases | None = None  # given for a table that is too large for exact ranks

    def __call__(self, count: Callable[[Cases, np.ndarray], Any]) -> Any:
        return self.run(count)

    def distributions(self, overs: Sequence[ValueReader]) -> Sequence[Distribution]:
        """Return the distribution of each value: exact in memory, and binned otherwise."""
        groups = self.groups
        if self.sample is None:
            return self(lambda c, group: tuple(Distribution.of(*over(c), c.weights, group, groups) for over in overs))
        grids = [(HistogramGrid.of(over(self.sample)[0], groups), over) for over in overs]
        counted = self(lambda c, group: tuple(grid.count(*over(c), c.weights, group, groups) for grid, over in grids))
        return [grid.distribution(histogram, groups) for (grid, _), histogram in zip(grids, counted, strict=True)]

    def auc_error_bound(self) -> float:
        """Return a bound on the ROC AUC's error from binning: half the share of pairs that binning makes tied."""
        (scores,) = self.distributions([lambda cases: (cases.score, cases.actual)])

        def moved(cases: Cases, group: np.ndarray) -> np.ndarray:
            cell = scores.locate(cases.score, group)
            return np.bincount(cell, ~np.isclose(cases.score, scores.value[cell], 1e-9, 0), len(scores.value))

        tied = (scores.events * scores.others)[self(moved) > 0].sum()
        return float(tied / (scores.events.sum() * scores.others.sum()) / 2)
