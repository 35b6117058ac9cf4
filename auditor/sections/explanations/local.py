"""Local explanations: of typical profiles for the dossier, and of the cases that the card names for the workpapers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.probes.copies import PerturbedCopy, predict_copies, with_changes
from auditor.probes.domains import DOMAIN_ROWS, CategoricalDomain, feature_domains
from auditor.probes.outputs import output_matrix
from auditor.probes.perturbing import column_of, concat_columns, with_value
from auditor.probes.profiles import FEWEST_PEOPLE, VARIES, typical_profile
from auditor.sections.explanations.results import CaseExplanation, Local, NamedCases
from auditor.sections.explanations.single_cases import background_of, explain, players_of
from auditor.stats.attribution import MAX_EXACT_PLAYERS
from auditor.stats.cases import Cases
from auditor.study.levels import MISSING
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.columns import hash_identifiers

BANDS = {"High": (0.9, 1.0), "Middle": (0.45, 0.55), "Low": (0.0, 0.1)}  # quantiles of the output
MAX_CLASSES = 3


@analysis("explanations.local", "Explanations of typical profiles")
def local(study: Study) -> Evidence[Local]:
    needs.model(study)
    rows = study.test.sample(DOMAIN_ROWS)
    groups = _profile_groups(study, rows)
    described = {
        name: words for name, which in groups.items() if (words := typical_profile(study, rows, which, study.features))
    }
    if not described:
        raise NotAssessed("There are too few like cases to form a profile that describes nobody in particular.")
    subjects = _profile_cases(study, rows, list(described.values()))
    profiles = explain(study, subjects, list(described), [len(groups[name]) for name in described])
    private = {
        name
        for words in described.values()
        for name in study.features
        if not _is_printable(study, name, words.get(name))
    }
    return Evidence(
        Local(
            background_rows=len(background_of(study)),
            exact=len(players_of(study)) <= MAX_EXACT_PLAYERS,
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
    subjects = with_changes(rows.take(np.zeros(len(described), np.intp)), columns)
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
    is_found = study.test.fold(lambda rows: 1 * np.isin(keys, rows.key)) > 0

    def paper() -> pd.DataFrame:
        lines = [{"case": each, "note": "Not among the audited test cases."} for each in np.array(ids)[~is_found]]
        if is_found.any():
            wanted = list(dict.fromkeys([column, *features]))
            parts = study.test.fold(lambda rows: [rows.frame.loc[np.isin(rows.key, keys), wanted]])
            frame = pd.concat(parts, ignore_index=True)
            blank = study.test.example.take(np.zeros(len(frame), np.intp))
            subjects = with_changes(blank, {name: frame[name] for name in features})
            profiles = explain(study, subjects, list(frame[column].astype(str)), [1] * len(frame))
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
