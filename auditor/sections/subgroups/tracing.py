"""Chooses the gaps to report, and finds which of them account for which others."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from auditor.analysis.banding import within
from auditor.record.base import Group
from auditor.sections.subgroups.search import Hit
from auditor.stats.significance import ALPHA
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

MOST_OF_A_COLUMN = 5  # groups that are reported; the others are counted
MOST_INTERSECTIONS = 3
MOST_RETESTS = 12  # of columns' groups, and again of intersections: each is a pass over the rows


def trace(study: Study, hits: list[Hit], limit: float) -> tuple[dict[Hit, list[Group]], int]:
    """Return one hit for each group to report, with the groups whose gaps it accounts for, and the number left out.

    `hits` are in order of strength. A column's group is always reported, even if another group accounts for its gap.
    An intersection is reported only if it tells something more.
    """
    first = {hit.place: hit for hit in reversed(hits)}
    leads = [hit for hit in hits if first[hit.place] is hit]
    found: dict[Hit, list[Group]] = {}
    places: Counter = Counter()
    for hit in (each for each in leads if len(each.group) == 1):
        places[hit.grouping] += 1
        if places[hit.grouping] <= MOST_OF_A_COLUMN:
            found[hit] = []
    singles = list(found)
    for place, hit in enumerate(singles[: MOST_RETESTS + 1]):
        rival = next(
            (each for each in singles[:place] if each.grouping is not hit.grouping and _is_like(each, hit)), None
        )
        if rival and _accounts_for(study, rival, hit):
            found[rival].append(hit.group)

    for hit in [each for each in leads if len(each.group) > 1][:MOST_RETESTS]:
        if len(found) == len(singles) + MOST_INTERSECTIONS:
            break
        if any(hit.is_within(each) for each in found):
            wider = [each for each in hits if hit.is_within(each) and _is_like(each, hit)]
            if accounted := [each.group for each in wider if _accounts_for(study, hit, each)]:
                found[hit] = accounted
        elif not found or _holds_without(study, hit, tuple(found), limit):
            found[hit] = []
    return found, places.total() - len(singles)


def _is_like(one: Hit, other: Hit) -> bool:
    return one.test.contrast is other.test.contrast and one.sign == other.sign


def _accounts_for(study: Study, cause: Hit, hit: Hit) -> bool:
    """Whether less than half of a hit's gap from the rest is left without the rows of another."""
    return _retest(study, hit, (cause,))[0] < _retest(study, hit, ())[0] / 2


def _holds_without(study: Study, hit: Hit, aside: tuple[Hit, ...], limit: float) -> bool:
    size, p_value = _retest(study, hit, aside)
    return size >= limit and p_value < ALPHA


@memoize
def _retest(study: Study, hit: Hit, aside: tuple[Hit, ...]) -> tuple[float, float]:
    """Return the size and the p-value of a hit's gap from the rest, without the rows of some groups."""
    is_aside, contrast = membership(each.place for each in aside), hit.test.contrast
    split = within(hit.grouping, lambda rows: ~is_aside(rows))
    sums = study.test.tally([contrast.metric, *contrast.also_reads], split).only(slice(-1))
    again = contrast(sums, sums.rest())
    has_turned = again.gap.value[hit.index] * hit.sign < 0
    return 0.0 if has_turned else float(again.size[hit.index]), float(again.p_value[hit.index])


def membership(groups: Iterable[tuple[Grouping, int]]) -> Callable[[Rows], np.ndarray]:
    """Return a function that marks the rows of any of these groups."""
    places = [(grouping.codes, index) for grouping, index in groups]
    return lambda rows: sum((codes(rows) == index for codes, index in places), np.zeros(len(rows), bool))
