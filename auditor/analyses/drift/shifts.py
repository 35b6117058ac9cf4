"""Bins a number or a category alike in two periods, and measures how it shifted."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from auditor.analyses.banding import band_starts
from auditor.analyses.drift.periods import Codes, Periods
from auditor.analyses.views import without_predictions
from auditor.record.base import Interval
from auditor.record.sections.drift import Shift
from auditor.stats.binning import bin_of
from auditor.stats.merging import add
from auditor.stats.metric import ROWS
from auditor.stats.shift import stability, wasserstein
from auditor.study.rows import Rows, Split

DECILES = 10
ROWS_A_BIN = 20  # in the smaller set; thinner bins would measure chance
ROWS_A_LEVEL = 10
MOST_LEVELS = 100


@dataclass(frozen=True, eq=False)
class Numbers:
    """Bins at the reference's deciles. The last is for blanks and infinities."""

    read: Codes
    edges: np.ndarray
    spread: float

    @classmethod
    def of(cls, read: Codes, reference: Rows, later: Rows) -> "Numbers":
        before, after = (values[np.isfinite(values)] for values in (read(reference), read(later)))
        count = int(np.clip(min(len(before), len(after)) // ROWS_A_BIN, 2, DECILES))
        edges, both = band_starts(before, count), np.concatenate([before, after])
        if len(edges) < count - 1:  # a coarse number may take new values, which need bins of their own
            edges = band_starts(both, count)
        return cls(read, edges, float(before.std() if len(before) and np.ptp(before) else both.std()))

    @property
    def split(self) -> Split:
        return Split(len(self.edges) + 2, lambda rows: self._codes(self.read(rows)))

    def _codes(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(values), bin_of(values, self.edges), len(self.edges) + 1)

    def described(self, periods: Sequence[Periods], in_bins: Sequence[np.ndarray]) -> dict[str, Any]:
        before, after = (np.array([own[:-1], self._totals(each)]) for each, own in zip(periods, in_bins, strict=True))
        distance = wasserstein(self.edges, before, after)
        means = {"before": before[1].sum() / before[0].sum(), "after": after[1].sum() / after[0].sum()}
        known = min(before[0].sum(), after[0].sum()) * min(sum(map(len, each.codes)) for each in periods)
        if known < ROWS_A_LEVEL:  # the mean of a few people gives them away
            return {"kind": "number", "distance": None}
        means["reshaped"] = bool(abs(means["after"] - means["before"]) < distance / 2)
        return {"kind": "number", "distance": distance / self.spread if self.spread else 0.0, **means}

    def _totals(self, periods: Periods) -> np.ndarray:
        """The weighted sum of the values in each bin, over the weight of all the rows."""
        size = len(self.edges) + 2

        def summed(chosen: Codes) -> Callable[[Rows], tuple[np.ndarray, float]]:
            def count(rows: Rows) -> tuple[np.ndarray, float]:
                values, weights = self.read(rows), rows.outcomes.weights * (chosen(rows) >= 0)
                return np.bincount(self._codes(values), values * weights, size)[:-1], weights.sum()

            return count

        totals, weight = reduce(add, (dataset.fold(summed(chosen)) for dataset, chosen in periods.codes.items()))
        return totals / weight


@dataclass(frozen=True, eq=False)
class Categories:
    """A bin for each value that is common in either set, then one for all the others, and one for blanks."""

    read: Callable[[Rows], pd.Categorical]
    levels: pd.Index
    showable: Collection[str]

    @classmethod
    def of(
        cls, read: Callable[[Rows], pd.Categorical], reference: Rows, later: Rows, showable: Collection[str]
    ) -> "Categories":
        before, after = (pd.Series(counts_of(read(rows)), dtype=float) / len(rows) for rows in (reference, later))
        expected = before.add(after, fill_value=0).sort_index() / 2 * min(len(reference), len(later))
        common = expected.sort_values(ascending=False, kind="stable").head(MOST_LEVELS)
        return cls(read, common.index[: max((common >= ROWS_A_LEVEL).sum(), 1)], showable)

    @property
    def split(self) -> Split:
        def codes(rows: Rows) -> np.ndarray:
            labels, other = self.read(rows), len(self.levels)
            return np.append(self.levels.get_indexer(labels.categories) % (other + 1), other + 1)[labels.codes]

        return Split(len(self.levels) + 2, codes)

    def described(self, periods: Sequence[Periods], in_bins: Sequence[np.ndarray]) -> dict[str, Any]:
        before, after = in_bins
        moved = np.abs(after - before)
        found = {"kind": "category", "distance": moved.sum() / 2}
        if not (named := [index for index, level in enumerate(self.levels) if level in self.showable]):
            return found
        most = max(named, key=lambda index: (round(moved[index], 9), after[index] - before[index]))
        return found | {"level": self.levels[most], "before": before[most], "after": after[most]}


def counts_of(labels: pd.Categorical) -> dict[str, int]:
    counts = np.bincount(labels.codes.astype(np.intp) + 1, minlength=len(labels.categories) + 1)[1:]
    return dict(zip(labels.categories[counts > 0], counts[counts > 0].tolist(), strict=True))


def shift_of(bins: Numbers | Categories, before: Periods, after: Periods, compared: int = 1) -> Shift:
    """Over every row. The p-value is corrected for the `compared` columns."""
    tallies = [each.tally([ROWS], bins.split, without_predictions) for each in (before, after)]
    found, in_bins = stability(*tallies), [each.shares()[0] for each in tallies]
    return Shift(
        psi=Interval(value=found.value, low=found.low, high=found.high),
        by_chance=found.by_chance,
        p_value=min(found.p_value * compared, 1.0),
        blank_before=in_bins[0][-1],
        blank_after=in_bins[1][-1],
        **bins.described((before, after), in_bins),
    )
