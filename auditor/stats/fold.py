"""The cases of a table, which may come in parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.distribution import Distribution
from auditor.stats.histogram import Grid

Over = Callable[[Cases], tuple[np.ndarray, np.ndarray]]  # each case's value, and whether it is an event


@dataclass(frozen=True)
class Fold:
    """`fold(count)` calls `count` with the cases and group codes of each part, and adds up what it returns."""

    run: Callable[[Callable[[Cases, np.ndarray], Any]], Any]
    groups: int = 1
    sample: Cases | None = None  # given for a table that is too large for exact ranks

    def __call__(self, count: Callable[[Cases, np.ndarray], Any]) -> Any:
        return self.run(count)

    def distributions(self, overs: Sequence[Over]) -> Sequence[Distribution]:
        groups = self.groups
        if self.sample is None:
            return self(lambda c, group: tuple(Distribution.of(*over(c), c.weights, group, groups) for over in overs))
        grids = [(Grid.of(over(self.sample)[0], groups), over) for over in overs]
        counted = self(lambda c, group: tuple(grid.count(*over(c), c.weights, group, groups) for grid, over in grids))
        return [grid.distribution(histogram, groups) for (grid, _), histogram in zip(grids, counted, strict=True)]

    def auc_error_bound(self) -> float:
        """The most that a histogram can move the ROC AUC: half the share of pairs that it alone makes ties of."""
        (scores,) = self.distributions([lambda cases: (cases.score, cases.actual)])

        def moved(cases: Cases, group: np.ndarray) -> np.ndarray:
            cell = scores.locate(cases.score, group)
            return np.bincount(cell, ~np.isclose(cases.score, scores.value[cell], 1e-9, 0), len(scores.value))

        tied = (scores.events * scores.others)[self(moved) > 0].sum()
        return float(tied / (scores.events.sum() * scores.others.sum()) / 2)
