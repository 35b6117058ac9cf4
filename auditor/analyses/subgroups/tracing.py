"""Traces the gaps that were found to as few groups as explain them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from auditor.analyses.banding import within
from auditor.analyses.subgroups.search import Hit
from auditor.record.base import Group
from auditor.stats.significance import EVIDENCE
from auditor.study.rows import Rows
from auditor.study.study import Study

MOST_REPORTED = 5


class Retest(NamedTuple):
    """A hit without the rows of some groups. It is never recorded."""

    p_value: float
    size: float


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
    return [hit for hit in hits if again[hit].p_value < EVIDENCE and again[hit].size >= limit]


def _best_placed(study: Study, hits: list[Hit], found: list[Hit]) -> Hit:
    """The clearest hit; or a wider group, if its other rows share the gap; or a narrower one that holds all of it."""
    best = hits[0]
    kin = [hit for hit in hits if hit.contrast is best.contrast and hit.gap * best.gap > 0]

    def hinges_on(wide: Hit, narrow: Hit) -> bool:
        return _without(study, [wide], [*found, narrow])[wide].size < wide.size / 2

    for wide in sorted((hit for hit in kin if best.is_within(hit)), key=lambda hit: len(hit.group)):
        if not hinges_on(wide, best):
            return wide
    narrow = next((hit for hit in kin if hit.is_within(best)), None)
    return narrow if narrow and hinges_on(best, narrow) else best


def _without(study: Study, hits: list[Hit], aside: list[Hit]) -> dict[Hit, Retest]:
    is_aside, results = membership(aside), {}
    for grouping in dict.fromkeys(hit.grouping for hit in hits):
        own = [hit for hit in hits if hit.grouping is grouping]
        contrasts = list(dict.fromkeys(hit.contrast for hit in own))
        wanted = [term for each in contrasts for term in (each.metric, *each.also_reads)]
        sums = study.test.tally(wanted, within(grouping, lambda rows: ~is_aside(rows))).only(slice(-1))
        again = {contrast: contrast(sums, sums.rest()) for contrast in contrasts}
        for hit in own:
            compared = again[hit.contrast]
            turned = compared.gap.value[hit.index] * hit.gap < 0
            results[hit] = Retest(compared.p_value[hit.index], 0.0 if turned else compared.size[hit.index])
    return results


def membership(hits: list[Hit]) -> Callable[[Rows], np.ndarray]:
    """Marks the rows of any of these groups."""
    places = [(hit.grouping.codes, hit.index) for hit in hits]
    return lambda rows: sum((codes(rows) == index for codes, index in places), np.zeros(len(rows), bool))
