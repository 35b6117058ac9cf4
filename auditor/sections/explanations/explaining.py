"""Explains single cases, be they typical profiles or real ones: Shapley values, a local fit and a counterfactual."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from auditor.analysis.measures import interval
from auditor.analysis.registry import NotAssessed
from auditor.probes.copies import Copy, answers
from auditor.probes.effects import means
from auditor.probes.influence import by_influence
from auditor.probes.outputs import outputs
from auditor.probes.perturbing import column_of, joined
from auditor.sections.explanations.counterfactuals import counterfactuals
from auditor.sections.explanations.naming import decision_of, output_label, text_of
from auditor.sections.explanations.results import Contribution, Profile
from auditor.stats.attribution import agreement, coalitions, local_fit, shapley
from auditor.stats.cases import Cases
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

BACKGROUND_ROWS, CHOSEN_FROM = 100, 5_000
MOST_PLAYERS = 15  # the features past these count as one
DRAWS = 2_000  # for a local fit


class Design(NamedTuple):
    """The mixtures of a case with the background that are scored. True marks a player that keeps the case's values."""

    masks: np.ndarray  # for Shapley values: by background case, coalition and player
    draws: np.ndarray  # for a local fit: by draw and player
    donors: np.ndarray  # the background case of each mask, and then of each draw


@memoize
def background_of(study: Study) -> Rows:
    """Spread evenly over the model's outputs, so that so few cases have nearly the test set's mean."""
    rows = study.test.sample(CHOSEN_FROM)
    if len(rows) <= BACKGROUND_ROWS:
        return rows
    order = np.lexsort((rows.key, study.task.signal(rows.cases), outputs(study, rows.cases).argmax(axis=1)))
    return rows.take(order[((np.arange(BACKGROUND_ROWS) + 0.5) * len(rows) / BACKGROUND_ROWS).astype(np.intp)])


def players_of(study: Study) -> dict[str, list[str]]:
    names = by_influence(study)
    alone = names if len(names) <= MOST_PLAYERS else names[: MOST_PLAYERS - 1]
    rest = names[len(alone) :]
    return {name: [name] for name in alone} | ({f"{len(rest)} other features": rest} if rest else {})


def explain(study: Study, subjects: Rows, names: Sequence[str], sizes: Sequence[int]) -> list[Profile]:
    """Cases on whose mixtures with the background the model fails are left out."""
    design = _design(study)
    results = answers(study, background_of(study), dict(enumerate(_mixtures(study, subjects, design))))
    if not results:
        raise NotAssessed("The model fails on cases that mix the values of two others, which these methods need.")
    flips = counterfactuals(study, subjects)
    return [
        _profile(
            study, subjects, index, design, scored, name=names[index], cases=sizes[index], counterfactual=flips[index]
        )
        for index, scored in results.items()
    ]


def _design(study: Study) -> Design:
    weights, players, rng = background_of(study).facts.weights, len(players_of(study)), study.rng("local")
    masks = coalitions(players, len(weights), rng)
    draws = rng.random((DRAWS, players)) < 0.5
    drawn = rng.choice(len(weights), DRAWS, p=weights / weights.sum())
    return Design(masks, draws, np.concatenate([np.repeat(np.arange(len(weights)), masks.shape[1]), drawn]))


def _mixtures(study: Study, subjects: Rows, design: Design) -> Iterator[Copy]:
    background, players = background_of(study), players_of(study)
    kept = np.concatenate([design.masks.reshape(-1, len(players)), design.draws])
    pools = {name: joined([column_of(background, name), column_of(subjects, name)]) for name in study.features}
    for index in range(len(subjects)):
        sources = np.where(kept.T, len(background) + index, design.donors)
        by_player = zip(players.values(), sources, strict=True)
        yield Copy({name: pools[name].take(source) for own, source in by_player for name in own}, design.donors)


def _profile(study: Study, subjects: Rows, index: int, design: Design, mixtures: Cases, **facts: Any) -> Profile:
    """Of several classes, the likeliest is explained."""
    background, own = background_of(study), outputs(study, subjects.cases)[index]
    column = int(own.argmax())
    of_masks, of_draws = np.split(outputs(study, mixtures)[:, column], [-DRAWS])
    shares = shapley(design.masks, of_masks.reshape(design.masks.shape[:2]))
    estimates, (slopes, fit) = means(background, shares), local_fit(design.draws, of_draws)
    halves = (local_fit(design.draws[half::2], of_draws[half::2])[0] for half in (0, 1))
    contributions = [
        Contribution(
            name=player,
            value=text_of(column_of(subjects, player)[index]) if members == [player] else "",
            shapley=interval(estimates, place),
            local_fit=slopes[place],
        )
        for place, (player, members) in enumerate(players_of(study).items())
    ]
    return Profile(
        output_label=output_label(study, column),
        output=own[column],
        background=np.average(outputs(study, background.cases)[:, column], weights=background.facts.weights),
        decision=decision_of(study, subjects.cases, index),
        contributions=sorted(contributions, key=lambda each: -abs(each.shapley.value or 0)),
        fit=fit,
        across_samples=agreement(shares[::2].sum(axis=0), shares[1::2].sum(axis=0)),
        fit_across_seeds=agreement(*halves),
        across_methods=agreement(estimates.value, slopes),
        **facts,
    )
