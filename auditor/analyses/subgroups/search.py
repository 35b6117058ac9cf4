"""Compares every group with the rest, and traces the gaps that hold up to as few groups as explain them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auditor.analyses.banding import within
from auditor.record.base import Group
from auditor.stats.contrasts import cautious_p_value
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import Metric, Term
from auditor.stats.significance import EVIDENCE, holm
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.rows import Rows
from auditor.study.study import Study

MOST_REPORTED = 5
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
    corrected = holm(np.concatenate(raw))
    hits = [
        Hit(grouping, int(index), contrast, compared, float(p_values[index]))
        for (grouping, contrast, compared), p_values in zip(
            made, np.split(corrected, np.cumsum([len(each) for each in raw])[:-1]), strict=True
        )
        for index in np.flatnonzero((p_values < SURE) & (compared.size >= limit))
    ]
    errors = {id(compared): compared.gap.error for _, _, compared in made}

    def clearest_then_smallest(hit: Hit) -> tuple[float, int]:
        return -round(abs(hit.gap) / errors[id(hit.compared)][hit.index], 3), hit.grouping.rows[hit.index]

    return sorted(hits, key=clearest_then_smallest), int(np.count_nonzero(~np.isnan(corrected)))


def _may_be_named(grouping: Grouping) -> np.ndarray:
    """A finding about the only large group would be a finding about the small ones."""
    large = ~grouping.is_too_small
    return large & (large.sum() > 1)


def causes(study: Study, hits: list[Hit], limit: float) -> tuple[dict[Hit, list[Group]], int]:
    """The hits that explain the others, each with the wider groups whose gap it accounts for.

    Also the number of groups that are left when the list is full.
    """
    found: dict[Hit, list[Group]] = {}
    while hits and len(found) < MOST_REPORTED:
        best = _best_placed(study, hits, list(found))
        before, hits = hits, remaining(study, hits, [*found, best], limit)
        wider = [hit for hit in before if best.is_within(hit) and hit.contrast is best.contrast]
        found[best] = [hit.group for hit in wider if hit not in hits]
    return found, len({(hit.grouping, hit.index) for hit in hits})


def remaining(study: Study, hits: list[Hit], found: list[Hit], limit: float) -> list[Hit]:
    """The hits that still hold when the rows of the groups already found are set aside."""
    hits = [hit for hit in hits if not any(each.group.items() <= hit.group.items() for each in found)]
    again = _without(study, hits, found)
    return [hit for hit in hits if again[hit][0] < EVIDENCE and again[hit][1] >= limit]


def _best_placed(study: Study, hits: list[Hit], found: list[Hit]) -> Hit:
    """The clearest hit; or a wider group, if its other rows share the gap; or a narrower one that holds all of it."""
    best = hits[0]
    kin = [hit for hit in hits if hit.contrast is best.contrast and hit.gap * best.gap > 0]

    def hinges_on(wide: Hit, narrow: Hit) -> bool:
        return _without(study, [wide], [*found, narrow])[wide][1] < wide.size / 2

    for wide in sorted((hit for hit in kin if best.is_within(hit)), key=lambda hit: len(hit.group)):
        if not hinges_on(wide, best):
            return wide
    narrow = next((hit for hit in kin if hit.is_within(best)), None)
    return narrow if narrow and hinges_on(best, narrow) else best


def _without(study: Study, hits: list[Hit], aside: list[Hit]) -> dict[Hit, tuple[float, float]]:
    """Each hit's p-value and size, without the rows of some groups. Neither is ever recorded."""
    is_aside, results = membership(aside), {}
    for grouping in dict.fromkeys(hit.grouping for hit in hits):
        own = [hit for hit in hits if hit.grouping is grouping]
        contrasts = list(dict.fromkeys(hit.contrast for hit in own))
        wanted = [term for each in contrasts for term in (each.metric, *each.also_reads)]
        tallied = study.test.tally(wanted, within(grouping, lambda rows: ~is_aside(rows)))
        sums = tallied.regrouped(lambda values: values[..., :-1])
        again = {contrast: contrast(sums, sums.rest()) for contrast in contrasts}
        for hit in own:
            compared = again[hit.contrast]
            turned = compared.gap.value[hit.index] * hit.gap < 0
            results[hit] = compared.p_value[hit.index], 0.0 if turned else compared.size[hit.index]
    return results


def membership(hits: list[Hit]) -> Callable[[Rows], np.ndarray]:
    places = [(hit.grouping.codes, hit.index) for hit in hits]
    return lambda rows: sum((codes(rows) == index for codes, index in places), np.zeros(len(rows), bool))
