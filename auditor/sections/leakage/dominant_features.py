"""The feature, or few features, on which a result rests. Data cannot show whether they precede the outcome.

The measure is the growth of a quick model's error when it is fitted without them: "leave one covariate out"
(Lei, G'Sell, Rinaldo, Tibshirani and Wasserman, 2018).
"""

from dataclasses import replace

import numpy as np

from auditor.analysis.reference_models import headline_without
from auditor.probes.encoding import EncodedFeature
from auditor.sections.leakage.leak_search import LeakSearch
from auditor.sections.leakage.results import DominantFeatures
from auditor.sections.leakage.thresholds import (
    CLUSTER_SKILL_SHARE,
    CUT_AUC,
    DOMINANT_ERROR_RATIO,
    EASY_TASK_STRENGTH,
    MAX_CLUSTER_SIZE,
    MIN_CATEGORY_ROWS,
    MIN_DOMINANT_SKILL,
    MIN_MISSING_SHARE,
)
from auditor.stats.binning import crosstab


def dominant_features(search: LeakSearch) -> DominantFeatures | None:
    """Return the features that carry the result, or else one that looks like a cut of the outcome."""
    names = _carriers(search)
    cuts = [] if names else [each.name for each in search.features if _cuts_outcome(search, each)]
    if not (names or cuts or search.study.traits.has_classes):
        search = replace(search, by_rank=False)  # ranks hide a feature that tells only the long tail of an outcome
        names = _carriers(search)
    if not (names := names or cuts):
        return None
    return DominantFeatures(
        columns=names,
        cuts_outcome=bool(cuts),
        strength_with=search.strength_without(frozenset()),
        strength_without=search.strength_without(frozenset(names)),
        reference_with=headline_without(search.study, ()),
        reference_without=headline_without(search.study, names),
    )


def _carriers(search: LeakSearch) -> list[str]:
    """Try the strongest feature, and then those about as strong with it, since each could stand in for another."""
    skills = {each.name: search.skill(search.strength(each)) for each in search.features}
    ranked = sorted((name for name in skills if skills[name] > 0), key=lambda name: -skills[name])
    if not ranked or skills[ranked[0]] < MIN_DOMINANT_SKILL:
        return []
    cluster = [name for name in ranked if skills[name] >= CLUSTER_SKILL_SHARE * skills[ranked[0]]]
    is_few = len(cluster) <= min(MAX_CLUSTER_SIZE, len(skills) / 2)
    for names in (ranked[:1], cluster) if is_few else (ranked[:1],):
        without = search.strength_without(frozenset(names))
        if without < EASY_TASK_STRENGTH:
            error = 1 - search.skill(search.strength_without(frozenset())) + search.sampling_margin
            if 1 - search.skill(without) >= DOMINANT_ERROR_RATIO * error:
                return names
    return []


def _cuts_outcome(search: LeakSearch, feature: EncodedFeature) -> bool:
    """Return whether one category holds exactly the highest, or the lowest, values of a numeric outcome."""
    if search.study.traits.has_classes:
        return False
    rows, sums = (crosstab([search.codes(feature)], (feature.bins,), each) for each in (None, search.target))
    total = rows.sum()
    is_large = np.minimum(rows, total - rows) >= max(MIN_CATEGORY_ROWS, MIN_MISSING_SHARE * total)
    rows, sums = rows[is_large], sums[is_large]
    return bool((0.5 + np.abs(sums / rows - (total / 2 - sums) / (total - rows)) >= CUT_AUC).any())
