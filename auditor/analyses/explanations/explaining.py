"""Explains single cases, be they typical profiles or real ones: Shapley values, a local fit and a counterfactual."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analyses.explanations.naming import output_label
from auditor.analyses.measures import interval
from auditor.analyses.registry import NotAssessed
from auditor.inputs.values import label_of
from auditor.probes.copies import Copy, predict
from auditor.probes.effects import decides, means, outputs
from auditor.probes.flipping import changeable, smallest_flips
from auditor.probes.influence import by_influence
from auditor.probes.perturbing import column_of, differs, joined
from auditor.record.sections.explanations import Contribution, Counterfactual, Edit, Profile
from auditor.stats.attribution import agreement, coalitions, local_fit, shapley
from auditor.stats.cases import Cases
from auditor.study.groups import MISSING
from auditor.study.once import once
from auditor.study.rows import Rows
from auditor.study.study import Study

BACKGROUND_ROWS = 100
MOST_PLAYERS = 15  # the features past these count as one
DRAWS = 2_000  # for a local fit
MOST_CHANGEABLE = 30


@once
def background_of(study: Study) -> Rows:
    """Spread evenly over the model's outputs, so that so few cases have nearly the test set's mean."""
    rows = study.test.sample(50 * BACKGROUND_ROWS)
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
    background, players, rng = background_of(study), players_of(study), study.rng("local")
    masks = coalitions(len(players), len(background), rng)
    draws = rng.random((DRAWS, len(players))) < 0.5
    weights = background.facts.weights
    drawn = rng.choice(len(background), DRAWS, p=weights / weights.sum())
    donors = np.concatenate([np.repeat(np.arange(len(background)), masks.shape[1]), drawn])
    kept = np.concatenate([masks.reshape(-1, len(players)), draws])
    pools = {name: joined([column_of(background, name), column_of(subjects, name)]) for name in study.features}

    def mixtures(subject: int) -> Copy:
        sources = np.where(kept, len(background) + subject, donors[:, None])
        return Copy(
            {name: pools[name].take(sources[:, i]) for i, own in enumerate(players.values()) for name in own}, donors
        )

    results = predict(study, background, [mixtures(subject) for subject in range(len(subjects))])
    flips, profiles = _counterfactuals(study, subjects), []
    for subject, result in enumerate(results):
        if not isinstance(result, Cases):
            continue
        own = outputs(study, subjects.cases)[subject]
        values = outputs(study, result)[:, column := int(own.argmax())]
        shares = shapley(masks, values[:-DRAWS].reshape(masks.shape[:2]))
        estimates, (slopes, fit) = means(background, shares), local_fit(draws, values[-DRAWS:])
        halves = (local_fit(draws[half::2], values[-DRAWS:][half::2])[0] for half in (0, 1))
        contributions = [
            Contribution(
                name=player,
                value=text_of(column_of(subjects, player)[subject]) if members == [player] else "",
                shapley=interval(estimates, index),
                local_fit=slopes[index],
            )
            for index, (player, members) in enumerate(players.items())
        ]
        profiles.append(
            Profile(
                name=names[subject],
                cases=sizes[subject],
                output_label=output_label(study, column),
                output=own[column],
                background=np.average(outputs(study, background.cases)[:, column], weights=weights),
                decision=_decision(study, subjects.cases, subject),
                contributions=sorted(contributions, key=lambda each: -abs(each.shapley.value or 0)),
                counterfactual=flips[subject],
                fit=fit,
                across_samples=agreement(shares[::2].sum(axis=0), shares[1::2].sum(axis=0)),
                fit_across_seeds=agreement(*halves),
                across_methods=agreement(estimates.value, slopes),
            )
        )
    if not profiles:
        raise NotAssessed("The model fails on cases that mix the values of two others, which these methods need.")
    return profiles


def text_of(value: object) -> str:
    if pd.isna(value):
        return MISSING
    return wording.exact(float(f"{value:.7g}")) if isinstance(value, float | np.floating) else label_of(value)


def _decision(study: Study, cases: Cases, index: int) -> str | None:
    return study.task.classes[int(cases.predicted[index])] if decides(study) else None


def _counterfactuals(study: Study, subjects: Rows) -> list[Counterfactual | None]:
    """Each is scored once more as it will be printed, and kept only if that flips the decision."""
    found: list[Counterfactual | None] = [None] * len(subjects)
    if not (decides(study) and (names := changeable(study)[:MOST_CHANGEABLE])):
        return found
    changes = smallest_flips(study, subjects, names).changes
    (after,) = predict(study, subjects, [Copy(changes)])
    if not isinstance(after, Cases):
        return found
    changed = {name: differs(column_of(subjects, name), values) for name, values in changes.items()}
    columns = outputs(study, subjects.cases).argmax(axis=1)
    for index in np.flatnonzero(after.predicted != subjects.cases.predicted).tolist():
        edits = [
            Edit(name=name, old=text_of(column_of(subjects, name)[index]), new=text_of(changes[name][index]))
            for name in names
            if changed[name][index]
        ]
        output = outputs(study, after)[index, columns[index]]
        found[index] = Counterfactual(edits=edits, output=output, decision=str(_decision(study, after, index)))
    return found
