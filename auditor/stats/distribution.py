"""The distribution of a value by group and outcome, from which rank and fitted statistics are computed.

It is exact in memory, and a fine histogram where the table is too large for exact ranks.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from auditor.stats.binning import starts_of_runs

MAX_LEVELS, MIN_LEVELS = 16_384, 128
CELL_BUDGET = 2**18  # levels times groups, where that leaves enough levels
PROBABILITY_CLIP = 1e-7  # probabilities nearer to 0 or 1 than this share the outer levels


@dataclass(frozen=True, eq=False)
class Distribution:
    """One cell per distinct value in each group, sorted by group and value. `+` merges those of two partitions."""

    groups: int
    group: np.ndarray
    value: np.ndarray
    events: np.ndarray  # the weight of the cell's positive cases
    others: np.ndarray  # the weight of the rest
    rows: np.ndarray
    cell_of_row: np.ndarray | None  # None once partitions are merged

    @classmethod
    def of(cls, value: np.ndarray, is_event: np.ndarray, weight: np.ndarray, group: np.ndarray, groups: int) -> Self:
        events, others = weight * (is_event if is_event.ndim == 2 else np.array([is_event, 1.0 - is_event]))
        return cls._collect(groups, group, value, events, others, np.ones(len(value)))

    @classmethod
    def _collect(cls, groups: int, group: np.ndarray, value: np.ndarray, *amounts: np.ndarray) -> Self:
        order = np.argsort(value)
        if groups > 1:  # small integers sort in linear time
            order = order[np.argsort(group.astype(np.min_scalar_type(groups))[order], kind="stable")]
        group, value = group[order], value[order]
        starts = starts_of_runs(value, group)
        cell = np.empty(len(order), np.intp)
        cell[order] = np.cumsum(starts) - 1
        events, others, rows = (np.bincount(cell, amount) for amount in amounts)
        return cls(groups, group[starts], value[starts], events, others, rows, cell)

    def __add__(self, other: Self) -> Self:
        names = ("group", "value", "events", "others", "rows")
        joined = (np.concatenate([getattr(self, name), getattr(other, name)]) for name in names)
        return replace(self._collect(self.groups, *joined), cell_of_row=None)

    def locate(self, value: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Return the cell of each row of one partition."""
        if self.cell_of_row is not None:
            return self.cell_of_row
        return np.searchsorted(self.group + 1j * self.value, group + 1j * value)  # complex numbers sort as pairs

    @cached_property
    def weight(self) -> np.ndarray:
        return self.events + self.others

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.searchsorted(self.group, np.arange(self.groups + 1))

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.diff(self._bounds)

    def by_group(self, reduce: np.ufunc, values: np.ndarray, empty: float = np.nan) -> np.ndarray:
        """Reduce the cells of each group to one value."""
        present = self._sizes > 0
        result = np.full(self.groups, empty)
        result[present] = reduce.reduceat(values, self._bounds[:-1][present])
        return result

    def total(self, values: np.ndarray) -> np.ndarray:
        return self.by_group(np.add, values, 0.0)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Broadcast one value per group to the group's cells."""
        return values if self.groups == 1 else values.repeat(self._sizes)

    def up_to(self, values: np.ndarray) -> np.ndarray:
        """Return the inclusive cumulative sum within each group."""
        running = np.zeros(len(values) + 1)
        np.cumsum(values, out=running[1:])
        return running[1:] - self.spread(running[self._bounds[:-1]])

    def share_up_to(self, values: np.ndarray) -> np.ndarray:
        """Return the cumulative share within each group."""
        return self.up_to(values) / self.spread(self.total(values))

    def lowest(self, where: np.ndarray) -> np.ndarray:
        """Return each group's lowest value among the masked cells; infinite where there is none."""
        return self.by_group(np.minimum, np.where(where, self.value, np.inf), np.inf)

    def highest(self, where: np.ndarray) -> np.ndarray:
        return self.by_group(np.maximum, np.where(where, self.value, -np.inf), -np.inf)


@dataclass(frozen=True)
class HistogramGrid:
    """Equal-width histogram bins ("levels"), on the logit scale for probabilities and an arcsinh scale otherwise."""

    levels: int
    centre: float | None  # none for probabilities
    width: float = 1.0
    ends: tuple[float, float] = (0.0, 1.0)

    @classmethod
    def of(cls, sample: np.ndarray, groups: int) -> Self:
        levels = int(np.clip(CELL_BUDGET // groups, MIN_LEVELS, MAX_LEVELS))
        lowest, low, middle, high, highest = np.quantile(sample, [0, 0.25, 0.5, 0.75, 1])
        grid = (
            cls(levels, None) if lowest >= 0 and highest <= 1 else cls(levels, middle, high - low or sample.std() or 1)
        )
        start, end = grid._scaled(np.array([lowest, highest]))
        return replace(grid, ends=(start - 0.5, end + 0.5))

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if self.centre is not None:
            return np.arcsinh((values - self.centre) / self.width)
        inner = values.clip(PROBABILITY_CLIP, 1 - PROBABILITY_CLIP)
        inner /= 1 - inner
        return np.log(inner, out=inner)

    def cell(self, values: np.ndarray, group: np.ndarray) -> np.ndarray:
        start, end = self.ends
        level = self._scaled(values)  # in place from here, since every row of a large table passes many times
        level -= start
        level *= self.levels / (end - start)
        return group * self.levels + level.clip(0, self.levels - 1, out=level).astype(np.intp)

    def count(
        self, value: np.ndarray, is_event: np.ndarray, weight: np.ndarray, group: np.ndarray, groups: int
    ) -> np.ndarray:
        """Return the histogram of one partition. Histograms of partitions can be summed."""
        cell, size = self.cell(value, group), groups * self.levels
        if is_event.ndim == 2:
            by_outcome = np.array([np.bincount(cell, weight * mass, size) for mass in is_event[::-1]])
        else:
            by_outcome = np.bincount(cell + size * (is_event > 0), weight, 2 * size).reshape(2, size)
        return np.array([*by_outcome, np.bincount(cell, minlength=size), np.bincount(cell, value, size)])

    def distribution(self, histogram: np.ndarray, groups: int) -> "BinnedDistribution":
        """Return the histogram as a distribution, with each level at the mean of its values."""
        occupied = histogram[2] > 0
        others, events, rows, total = histogram[:, occupied]
        group = np.flatnonzero(occupied) // self.levels
        return BinnedDistribution(
            groups, group, total / rows, events, others, rows, None, self, np.cumsum(occupied) - 1
        )


@dataclass(frozen=True, eq=False)
class BinnedDistribution(Distribution):
    grid: HistogramGrid
    place_of_level: np.ndarray

    def locate(self, value: np.ndarray, group: np.ndarray) -> np.ndarray:
        return self.place_of_level[self.grid.cell(value, group)]
