"""Map-reduce over the partitions of a table, with fine histograms in place of exact ranks where it is too large."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.distribution import Distribution

MAX_LEVELS, MIN_LEVELS = 16_384, 128
CELL_BUDGET = 2**18  # levels times groups, where that leaves enough levels
PROBABILITY_CLIP = 1e-7  # probabilities nearer to 0 or 1 than this share the outer levels
ValueReader = Callable[[Cases], tuple[np.ndarray, np.ndarray]]  # each case's value, and whether it is an event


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
