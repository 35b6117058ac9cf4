"""Explanations of single cases: Shapley values, a local linear fit (as in LIME) and a counterfactual."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis.measures import interval
from auditor.analysis.registry import NotAssessed
from auditor.inputs.values import label_of
from auditor.probes.copies import PerturbedCopy, predict_copies, successful_predictions
from auditor.probes.counterfactuals import mutable_features, smallest_flips
from auditor.probes.influence import by_influence
from auditor.probes.outputs import column_means, makes_decisions, output_matrix
from auditor.probes.perturbing import column_of, concat_columns, differs
from auditor.sections.explanations.results import CaseExplanation, Contribution, Counterfactual, Edit
from auditor.stats.attribution import attribution_correlation, coalitions, lime_fit, shapley
from auditor.stats.cases import Cases
from auditor.study.levels import MISSING
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

BACKGROUND_ROWS, BACKGROUND_POOL = 100, 5_000
MAX_PLAYERS = 15  # in the Shapley game; the least influential features are pooled as the last player
DRAWS = 2_000  # for a local fit

MAX_CHANGEABLE = 30


class HybridDesign(NamedTuple):
    """The hybrids of a case and the background to score. True marks a player that keeps the case's own values."""

    masks: np.ndarray  # for Shapley values: by background case, coalition and player
    draws: np.ndarray  # for a local fit: by draw and player
    donors: np.ndarray  # the background case of each mask, and then of each draw


@memoize
def background_of(study: Study) -> Rows:
    """Return a systematic sample along the model's output, whose mean is therefore near the test set's."""
    rows = study.test.sample(BACKGROUND_POOL)
    if len(rows) <= BACKGROUND_ROWS:
        return rows
    order = np.lexsort((rows.key, study.task.signal(rows.cases), output_matrix(study, rows.cases).argmax(axis=1)))
    return rows.take(order[((np.arange(BACKGROUND_ROWS) + 0.5) * len(rows) / BACKGROUND_ROWS).astype(np.intp)])


def players_of(study: Study) -> dict[str, list[str]]:
    """Return the features of each player in the Shapley game, by its label."""
    names = by_influence(study)
    alone = names if len(names) <= MAX_PLAYERS else names[: MAX_PLAYERS - 1]
    rest = names[len(alone) :]
    return {name: [name] for name in alone} | ({f"{len(rest)} other features": rest} if rest else {})


def explain(study: Study, subjects: Rows, names: Sequence[str], sizes: Sequence[int]) -> list[CaseExplanation]:
    """Explain each subject. One is left out if the model fails on its hybrids with the background."""
    design = _design(study)
    results = successful_predictions(study, background_of(study), dict(enumerate(_hybrids(study, subjects, design))))
    if not results:
        raise NotAssessed("The model fails on cases that mix the values of two others, which these methods need.")
    flips = counterfactuals(study, subjects)
    return [
        _explanation(
            study, subjects, index, design, scored, name=names[index], cases=sizes[index], counterfactual=flips[index]
        )
        for index, scored in results.items()
    ]


def _design(study: Study) -> HybridDesign:
    weights, players, rng = background_of(study).facts.weights, len(players_of(study)), study.rng("local")
    masks = coalitions(players, len(weights), rng)
    draws = rng.random((DRAWS, players)) < 0.5
    drawn = rng.choice(len(weights), DRAWS, p=weights / weights.sum())
    return HybridDesign(masks, draws, np.concatenate([np.repeat(np.arange(len(weights)), masks.shape[1]), drawn]))


def _hybrids(study: Study, subjects: Rows, design: HybridDesign) -> Iterator[PerturbedCopy]:
    """Yield for each subject all of its hybrids with the background, as one batch."""
    background, players = background_of(study), players_of(study)
    kept = np.concatenate([design.masks.reshape(-1, len(players)), design.draws])
    pools = {name: concat_columns([column_of(background, name), column_of(subjects, name)]) for name in study.features}
    for index in range(len(subjects)):
        sources = np.where(kept.T, len(background) + index, design.donors)
        by_player = zip(players.values(), sources, strict=True)
        yield PerturbedCopy(
            {name: pools[name].take(source) for own, source in by_player for name in own}, design.donors
        )


def _explanation(
    study: Study, subjects: Rows, index: int, design: HybridDesign, hybrids: Cases, **facts: Any
) -> CaseExplanation:
    """Return one subject's explanation, from its scored hybrids. Of several classes, the likeliest is explained."""
    background, own = background_of(study), output_matrix(study, subjects.cases)[index]
    column = int(own.argmax())
    of_masks, of_draws = np.split(output_matrix(study, hybrids)[:, column], [-DRAWS])
    shares = shapley(design.masks, of_masks.reshape(design.masks.shape[:2]))
    estimates, (slopes, fit) = column_means(background, shares), lime_fit(design.draws, of_draws)
    halves = (lime_fit(design.draws[half::2], of_draws[half::2])[0] for half in (0, 1))
    contributions = [
        Contribution(
            name=player,
            value=text_of(column_of(subjects, player)[index]) if members == [player] else "",
            shapley=interval(estimates, place),
            local_fit=slopes[place],
        )
        for place, (player, members) in enumerate(players_of(study).items())
    ]
    contributions.sort(key=lambda each: inf if each.shapley.value is None else -abs(each.shapley.value))
    return CaseExplanation(
        output_label=output_label(study, column),
        output=own[column],
        background=np.average(output_matrix(study, background.cases)[:, column], weights=background.facts.weights),
        decision=decision_of(study, subjects.cases, index),
        contributions=contributions,
        fit=fit,
        across_samples=attribution_correlation(shares[::2].sum(axis=0), shares[1::2].sum(axis=0)),
        fit_across_seeds=attribution_correlation(*halves),
        across_methods=attribution_correlation(estimates.value, slopes),
        **facts,
    )


def counterfactuals(study: Study, subjects: Rows) -> list[Counterfactual | None]:
    """Return for each case the smallest change found that flips its decision, or None.

    Each change is scored again as it will be printed, and kept only if it still flips the decision.
    """
    found: list[Counterfactual | None] = [None] * len(subjects)
    if not (makes_decisions(study) and (names := mutable_features(study)[:MAX_CHANGEABLE])):
        return found
    changes = smallest_flips(study, subjects, names).changes
    (after,) = predict_copies(study, subjects, [PerturbedCopy(changes)])
    if not isinstance(after, Cases):
        return found
    changed = {name: differs(column_of(subjects, name), values) for name, values in changes.items()}
    columns = output_matrix(study, subjects.cases).argmax(axis=1)
    for index in np.flatnonzero(after.predicted != subjects.cases.predicted).tolist():
        edits = [
            Edit(name=name, old=text_of(column_of(subjects, name)[index]), new=text_of(changes[name][index]))
            for name in names
            if changed[name][index]
        ]
        output = output_matrix(study, after)[index, columns[index]]
        found[index] = Counterfactual(edits=edits, output=output, decision=str(decision_of(study, after, index)))
    return found


def output_label(study: Study, column: int = 0) -> str:
    """Return the label of a column of `probes.outputs.outputs`."""
    cases, classes = study.test.example.cases, study.task.classes
    if not study.traits.has_classes or (cases.has("score") and not cases.has("probability")):
        return "score" if cases.has("score") else "prediction"
    label = classes[column if study.traits.has_output_per_class else -1]
    return f"{'probability of' if cases.has('probability') else 'share called'} “{label}”"


def text_of(value: object) -> str:
    """Return a feature's value as it is printed."""
    if pd.isna(value):
        return MISSING
    return wording.exact(float(f"{value:.7g}")) if isinstance(value, float | np.floating) else label_of(value)


def decision_of(study: Study, cases: Cases, index: int) -> str | None:
    """Return the class predicted for one case, or None if the model makes no decision."""
    return study.task.classes[int(cases.predicted[index])] if makes_decisions(study) else None
