"""Permutation importance of features, and the interactions of pairs, from one set of shuffles."""

from collections.abc import Iterator
from itertools import combinations
from math import ceil, inf
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.probes.budget import affordable
from auditor.probes.influence import correlated_clusters, permutation_screen
from auditor.probes.outputs import column_means, mean_movement, output_matrix, paired_losses, total_variance
from auditor.probes.perturbing import (
    PerturbedCopy,
    draw_donors,
    rows_per_copy,
    shuffled,
    successful_prediction_sets,
    successful_predictions,
)
from auditor.record.base import Interval
from auditor.sections.explanations.results import Importance, Interaction, Interactions, PermutationImportance
from auditor.stats.attribution import attribution_correlation
from auditor.stats.cases import Cases
from auditor.stats.metric import POSITIVE
from auditor.study.memoize import memoize
from auditor.study.rows import Grouper, Rows
from auditor.study.study import Study

MAX_FEATURES, MAX_SETS = 10, 4
PREDICTION_BUDGET, MIN_ROWS, MAX_ROWS = 40_000, 1_000, 5_000
MIN_SHUFFLES, MAX_SHUFFLES = 2, 10
MAX_PAIRED_FEATURES, INTERACTION_ROWS = 6, 800
EPSILON = 1e-9  # keeps probabilities off 0 and 1, where the logit is infinite

Shuffles = dict[tuple[str, ...], list[Cases]]  # for each feature or correlated set, the predictions under each shuffle

TIE_TOLERANCE = 1e-9  # relative to the largest loss, so that rounding error does not decide the order
HALVES = Grouper(2, lambda rows: rows.folds(2))
Losses = dict[tuple[str, ...], np.ndarray]  # by replicate and shuffle


class Permutations(NamedTuple):
    """The predictions with each leading feature, or correlated set, permuted several times."""

    rows: Rows
    drawn: list[np.ndarray]  # for each permutation, the row that each row takes its value from
    shuffled: Shuffles


@memoize
def _permute_leading(study: Study) -> Permutations:
    """Permute the features that matter most again, on more rows. Importance and interactions share the result."""
    used = [name for name, moved in permutation_screen(study).moved.items() if moved > 0]
    together = [tuple(names) for names in correlated_clusters(study) if len(names) > 1][:MAX_SETS]
    sets = [*((name,) for name in used[:MAX_FEATURES]), *together]
    wanted = rows_per_copy(PREDICTION_BUDGET, MIN_SHUFFLES * len(sets), MIN_ROWS, MAX_ROWS)
    rows = study.test.enriched_sample(affordable(study, wanted, MIN_SHUFFLES * len(sets), "importance"))
    shuffles = rows_per_copy(
        affordable(study, PREDICTION_BUDGET, 1, "importance"), len(rows) * len(sets), MIN_SHUFFLES, MAX_SHUFFLES
    )
    drawn = [draw_donors(rows, study.rng(f"shuffle {index}")) for index in range(shuffles)]
    copies = {names: [PerturbedCopy(shuffled(rows, names, each)) for each in drawn] for names in sets}
    return Permutations(rows, drawn, successful_prediction_sets(study, rows, copies))


@analysis("explanations.importance", "Permutation importance")
def importance(study: Study) -> Evidence[Importance]:
    needs.model(study)
    return Evidence(permutation_importance(study))


@memoize
def permutation_importance(study: Study) -> Importance:
    """Rank all features from one permutation on a small sample, and the leading ones from several on a larger."""
    first, second = permutation_screen(study), _permute_leading(study)
    rough: Shuffles = {(name,): [cases] for name, cases in first.shuffled.items() if (name,) not in second.shuffled}
    precise = _losses(study, second.rows, second.shuffled)
    found = [
        *_importances(study, first.rows, rough, _losses(study, first.rows, rough)),
        *_importances(study, second.rows, second.shuffled, precise),
    ]
    found = _ranked(found)
    features = [each for each in found if not each.members]
    return Importance(
        features=features,
        together=[each for each in found if each.members],
        metric=study.headline.name if study.headline else None,
        unmeasured=[name for name in study.features if name not in first.shuffled],
        **_stability(study, [(each.name,) for each in features], precise),
    )


def _ranked(found: list[PermutationImportance]) -> list[PermutationImportance]:
    """Sort by loss, and then by how far the output moved. What could not be estimated comes last."""
    loss, moved = np.array([(each.loss.value, each.moved) for each in found], float).reshape(-1, 2).T
    tie = TIE_TOLERANCE * (np.nanmax(np.abs(loss), initial=0) or 1)
    return [found[index] for index in np.lexsort((-moved, -np.round(loss / tie)))]


def _stability(study: Study, ranking: list[tuple[str]], precise: Losses) -> dict[str, float | None]:
    """Return how well the leading features' order holds across replicates, shuffles and halves of the sample."""
    rows, _, shuffles = _permute_leading(study)
    if len(leading := [names for names in ranking if names in shuffles]) < 2:
        return {}
    draws = np.column_stack([precise[names][1:].mean(axis=1) for names in leading])
    halves = paired_losses(study, rows, [shuffles[names][0] for names in leading], study.headline, HALVES)[0]
    can_tell = leading[0] == ranking[0] and np.isfinite(draws).all()
    return {
        "stays_first": np.mean(draws.argmax(axis=1) == 0) if can_tell else None,
        "across_seeds": attribution_correlation(*np.array([precise[names][0, :2] for names in leading]).T),
        "across_samples": attribution_correlation(*halves.T),
    }


def _losses(study: Study, rows: Rows, shuffles: Shuffles) -> Losses:
    if not shuffles:
        return {}
    draws = paired_losses(study, rows, [cases for own in shuffles.values() for cases in own], study.headline)[:, :, 0]
    return dict(zip(shuffles, np.split(draws, len(shuffles), axis=1), strict=True))


def _importances(study: Study, rows: Rows, shuffles: Shuffles, draws: Losses) -> Iterator[PermutationImportance]:
    whole = rows.tally([])
    for names, own in shuffles.items():
        yield PermutationImportance(
            name=wording.listed(names, 3),
            loss=interval(whole.estimate(draws[names].mean(axis=1, keepdims=True))),
            moved=mean_movement(study, rows.cases, own[0]),
            rows=len(rows),
            members=list(names) if len(names) > 1 else [],
        )


@analysis("explanations.interactions", "Interactions")
def interactions(study: Study) -> Evidence[Interactions]:
    """Estimate the total interaction index (Liu and Owen 2006) by shuffling one, the other and both features."""
    needs.model(study)
    rows, drawn, scored = _permute_leading(study)
    pairs = list(combinations([names[0] for names in scored if len(names) == 1][:MAX_PAIRED_FEATURES], 2))
    if not pairs:
        raise NotApplicable("The model uses fewer than two features.")
    at = np.argsort(rows.key, kind="stable")[:: ceil(len(rows) / affordable(study, INTERACTION_ROWS, len(pairs)))]
    some = rows.take(at)
    both = successful_predictions(
        study, rows, {pair: PerturbedCopy(shuffled(rows, pair, drawn[0][at]), at) for pair in pairs}
    )
    found = []
    for pair, joint in both.items():
        alone = [scored[name,][0].take(at) for name in pair]
        found.append(Interaction(names=pair, share=_variance_share(study, some, [*alone, joint])))
    found.sort(key=lambda each: inf if each.share.value is None else -each.share.value)
    return Evidence(Interactions(rows=len(some), pairs=found))


def _variance_share(study: Study, rows: Rows, changed: list[Cases]) -> Interval:
    """Return the interaction's share of the output's variance.

    A probability is taken as it is or as a logit, whichever is nearer to additive, so that a link function alone does
    not count as an interaction.
    """
    scales = [np.array([output_matrix(study, cases) for cases in (rows.cases, *changed)])]
    if rows.cases.has("probability"):
        clipped = scales[0].clip(EPSILON, 1 - EPSILON)
        scales.append(
            logit(clipped) if clipped.shape[2] == 1 else np.log(clipped) - np.log(clipped).mean(axis=2, keepdims=True)
        )
    weights, parts = rows.cases.weights, []
    for plain, one, other, joint in scales:
        parts.append(((plain - one - other + joint) ** 2).sum(axis=1) / 4 / (total_variance(plain, weights) or np.inf))
    least = min(parts, key=lambda part: weights @ part)
    return interval(column_means(rows, np.round(least, 12)[:, None], POSITIVE))
