"""A fine histogram, which stands in for the exact distribution where a table is too large to hold."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from auditor.stats.distribution import Distribution

MOST_LEVELS, FEWEST_LEVELS = 16_384, 128
CELLS = 2**18  # levels times groups, where that leaves enough levels
CERTAIN = 1e-7  # probabilities nearer to 0 or 1 than this share the outer levels


@dataclass(frozen=True)
class Grid:
    """Even steps on a scale that is fine where values crowd: the log odds, or the distance from the median."""

    levels: int
    centre: float | None  # none for probabilities
    width: float = 1.0
    ends: tuple[float, float] = (0.0, 1.0)

    @classmethod
    def of(cls, sample: np.ndarray, groups: int) -> Self:
        levels = int(np.clip(CELLS // groups, FEWEST_LEVELS, MOST_LEVELS))
        lowest, low, middle, high, highest = np.quantile(sample, [0, 0.25, 0.5, 0.75, 1])
        grid = (
            cls(levels, None) if lowest >= 0 and highest <= 1 else cls(levels, middle, high - low or sample.std() or 1)
        )
        start, end = grid._scaled(np.array([lowest, highest]))
        return replace(grid, ends=(start - 0.5, end + 0.5))

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if self.centre is not None:
            return np.arcsinh((values - self.centre) / self.width)
        inner = values.clip(CERTAIN, 1 - CERTAIN)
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
        """The histogram of one part of a table. Those of several parts add."""
        cell, size = self.cell(value, group), groups * self.levels
        by_outcome = np.bincount(cell + size * (is_event > 0), weight, 2 * size).reshape(2, size)
        return np.array([*by_outcome, np.bincount(cell, minlength=size), np.bincount(cell, value, size)])

    def distribution(self, histogram: np.ndarray, groups: int) -> "Binned":
        """Each level stands at the mean of its values."""
        occupied = histogram[2] > 0
        others, events, rows, total = histogram[:, occupied]
        group = np.flatnonzero(occupied) // self.levels
        return Binned(groups, group, total / rows, events, others, rows, None, self, np.cumsum(occupied) - 1)


@dataclass(frozen=True, eq=False)
class Binned(Distribution):
    grid: Grid
    place_of_level: np.ndarray

    def locate(self, value: np.ndarray, group: np.ndarray) -> np.ndarray:
        return self.place_of_level[self.grid.cell(value, group)]
