"""Explanations for a few typical profiles and, in the workpapers alone, for the cases that the card names."""

from typing import Any

import numpy as np
import pandas as pd

from auditor.analyses import needs
from auditor.analyses.explanations.explaining import background_of, explain, players_of
from auditor.analyses.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.probes.copies import Copy, altered, predict
from auditor.probes.domains import ROWS, Category, domains
from auditor.probes.effects import outputs
from auditor.probes.perturbing import joined, with_value
from auditor.probes.profiles import FEWEST_PEOPLE, VARIES, typical
from auditor.record.sections.explanations import Local, NamedCases, Profile
from auditor.stats.attribution import MOST_EXACT
from auditor.stats.cases import Cases
from auditor.study.groups import MISSING
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.columns import hashed

BANDS = {"High": (0.9, 1.0), "Middle": (0.45, 0.55), "Low": (0.0, 0.1)}  # of the output
MOST_CLASSES = 3


@analysis("Explanations of typical profiles")
def local(study: Study) -> Evidence[Local]:
    needs.model(study)
    rows = study.test.sample(ROWS)
    kinds = _kinds_of_case(study, rows)
    described = {name: words for name, which in kinds.items() if (words := typical(study, rows, which, study.features))}
    if not described:
        raise NotAssessed("There are too few like cases to form a profile that describes nobody in particular.")
    first = rows.take(np.zeros(1, np.intp)).frame
    columns = {
        name: joined([with_value(first[name], _value(study, name, words.get(name))) for words in described.values()])
        for name in study.features
    }
    subjects = altered(rows.take(np.zeros(len(described), np.intp)), columns)
    if not isinstance(predict(study, subjects, [Copy()])[0], Cases):
        raise NotAssessed("The model fails on the typical profiles.")
    profiles = explain(study, subjects, list(described), [len(kinds[name]) for name in described])
    unnamed = {
        name for words in described.values() for name in study.features if not _can_name(study, name, words.get(name))
    }
    return Evidence(
        Local(
            background_rows=len(background_of(study)),
            exact=len(players_of(study)) <= MOST_EXACT,
            profiles=[_without_values(profile, unnamed) for profile in profiles],
        )
    )


def _kinds_of_case(study: Study, rows: Rows) -> dict[str, np.ndarray]:
    """The cases with a high, middle and low output or, with several classes, those given each of the commonest."""
    values = outputs(study, rows.cases)
    if values.shape[1] > 1:
        given = values.argmax(axis=1)
        commonest = np.argsort(-np.bincount(given), kind="stable")[:MOST_CLASSES]
        return {f"Called “{study.task.classes[index]}”": np.flatnonzero(given == index) for index in commonest}
    order, fewest = np.lexsort((rows.key, values[:, 0])), max(FEWEST_PEOPLE, study.card.privacy.min_group)
    kinds = {}
    for name, (start, end) in BANDS.items():
        size = max(round((end - start) * len(rows)), min(2 * fewest, len(rows) // len(BANDS)))
        first = int(np.clip((start + end) / 2 * len(rows) - size / 2, 0, len(rows) - size))
        kinds[f"{name} output"] = order[first : first + size]
    return kinds


def _can_name(study: Study, name: str, words: str | None) -> bool:
    domain = domains(study)[name]
    return not isinstance(domain, Category) or words == MISSING or words in domain.levels


def _value(study: Study, name: str, words: str | None) -> Any:
    """The value that a profile's words stand for; the whole sample's typical one where they name none."""
    domain = domains(study)[name]
    if words == MISSING:
        return np.nan
    if isinstance(domain, Category):
        return domain.levels.get(words or "", domain.commonest)
    number = domain.centre if words in (None, VARIES) else float(str(words).replace(",", "").replace("−", "-"))
    return domain.tidy(np.array([number]))[0]


def _without_values(profile: Profile, names: set[str]) -> Profile:
    """A value that stood in for a date, a text or an identifier is somebody's own."""
    contributions = [
        each.model_copy(update={"value": VARIES}) if each.name in names else each for each in profile.contributions
    ]
    if flip := profile.counterfactual:
        edits = [each.model_copy(update={"old": VARIES}) if each.name in names else each for each in flip.edits]
        flip = flip.model_copy(update={"edits": edits})
    return profile.model_copy(update={"contributions": contributions, "counterfactual": flip})


@analysis("Explanations of named cases")
def named_cases(study: Study) -> Evidence[NamedCases]:
    if not (ids := list(dict.fromkeys(study.card.explanations.cases))):
        raise NotApplicable("No case is named.")
    needs.model(study)
    column, features = needs.column(study, "id"), study.features
    keys = hashed(pd.Series(ids, dtype="str"))
    is_found = study.test.fold(lambda rows: 1 * np.isin(keys, rows.key)) > 0

    def paper() -> pd.DataFrame:
        lines = [{"case": each, "note": "Not among the audited test cases."} for each in np.array(ids)[~is_found]]
        if is_found.any():
            parts = study.test.fold(
                lambda rows: [rows.frame.loc[np.isin(rows.key, keys), list(dict.fromkeys([column, *features]))]]
            )
            frame = pd.concat(parts, ignore_index=True)
            blank = study.test.example.take(np.zeros(len(frame), np.intp))
            subjects = altered(blank, {name: frame[name] for name in features})
            lines += [
                line
                for each in explain(study, subjects, list(frame[column].astype(str)), [1] * len(frame))
                for line in _lines(each)
            ]
        return pd.DataFrame(lines)

    return Evidence(NamedCases(named=len(ids), found=int(is_found.sum())), workpapers={"explanations": paper})


def _lines(profile: Profile) -> list[dict[str, Any]]:
    flip = profile.counterfactual
    edits = {each.name: each.new for each in flip.edits} if flip else {}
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
