"""Merges the results of a table's partitions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np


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


def starts_of_runs(*ordered: np.ndarray) -> np.ndarray:
    """Return a mask of the first position and of each at which any of the arrays changes."""
    starts = np.ones(len(ordered[0]), bool)
    starts[1:] = np.logical_or.reduce([values[1:] != values[:-1] for values in ordered])
    return starts
