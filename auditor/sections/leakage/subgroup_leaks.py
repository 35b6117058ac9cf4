"""A feature that gives the outcome away within one category of another, and says little elsewhere."""

from collections.abc import Iterator

import numpy as np

from auditor.probes.encoding import EncodedFeature
from auditor.sections.leakage.leak_search import LeakCandidate, LeakSearch, in_bins
from auditor.sections.leakage.results import LeakingFeature
from auditor.sections.leakage.thresholds import (
    LEAK_AUC,
    LEAK_RANK_CORRELATION,
    MAX_SKILL_ELSEWHERE,
    MIN_CATEGORY_ROWS,
    MIN_SUBGROUP_ROWS,
    MIN_SUBGROUP_SHARE,
    SUBGROUP_SCREEN,
)
from auditor.stats.binning import crosstab

MAX_GROUPINGS = 20  # keeps the search linear in the features
MAX_GROUP_LEVELS = 12  # of a number, for it to count as a category


def subgroup_leaks(search: LeakSearch, features: list[EncodedFeature]) -> Iterator[LeakCandidate]:
    """Yield, for each feature that leaks in a subgroup, the largest such subgroup."""
    groupings = [each for each in search.features if not each.is_number or each.bins <= MAX_GROUP_LEVELS + 1]
    groupings = sorted(groupings, key=lambda each: each.bins)[:MAX_GROUPINGS]
    for feature in features:
        found = [each for by in groupings if by is not feature for each in _leaks_within(search, feature, by)]
        if found:
            yield max(found, key=lambda each: each.leak.rows)


def _leaks_within(search: LeakSearch, feature: EncodedFeature, by: EncodedFeature) -> Iterator[LeakCandidate]:
    has_classes = search.study.traits.has_classes
    limit = search.scaled(LEAK_AUC if has_classes else LEAK_RANK_CORRELATION)
    for level in _promising_levels(search, feature, by):
        inside = search.codes(by) == level
        if has_classes and np.sort(np.bincount(search.outcome[inside].astype(np.intp)))[:-1].sum() < MIN_CATEGORY_ROWS:
            continue
        strength = search.strength(feature, inside)
        if not strength >= limit or (~inside).sum() < MIN_SUBGROUP_ROWS:
            continue
        # A sound, strong feature works in the other groups too, if perhaps on another scale in each.
        sizes = np.bincount(search.codes(by)[~inside])
        others = [~inside, *(search.codes(by) == each for each in np.flatnonzero(sizes >= MIN_SUBGROUP_ROWS))]
        if np.fmax.reduce([search.skill(search.strength(feature, each)) for each in others]) <= MAX_SKILL_ELSEWHERE:
            members = np.array([level])
            leak = LeakingFeature(
                columns=[feature.name],
                how="subgroup",
                strength=strength,
                rows=inside.sum(),
                within=by.name,
                condition=search.describe_bins(by, members),
            )
            yield LeakCandidate(leak, in_bins(by, members))


def _promising_levels(search: LeakSearch, feature: EncodedFeature, by: EncodedFeature) -> np.ndarray:
    """Return the large levels of `by` in which the feature's bins explain much of the outcome's variance (eta²)."""
    codes, shape = (search.codes(by), search.codes(feature)), (by.bins, feature.bins)
    if search.study.traits.has_classes:  # the variance of a class is its Gini impurity
        sums = crosstab((*codes, search.outcome), (*shape, len(search.study.task.classes)))
        rows = sums.sum(axis=2)
        squares = rows.sum(axis=1)
    else:
        rows, sums = crosstab(codes, shape), crosstab(codes, shape, search.target)[..., None]
        squares = np.bincount(codes[0], search.target**2, by.bins)
    sizes = rows.sum(axis=1)
    by_bin = ((sums**2).sum(axis=2) / rows.clip(1)).sum(axis=1)
    by_level = (sums.sum(axis=1) ** 2).sum(axis=1) / sizes.clip(1)
    is_large = sizes >= max(MIN_SUBGROUP_ROWS, MIN_SUBGROUP_SHARE * sizes.sum(), search.study.card.privacy.min_group)
    return np.flatnonzero(is_large & (by_bin - by_level > SUBGROUP_SCREEN * (squares - by_level)))
