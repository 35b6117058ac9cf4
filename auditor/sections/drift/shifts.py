"""Bins a number or a category alike in two periods, and measures how it shifted."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auditor.analysis.banding import band_starts, fewest_rows
from auditor.analysis.views import without_predictions
from auditor.record.base import Interval
from auditor.sections.drift.periods import Periods
from auditor.sections.drift.results import Shift
from auditor.stats.binning import bin_of
from auditor.stats.metric import ROWS, extra
from auditor.stats.shift import stability, wasserstein
from auditor.stats.significance import bonferroni
from auditor.stats.sums import Sums
from auditor.study.dataset import Dataset
from auditor.study.rows import Rows, Split
from auditor.study.sampling import SEARCH_ROWS

DECILES = 10
ROWS_A_BIN = 20  # in the smaller set; thinner bins would measure chance
ROWS_A_LEVEL = 10
FEWEST_FOR_A_MEAN = 10  # rows
MOST_LEVELS = 100
ROUNDING = 1e-9  # standard deviations: what is left of the distance between equal columns
VALUE = extra("value")


@dataclass(frozen=True, eq=False)
class Numbers:
    """Bins at the reference's deciles. The last is for blanks and infinities."""

    read: Callable[[Rows], np.ndarray]
    edges: np.ndarray
    spread: float
    fewest: int  # the rows of the fewest people whose results may be shown

    @classmethod
    def of(cls, read: Callable[[Rows], np.ndarray], reference: Dataset, later: Dataset) -> "Numbers":
        sampled = (read(each.sample(SEARCH_ROWS)) for each in (reference, later))
        before, after = (values[np.isfinite(values)] for values in sampled)
        count = int(np.clip(min(len(before), len(after)) // ROWS_A_BIN, 2, DECILES))
        edges, both = band_starts(before, count), np.concatenate([before, after])
        if len(edges) < count - 1:  # a coarse number may take new values, which need bins of their own
            edges = band_starts(both, count)
        spread = float(before.std() if len(before) and np.ptp(before) else both.std())
        return cls(read, edges, spread, max(fewest_rows(each) for each in (reference, later)))

    def tally(self, periods: Periods) -> Sums:
        def codes(rows: Rows) -> np.ndarray:
            values = self.read(rows)
            return np.where(np.isfinite(values), bin_of(values, self.edges), len(self.edges) + 1)

        split = Split(len(self.edges) + 2, codes)
        return periods.tally([VALUE], split, lambda rows: rows.facts.with_extra(value=self.read(rows)))

    def _is_of_few(self, tally: Sums) -> bool:
        """Whether the mean would give a few people away. That of most of a set is shown, like its other results."""
        return tally.rows[:-1].sum() < max(FEWEST_FOR_A_MEAN, min(self.fewest, tally.rows.sum() / 2))

    def described(self, tallies: Sequence[Sums]) -> dict[str, Any]:
        if any(map(self._is_of_few, tallies)):
            return {"kind": "number", "distance": None}
        before, after = (np.array([each[ROWS][0, :-1], each[VALUE][0, :-1]]) for each in tallies)
        distance = wasserstein(self.edges, before, after)
        mean_before, mean_after = (totals.sum() / weights.sum() for weights, totals in (before, after))
        return {
            "kind": "number",
            "distance": distance / self.spread if self.spread else 0.0,
            "before": mean_before,
            "after": mean_after,
            "reshaped": bool(abs(mean_after - mean_before) + ROUNDING * self.spread < distance / 2),
        }


@dataclass(frozen=True, eq=False)
class Categories:
    """A bin for each value that is common in either set, then one for all the others, and one for blanks."""

    read: Callable[[Rows], pd.Categorical]
    levels: pd.Index
    showable: Collection[str]

    @classmethod
    def of(
        cls, read: Callable[[Rows], pd.Categorical], reference: Dataset, later: Dataset, showable: Collection[str]
    ) -> "Categories":
        samples = reference.sample(SEARCH_ROWS), later.sample(SEARCH_ROWS)
        before, after = (pd.Series(counts_of(read(rows)), dtype=float) / len(rows) for rows in samples)
        expected = before.add(after, fill_value=0).sort_index() / 2 * min(map(len, samples))
        common = expected.sort_values(ascending=False, kind="stable").head(MOST_LEVELS)
        return cls(read, common.index[: max((common >= ROWS_A_LEVEL).sum(), 1)], showable)

    def tally(self, periods: Periods) -> Sums:
        def codes(rows: Rows) -> np.ndarray:
            labels, other = self.read(rows), len(self.levels)
            return np.append(self.levels.get_indexer(labels.categories) % (other + 1), other + 1)[labels.codes]

        return periods.tally([ROWS], Split(len(self.levels) + 2, codes), without_predictions)

    def described(self, tallies: Sequence[Sums]) -> dict[str, Any]:
        before, after = (each.shares()[0] for each in tallies)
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
    tallies = [bins.tally(before), bins.tally(after)]
    found = stability(*tallies)
    blank_before, blank_after = (each.shares()[0, -1] for each in tallies)
    return Shift(
        psi=Interval(value=found.value, low=found.low, high=found.high),
        by_chance=found.by_chance,
        p_value=bonferroni(found.p_value, compared),
        blank_before=blank_before,
        blank_after=blank_after,
        **bins.described(tallies),
    )
