"""Compares groups on a metric, and keeps the gaps that are both significant and material."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from auditor.record.base import Group
from auditor.stats.contrasts import cautious_p_value
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import Metric, Term
from auditor.stats.significance import holm
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping

# The family-wise level of each search. In a small group any significant gap is also large, so this alone sets the rate
# of false alarms. docs/subgroups.md gives the simulated rate.
SEARCH_ALPHA = 0.002


class Compared(NamedTuple):
    """Each group against its comparator. Sizes are positive on the worse side, and NaN where nothing was tested."""

    own: Estimates
    other: Estimates
    gap: Estimates
    p_value: np.ndarray  # two-sided, uncorrected
    size: np.ndarray
    least_size: np.ndarray  # at the near end of the gap's interval
    most_size: np.ndarray  # at the far end

    def is_suspect(self, limit: float) -> np.ndarray:
        """Mark the material gaps whose intervals exclude zero. They deny a pass, whatever a correction says."""
        return (self.size >= limit) & (self.least_size > 0)


@dataclass(frozen=True, eq=False)
class Contrast:
    """How to compare groups on one metric."""

    metric: Metric
    worse: int  # the sign of a gap that counts; 0 for both
    size: Callable[[np.ndarray, Sums, Sums], np.ndarray]  # of a gap, given the groups' sums and their comparators'
    can_judge: Callable[[Sums], np.ndarray]
    null_variance: Callable[[Sums, Sums], np.ndarray] | None = None  # of the gap, where theory gives one
    also_reads: tuple[Term, ...] = ()  # beside the metric's terms

    def __call__(self, sums: Sums, others: Sums) -> Compared:
        own, other = sums.measure(self.metric), others.measure(self.metric)
        gap = difference(own, other, independent=sums.resampler.rows_per_unit == 1)
        null_error = np.sqrt(self.null_variance(sums, others)) if self.null_variance else 0
        if self.metric.is_share:  # Newcombe's interval and the pooled z-test, neither of which depends on the seed
            p_value = np.fmax(gap.p_value(), 2 * ndtr(-np.abs(gap.value) / null_error))
        else:
            p_value = cautious_p_value(gap, null_error)
        tested = self.can_judge(sums) & self.can_judge(others) & np.isfinite(p_value)
        side = self.worse or np.where(gap.value < 0, -1, 1)
        ends = (gap.value, np.where(side > 0, gap.low, gap.high), np.where(side > 0, gap.high, gap.low))
        sizes = [np.sign(end) * side * self.size(end, sums, others) for end in ends]
        return Compared(own, other, gap, *(np.where(tested, each, np.nan) for each in (p_value, *sizes)))


@dataclass(frozen=True, eq=False)
class GroupTest:
    """One contrast, over the groups of one grouping."""

    grouping: Grouping
    contrast: Contrast
    compared: Compared
    declared: bool = False  # whether the card's fairness criterion asks for it


@dataclass(frozen=True, eq=False)
class Hit:
    """A group whose gap is significant and material."""

    test: GroupTest
    index: int
    p_value: float  # corrected

    @property
    def grouping(self) -> Grouping:
        return self.test.grouping

    @property
    def place(self) -> tuple[Grouping, int]:
        return self.grouping, self.index

    @property
    def group(self) -> Group:
        return self.grouping.groups[self.index]

    @property
    def metric(self) -> Metric:
        return self.test.contrast.metric

    @property
    def size(self) -> float:
        return float(self.test.compared.size[self.index])

    @property
    def sign(self) -> int:
        return int(np.sign(self.test.compared.gap.value[self.index]))

    @property
    def strength(self) -> float:
        """Ranks hits much as a z-score would, without depending on the seed."""
        rows, total = self.grouping.rows[self.index], self.grouping.rows.sum()
        return self.size * float(np.sqrt(rows * (1 - rows / total)))

    def is_within(self, other: "Hit") -> bool:
        return other.group.items() < self.group.items()


def search(tests: Iterable[GroupTest], limit: float) -> tuple[list[Hit], int]:
    """Return the hits, the strongest first, and the number of comparisons made.

    That a declared criterion holds for an attribute is one hypothesis, tested at the audit's confidence whatever else
    is compared. All other tests form one family, at `SEARCH_ALPHA`. Each family gets Holm's correction.
    """
    families: dict[Grouping | None, list[GroupTest]] = defaultdict(list)
    for test in tests:
        families[test.grouping if test.declared else None].append(test)
    hits, comparisons = [], 0
    for attribute, family in families.items():
        alpha = 1 - family[0].compared.gap.confidence if attribute else SEARCH_ALPHA
        raw = [np.where(_may_be_named(test.grouping), test.compared.p_value, np.nan) for test in family]
        corrected = holm(np.concatenate(raw))
        comparisons += int(np.count_nonzero(~np.isnan(corrected)))
        for test, p_values in zip(family, np.split(corrected, np.cumsum(list(map(len, raw)))[:-1]), strict=True):
            found = np.flatnonzero((p_values < alpha) & (test.compared.size >= limit))
            hits += [Hit(test, index, float(p_values[index])) for index in found.tolist()]
    return sorted(hits, key=lambda hit: -round(hit.strength, 9)), comparisons


def _may_be_named(grouping: Grouping) -> np.ndarray:
    """A finding about the only large group would be a finding about the small ones."""
    large = ~grouping.is_too_small
    return large & (large.sum() > 1)


def picked(sums: Sums, groups: np.ndarray) -> Sums:
    """Return the sums of the given groups, which may repeat."""
    return sums.regrouped(lambda values: values[..., groups])
