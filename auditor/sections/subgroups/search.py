"""Tests many groups at once, keeps the gaps that are significant and material, and selects those to report."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from auditor.analysis.banding import restrict_split
from auditor.record.base import Group
from auditor.sections.subgroups.thresholds import MAX_REMAINING_GAP, SEARCH_ALPHA
from auditor.stats.contrasts import conservative_p_value
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import Metric, Term
from auditor.stats.significance import ALPHA, holm
from auditor.stats.sums import ResampledSums
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.rows import Rows
from auditor.study.study import Study

MAX_PER_COLUMN = 5  # groups that are reported; the others are counted
MAX_INTERSECTIONS = 3
MAX_RETESTS = 12  # of columns' groups, and again of intersections: each is a pass over the rows


class ContrastResult(NamedTuple):
    """Each group against its comparator. Effect sizes are positive on the worse side, and NaN where untested."""

    own: Estimates
    other: Estimates
    gap: Estimates
    p_value: np.ndarray  # two-sided, uncorrected
    size: np.ndarray
    least_size: np.ndarray  # at the near end of the gap's interval
    most_size: np.ndarray  # at the far end

    def is_suspect(self, limit: float) -> np.ndarray:
        """Return a mask of the material gaps whose uncorrected intervals exclude zero. They prevent a pass."""
        return (self.size >= limit) & (self.least_size > 0)


@dataclass(frozen=True, eq=False)
class GroupContrast:
    """How to compare groups on one metric."""

    metric: Metric
    worse: int  # the sign of a gap that counts; 0 for both
    size: Callable[[np.ndarray, ResampledSums, ResampledSums], np.ndarray]  # of a gap, given both sides' sums
    can_judge: Callable[[ResampledSums], np.ndarray]
    null_variance: Callable[[ResampledSums, ResampledSums], np.ndarray] | None = None  # of the gap, from theory
    also_reads: tuple[Term, ...] = ()  # the terms that `can_judge` needs, beyond the metric's

    def __call__(self, sums: ResampledSums, others: ResampledSums) -> ContrastResult:
        own, other = sums.measure(self.metric), others.measure(self.metric)
        gap = difference(own, other, independent=sums.resampler.rows_per_unit == 1)
        null_error = np.sqrt(self.null_variance(sums, others)) if self.null_variance else 0
        if self.metric.is_share:  # Newcombe's interval and the pooled z-test, neither of which depends on the seed
            p_value = np.fmax(gap.p_value(), 2 * ndtr(-np.abs(gap.value) / null_error))
        else:
            p_value = conservative_p_value(gap, null_error)
        tested = self.can_judge(sums) & self.can_judge(others) & np.isfinite(p_value)
        side = self.worse or np.where(gap.value < 0, -1, 1)
        ends = (gap.value, np.where(side > 0, gap.low, gap.high), np.where(side > 0, gap.high, gap.low))
        sizes = [np.sign(end) * side * self.size(end, sums, others) for end in ends]
        return ContrastResult(own, other, gap, *(np.where(tested, each, np.nan) for each in (p_value, *sizes)))


@dataclass(frozen=True, eq=False)
class GroupTest:
    """One contrast, over the groups of one grouping."""

    grouping: Grouping
    contrast: GroupContrast
    compared: ContrastResult
    declared: bool = False  # whether the card's fairness criterion asks for it


@dataclass(frozen=True, eq=False)
class GroupHit:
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
        """A key that ranks hits much as a z-score would, without depending on the bootstrap's seed."""
        rows, total = self.grouping.rows[self.index], self.grouping.rows.sum()
        return self.size * float(np.sqrt(rows * (1 - rows / total)))

    def stored_statistics(self, disclosure: Disclosure) -> dict[str, Any]:
        """Return the record's fields for the p-value and the effect sizes, empty where privacy withholds them."""
        fields = {"p_value": self.p_value, "size": self.size, "least_size": self.test.compared.least_size[self.index]}
        return fields if disclosure <= Disclosure.ROUNDED else dict.fromkeys(fields)

    def is_within(self, other: "GroupHit") -> bool:
        """Return whether this group is an intersection that lies inside the other."""
        return other.group.items() < self.group.items()


class SearchResult(NamedTuple):
    hits: list[GroupHit]
    comparisons: int


class ReportedHits(NamedTuple):
    hits: dict[GroupHit, list[Group]]  # one for each group, with the groups whose gaps it accounts for
    left_out: int


def significant_gaps(tests: Iterable[GroupTest], limit: float) -> SearchResult:
    """Return the gaps that are significant after Holm's correction and at least `limit` in size, the strongest first.

    The tests of the declared criterion form one family for each column, at the audit's confidence level. All other
    tests form a single family, at `SEARCH_ALPHA`.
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
            hits += [GroupHit(test, index, float(p_values[index])) for index in found.tolist()]
    return SearchResult(sorted(hits, key=lambda hit: -round(hit.strength, 9)), comparisons)


def _may_be_named(grouping: Grouping) -> np.ndarray:
    """Return a mask of the groups large enough to report. If only one is, its gap would reveal the small ones."""
    large = ~grouping.is_too_small
    return large & (large.sum() > 1)


def take_groups(sums: ResampledSums, groups: np.ndarray) -> ResampledSums:
    """Return the sums of the given groups, which may repeat."""
    return sums.regrouped(lambda values: values[..., groups])


def select_reported(study: Study, hits: list[GroupHit], limit: float) -> ReportedHits:
    """Select the hits to report, given in order of strength, and find which of them account for which others.

    A group of a single column is reported even if another group accounts for its gap. An intersection is reported only
    if it accounts for a wider group's gap, or keeps its own without the rows of the groups already reported.
    """
    first = {hit.place: hit for hit in reversed(hits)}
    leads = [hit for hit in hits if first[hit.place] is hit]
    found: dict[GroupHit, list[Group]] = {}
    places: Counter = Counter()
    for hit in (each for each in leads if len(each.group) == 1):
        places[hit.grouping] += 1
        if places[hit.grouping] <= MAX_PER_COLUMN:
            found[hit] = []
    singles = list(found)
    for place, hit in enumerate(singles[: MAX_RETESTS + 1]):
        cause = next(
            (each for each in singles[:place] if each.grouping is not hit.grouping and _is_same_kind(each, hit)), None
        )
        if cause and _accounts_for(study, cause, hit):
            found[cause].append(hit.group)

    for hit in [each for each in leads if len(each.group) > 1][:MAX_RETESTS]:
        if len(found) == len(singles) + MAX_INTERSECTIONS:
            break
        if any(hit.is_within(each) for each in found):
            wider = [each for each in hits if hit.is_within(each) and _is_same_kind(each, hit)]
            if accounted := [each.group for each in wider if _accounts_for(study, hit, each)]:
                found[hit] = accounted
        elif not found or _holds_without(study, hit, tuple(found), limit):
            found[hit] = []
    return ReportedHits(found, places.total() - len(singles))


def _is_same_kind(one: GroupHit, other: GroupHit) -> bool:
    """Return whether two hits are on the same metric and in the same direction."""
    return one.test.contrast is other.test.contrast and one.sign == other.sign


def _accounts_for(study: Study, cause: GroupHit, hit: GroupHit) -> bool:
    """Return whether most of a hit's gap from the rest disappears without the rows of `cause`."""
    return _retest(study, hit, (cause,))[0] < _retest(study, hit, ())[0] * MAX_REMAINING_GAP


def _holds_without(study: Study, hit: GroupHit, excluded: tuple[GroupHit, ...], limit: float) -> bool:
    """Return whether a hit stays material and significant without the rows of some groups."""
    size, p_value = _retest(study, hit, excluded)
    return size >= limit and p_value < ALPHA


@memoize
def _retest(study: Study, hit: GroupHit, excluded: tuple[GroupHit, ...]) -> tuple[float, float]:
    """Return the size and the p-value of a hit's gap from the rest, without the rows of some groups."""
    is_excluded, contrast = membership(each.place for each in excluded), hit.test.contrast
    split = restrict_split(hit.grouping, lambda rows: ~is_excluded(rows))
    sums = study.test.tally([contrast.metric, *contrast.also_reads], split).only(slice(-1))
    again = contrast(sums, sums.rest())
    has_reversed = again.gap.value[hit.index] * hit.sign < 0
    return 0.0 if has_reversed else float(again.size[hit.index]), float(again.p_value[hit.index])


def membership(groups: Iterable[tuple[Grouping, int]]) -> Callable[[Rows], np.ndarray]:
    """Return a function that marks the rows of any of these groups."""
    places = [(grouping.codes, index) for grouping, index in groups]
    return lambda rows: sum((codes(rows) == index for codes, index in places), np.zeros(len(rows), bool))
