"""Explains single cases by Shapley values, a local linear fit (as in LIME) and a counterfactual.

The dossier gets typical profiles. The real cases that the card names go to the workpapers alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.inputs.values import label_of
from auditor.probes.budget import affordable
from auditor.probes.counterfactuals import mutable_features, smallest_flips
from auditor.probes.domains import DOMAIN_ROWS, CategoricalDomain, feature_domains
from auditor.probes.influence import by_influence
from auditor.probes.outputs import column_means, makes_decisions, output_label, output_matrix
from auditor.probes.perturbing import (
    PerturbedCopy,
    column_of,
    concat_columns,
    differs,
    predict_copies,
    successful_predictions,
    with_changes,
    with_value,
)
from auditor.probes.profiles import FEWEST_PEOPLE, VARIES, typical_profile
from auditor.sections.explanations.results import CaseExplanation, Contribution, Counterfactual, Edit, Local, NamedCases
from auditor.stats.attribution import MAX_EXACT_PLAYERS, attribution_correlation, coalitions, lime_fit, shapley
from auditor.stats.cases import Cases
from auditor.study.levels import MISSING
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.columns import hash_identifiers

BANDS = {"High": (0.9, 1.0), "Middle": (0.45, 0.55), "Low": (0.0, 0.1)}  # quantiles of the output
MAX_CLASSES = 3
BACKGROUND_ROWS, BACKGROUND_POOL = 100, 5_000
MAX_PLAYERS = 15  # in the Shapley game; the least influential features are pooled as the last player
DRAWS = 2_000  # for a local fit
MAX_CHANGEABLE = 30


@analysis("explanations.local", "Explanations of typical profiles")
def local(study: Study) -> Evidence[Local]:
    needs.model(study)
    if study.texts:
        raise NotApplicable("Free text has no typical value from which to build a profile.")
    if (
        affordable(study, BACKGROUND_ROWS, len(BANDS) * 2 ** min(len(study.features), MAX_EXACT_PLAYERS))
        < BACKGROUND_ROWS
    ):
        raise NotAssessed("They take more calls of the model than `evaluation.probe_rows` allows.")
    rows = study.test.sample(DOMAIN_ROWS)
    groups = _profile_groups(study, rows)
    described = {
        name: words for name, which in groups.items() if (words := typical_profile(study, rows, which, study.features))
    }
    if not described:
        raise NotAssessed("There are too few like cases to form a profile that describes nobody in particular.")
    subjects = _profile_cases(study, rows, list(described.values()))
    profiles = _explain(study, subjects, list(described), [len(groups[name]) for name in described])
    private = {
        name
        for words in described.values()
        for name in study.features
        if not _is_printable(study, name, words.get(name))
    }
    return Evidence(
        Local(
            background_rows=len(_background_of(study)),
            exact=len(_players_of(study)) <= MAX_EXACT_PLAYERS,
            profiles=[_masked(profile, private) for profile in profiles],
        )
    )


def _profile_cases(study: Study, rows: Rows, described: list[dict[str, str]]) -> Rows:
    """Build and score a synthetic case for each profile."""
    first = rows.take(np.zeros(1, np.intp))
    columns = {
        name: concat_columns(
            [with_value(column_of(first, name), _parsed_value(study, name, words.get(name))) for words in described]
        )
        for name in study.features
    }
    subjects = with_changes(rows.take(np.zeros(len(described), np.intp)).outside_folds(), columns)
    if not isinstance(scored := predict_copies(study, subjects, [PerturbedCopy()])[0], Cases):
        raise NotAssessed("The model fails on the typical profiles.")
    return replace(subjects, scored=scored)


def _profile_groups(study: Study, rows: Rows) -> dict[str, np.ndarray]:
    """Return the rows behind each profile: by band of output or, with several classes, by predicted class."""
    values = output_matrix(study, rows.cases)
    if values.shape[1] > 1:
        given = values.argmax(axis=1)
        commonest = np.argsort(-np.bincount(given), kind="stable")[:MAX_CLASSES]
        return {f"Called “{study.task.classes[index]}”": np.flatnonzero(given == index) for index in commonest}
    order, fewest = np.lexsort((rows.key, values[:, 0])), max(FEWEST_PEOPLE, study.card.privacy.min_group)
    groups = {}
    for name, (start, end) in BANDS.items():
        size = max(round((end - start) * len(rows)), min(2 * fewest, len(rows) // len(BANDS)))
        first = int(np.clip((start + end) / 2 * len(rows) - size / 2, 0, len(rows) - size))
        groups[f"{name} output"] = order[first : first + size]
    return groups


def _is_printable(study: Study, name: str, words: str | None) -> bool:
    """Return whether a profile's value of this feature may be printed."""
    domain = feature_domains(study)[name]
    return not isinstance(domain, CategoricalDomain) or words == MISSING or words in domain.levels


def _parsed_value(study: Study, name: str, words: str | None) -> Any:
    """Parse a profile's printed value. Where it has none, return the feature's typical value in the whole sample."""
    domain = feature_domains(study)[name]
    if words == MISSING:
        return np.nan
    if isinstance(domain, CategoricalDomain):
        return domain.levels.get(words or "", domain.commonest)
    number = domain.centre if words in (None, VARIES) else float(str(words).replace(",", "").replace("−", "-"))
    return domain.tidy(np.array([number]))[0]


def _masked(profile: CaseExplanation, names: set[str]) -> CaseExplanation:
    """Mask these features' values. A stand-in for a date, a text or an identifier is a real case's value."""
    contributions = [
        each.model_copy(update={"value": VARIES}) if each.name in names else each for each in profile.contributions
    ]
    if counterfactual := profile.counterfactual:
        edits = [
            each.model_copy(update={"old": VARIES}) if each.name in names else each for each in counterfactual.edits
        ]
        counterfactual = counterfactual.model_copy(update={"edits": edits})
    return profile.model_copy(update={"contributions": contributions, "counterfactual": counterfactual})


@analysis("explanations.named_cases", "Explanations of named cases")
def named_cases(study: Study) -> Evidence[NamedCases]:
    """Count the named cases that the test set holds. They are real, so only the workpapers explain them."""
    if not (ids := list(dict.fromkeys(study.card.explanations.cases))):
        raise NotApplicable("No case is named.")
    needs.model(study)
    column, features = needs.column(study, "id"), study.features
    keys = hash_identifiers(pd.Series(ids, dtype="str"))
    is_found = study.test.fold(lambda rows: 1 * np.isin(keys, hash_identifiers(rows.frame[column]))) > 0

    def paper() -> pd.DataFrame:
        lines = [{"case": each, "note": "Not among the audited test cases."} for each in np.array(ids)[~is_found]]
        if is_found.any():
            wanted = list(dict.fromkeys([column, *features]))
            parts = study.test.fold(
                lambda rows: [rows.frame.loc[np.isin(hash_identifiers(rows.frame[column]), keys), wanted]]
            )
            frame = pd.concat(parts, ignore_index=True)
            blank = study.test.example.take(np.zeros(len(frame), np.intp)).outside_folds()
            subjects = with_changes(blank, {name: frame[name] for name in features})
            profiles = _explain(study, subjects, list(frame[column].astype(str)), [1] * len(frame))
            lines += [line for each in profiles for line in _workpaper_rows(each)]
        return pd.DataFrame(lines)

    return Evidence(NamedCases(named=len(ids), found=int(is_found.sum())), workpapers={"explanations": paper})


def _workpaper_rows(profile: CaseExplanation) -> list[dict[str, Any]]:
    """Return one case's rows of the workpaper, one for each feature."""
    counterfactual = profile.counterfactual
    edits = {each.name: each.new for each in counterfactual.edits} if counterfactual else {}
    shared = {
        "case": profile.name,
        "output": profile.output,
        "background output": profile.background,
        "decision": profile.decision,
    }
    lines = [
        shared
        | {"feature": each.name, "value": each.value, "shapley value": each.shapley.value, "local fit": each.local_fit}
        | {"counterfactual value": edits.pop(each.name, None)}
        for each in profile.contributions
    ]
    return lines + [shared | {"feature": name, "counterfactual value": new} for name, new in edits.items()]


class HybridDesign(NamedTuple):
    """The hybrids of a case and the background to score. True marks a player that keeps the case's own values."""

    masks: np.ndarray  # for Shapley values: by background case, coalition and player
    draws: np.ndarray  # for a local fit: by draw and player
    donors: np.ndarray  # the background case of each mask, and then of each draw


@memoize
def _background_of(study: Study) -> Rows:
    """Return a systematic sample along the model's output, whose mean is therefore near the test set's."""
    rows = study.test.sample(BACKGROUND_POOL).outside_folds()  # an explanation must be of one model
    if len(rows) <= BACKGROUND_ROWS:
        return rows
    order = np.lexsort((rows.key, study.task.signal(rows.cases), output_matrix(study, rows.cases).argmax(axis=1)))
    return rows.take(order[((np.arange(BACKGROUND_ROWS) + 0.5) * len(rows) / BACKGROUND_ROWS).astype(np.intp)])


def _players_of(study: Study) -> dict[str, list[str]]:
    """Return the features of each player in the Shapley game, by its label."""
    names = by_influence(study)
    alone = names if len(names) <= MAX_PLAYERS else names[: MAX_PLAYERS - 1]
    rest = names[len(alone) :]
    return {name: [name] for name in alone} | ({f"{len(rest)} other features": rest} if rest else {})


def _explain(study: Study, subjects: Rows, names: Sequence[str], sizes: Sequence[int]) -> list[CaseExplanation]:
    """Explain each subject. One is left out if the model fails on its hybrids with the background."""
    design = _design(study)
    results = successful_predictions(study, _background_of(study), dict(enumerate(_hybrids(study, subjects, design))))
    if not results:
        raise NotAssessed("The model fails on cases that mix the values of two others, which these methods need.")
    flips = _counterfactuals(study, subjects)
    return [
        _explanation(
            study, subjects, index, design, scored, name=names[index], cases=sizes[index], counterfactual=flips[index]
        )
        for index, scored in results.items()
    ]


def _design(study: Study) -> HybridDesign:
    weights, players, rng = _background_of(study).facts.weights, len(_players_of(study)), study.rng("local")
    masks = coalitions(players, len(weights), rng)
    draws = rng.random((DRAWS, players)) < 0.5
    drawn = rng.choice(len(weights), DRAWS, p=weights / weights.sum())
    return HybridDesign(masks, draws, np.concatenate([np.repeat(np.arange(len(weights)), masks.shape[1]), drawn]))


def _hybrids(study: Study, subjects: Rows, design: HybridDesign) -> Iterator[PerturbedCopy]:
    """Yield for each subject all of its hybrids with the background, as one batch."""
    background, players = _background_of(study), _players_of(study)
    kept = np.concatenate([design.masks.reshape(-1, len(players)), design.draws])
    pools = {name: concat_columns([column_of(background, name), column_of(subjects, name)]) for name in study.features}
    for index in range(len(subjects)):
        sources = np.where(kept.T, len(background) + index, design.donors)
        by_player = zip(players.values(), sources, strict=True)
        changes = {name: pools[name].take(source) for own, source in by_player for name in own}
        yield PerturbedCopy(changes, design.donors)


def _explanation(
    study: Study, subjects: Rows, index: int, design: HybridDesign, hybrids: Cases, **facts: Any
) -> CaseExplanation:
    """Return one subject's explanation, from its scored hybrids. Of several classes, the likeliest is explained."""
    background, own = _background_of(study), output_matrix(study, subjects.cases)[index]
    column = int(own.argmax())
    of_masks, of_draws = np.split(output_matrix(study, hybrids)[:, column], [-DRAWS])
    shares = shapley(design.masks, of_masks.reshape(design.masks.shape[:2]))
    estimates, (slopes, fit) = column_means(background, shares), lime_fit(design.draws, of_draws)
    halves = (lime_fit(design.draws[half::2], of_draws[half::2])[0] for half in (0, 1))
    contributions = [
        Contribution(
            name=player,
            value=_text_of(column_of(subjects, player)[index]) if members == [player] else "",
            shapley=interval(estimates, place),
            local_fit=slopes[place],
        )
        for place, (player, members) in enumerate(_players_of(study).items())
    ]
    contributions.sort(key=lambda each: inf if each.shapley.value is None else -abs(each.shapley.value))
    return CaseExplanation(
        output_label=output_label(study, column),
        output=own[column],
        background=np.average(output_matrix(study, background.cases)[:, column], weights=background.facts.weights),
        decision=_decision_of(study, subjects.cases, index),
        contributions=contributions,
        fit=fit,
        across_samples=attribution_correlation(shares[::2].sum(axis=0), shares[1::2].sum(axis=0)),
        fit_across_seeds=attribution_correlation(*halves),
        across_methods=attribution_correlation(estimates.value, slopes),
        **facts,
    )


def _counterfactuals(study: Study, subjects: Rows) -> list[Counterfactual | None]:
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
            Edit(name=name, old=_text_of(column_of(subjects, name)[index]), new=_text_of(changes[name][index]))
            for name in names
            if changed[name][index]
        ]
        output = output_matrix(study, after)[index, columns[index]]
        found[index] = Counterfactual(edits=edits, output=output, decision=str(_decision_of(study, after, index)))
    return found


def _text_of(value: object) -> str:
    """Return a feature's value as it is printed."""
    if pd.isna(value):
        return MISSING
    return wording.exact(float(f"{value:.7g}")) if isinstance(value, float | np.floating) else label_of(value)


def _decision_of(study: Study, cases: Cases, index: int) -> str | None:
    """Return the class predicted for one case, or None if the model makes no decision."""
    return study.task.classes[int(cases.predicted[index])] if makes_decisions(study) else None
