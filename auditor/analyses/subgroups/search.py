"""Compares every group with the rest, and keeps the gaps that are both sure and material."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auditor.record.base import Group
from auditor.stats.contrasts import cautious_p_value
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import Metric, Term
from auditor.stats.significance import holm
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping

SURE = 0.002  # stricter than EVIDENCE: in a small group, any gap that passes for sure is also large


class Compared(NamedTuple):
    """Each group against the rest. Sizes are positive on the side that matters, and NaN where nothing was tested."""

    own: Estimates
    rest: Estimates
    gap: Estimates
    p_value: np.ndarray
    size: np.ndarray
    least_size: np.ndarray


@dataclass(frozen=True, eq=False)
class Contrast:
    metric: Metric
    worse: int  # the sign of a gap that matters; 0 for both
    size: Callable[[np.ndarray, Sums, Sums], np.ndarray]  # of a gap, given the groups' sums and the rests'
    can_judge: Callable[[Sums], np.ndarray]
    chance_variance: Callable[[Sums], np.ndarray] | None = None  # of the metric, where theory gives one
    also_reads: tuple[Term, ...] = ()  # beside the metric's terms

    def __call__(self, sums: Sums, rest: Sums) -> Compared:
        own, others = sums.measure(self.metric), rest.measure(self.metric)
        gap = difference(own, others)
        chance = self.chance_variance
        p_value = cautious_p_value(gap, np.sqrt(chance(sums) + chance(rest)) if chance else 0)
        tested = self.can_judge(sums) & self.can_judge(rest) & np.isfinite(p_value)
        side = self.worse or np.sign(gap.value)
        ends = (gap.value, np.where(side > 0, gap.low, gap.high))
        size, least = (np.sign(end) * side * self.size(end, sums, rest) for end in ends)
        return Compared(own, others, gap, *(np.where(tested, each, np.nan) for each in (p_value, size, least)))


@dataclass(frozen=True, eq=False)
class Hit:
    """A gap that is both sure and material."""

    grouping: Grouping
    index: int
    contrast: Contrast
    compared: Compared
    p_value: float  # corrected

    @property
    def group(self) -> Group:
        return self.grouping.groups[self.index]

    @property
    def size(self) -> float:
        return float(self.compared.size[self.index])

    @property
    def gap(self) -> float:
        return float(self.compared.gap.value[self.index])

    def is_within(self, other: "Hit") -> bool:
        return other.group.items() < self.group.items()


def search(
    contrasts: Mapping[Grouping, Sequence[Contrast]], sums_of: Callable[[Grouping], Sums], limit: float
) -> tuple[list[Hit], int]:
    """The hits, the clearest first, and the number of comparisons that were made."""
    made = []
    for grouping, wanted in contrasts.items():
        sums = sums_of(grouping)
        rest = sums.rest()
        made += [(grouping, contrast, contrast(sums, rest)) for contrast in wanted]
    raw = [np.where(_may_be_named(grouping), compared.p_value, np.nan) for grouping, _, compared in made]
    corrected, ends = holm(np.concatenate(raw)), np.cumsum([len(each) for each in raw])
    order = {}
    for (grouping, contrast, compared), p_values in zip(made, np.split(corrected, ends[:-1]), strict=True):
        errors = np.abs(compared.gap.value) / compared.gap.error
        for index in np.flatnonzero((p_values < SURE) & (compared.size >= limit)).tolist():
            hit = Hit(grouping, index, contrast, compared, float(p_values[index]))
            order[hit] = -round(errors[index], 3), grouping.rows[index]  # of two that are as clear, the smaller
    return sorted(order, key=order.__getitem__), int(np.count_nonzero(~np.isnan(corrected)))


def _may_be_named(grouping: Grouping) -> np.ndarray:
    """A finding about the only large group would be a finding about the small ones."""
    large = ~grouping.is_too_small
    return large & (large.sum() > 1)
