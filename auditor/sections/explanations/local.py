"""Explanations for a few typical profiles."""

from dataclasses import replace
from typing import Any

import numpy as np

from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotAssessed, analysis
from auditor.probes.copies import Copy, altered, predict
from auditor.probes.domains import ROWS, Category, domains
from auditor.probes.outputs import outputs
from auditor.probes.perturbing import column_of, joined, with_value
from auditor.probes.profiles import FEWEST_PEOPLE, VARIES, typical
from auditor.sections.explanations.explaining import background_of, explain, players_of
from auditor.sections.explanations.results import Local, Profile
from auditor.stats.attribution import MOST_EXACT
from auditor.stats.cases import Cases
from auditor.study.levels import MISSING
from auditor.study.rows import Rows
from auditor.study.study import Study

BANDS = {"High": (0.9, 1.0), "Middle": (0.45, 0.55), "Low": (0.0, 0.1)}  # of the output
MOST_CLASSES = 3


@analysis("explanations.local", "Explanations of typical profiles")
def local(study: Study) -> Evidence[Local]:
    needs.model(study)
    rows = study.test.sample(ROWS)
    kinds = _kinds_of_case(study, rows)
    described = {name: words for name, which in kinds.items() if (words := typical(study, rows, which, study.features))}
    if not described:
        raise NotAssessed("There are too few like cases to form a profile that describes nobody in particular.")
    subjects = _subjects(study, rows, list(described.values()))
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


def _subjects(study: Study, rows: Rows, described: list[dict[str, str]]) -> Rows:
    """A scored case for each profile."""
    first = rows.take(np.zeros(1, np.intp))
    columns = {
        name: joined([with_value(column_of(first, name), _value(study, name, words.get(name))) for words in described])
        for name in study.features
    }
    subjects = altered(rows.take(np.zeros(len(described), np.intp)), columns)
    if not isinstance(scored := predict(study, subjects, [Copy()])[0], Cases):
        raise NotAssessed("The model fails on the typical profiles.")
    return replace(subjects, scored=scored)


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
