"""Which scenarios are run: the card's own, and a built-in plan that needs no configuration."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from auditor import wording
from auditor.analysis.needs import NO_MODEL
from auditor.errors import nearest
from auditor.inputs.values import gist
from auditor.probes.copies import rows_within
from auditor.probes.influence import by_influence
from auditor.probes.outputs import decides, outputs
from auditor.sections.stress.kinds import IN_SD, KINDS, Impossible
from auditor.sections.stress.populations import members, shown_groups
from auditor.sections.stress.results import Skipped
from auditor.sections.stress.reweighting import with_shares
from auditor.sections.stress.settings import BUILT_IN, MIX, REWEIGHTING, Scenario
from auditor.sections.stress.targets import targets_of
from auditor.study.levels import levels_of
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

USUAL_ROWS, ROWS_WHEN_DECLARED = 3_000, 10_000
CELLS, LEAST_ROWS = 600_000, 1_000
MOST_MIXES = 4
IN_ONE_GROUP, RARER = "Missing values in one group", "Rarer outcome"  # of the built-in scenarios


@dataclass(frozen=True, eq=False)
class Plan:
    scenario: Scenario  # with its features and magnitudes filled in
    labels: list[str]  # of the magnitudes
    declared: bool

    @property
    def level_names(self) -> list[str]:
        name = self.scenario.name
        return [f"{name}, {label}" for label in self.labels] if len(self.labels) > 1 else [name]


def sample_of(study: Study) -> Rows:
    if study.model is None:
        return study.test.sample(SEARCH_ROWS)
    is_declared = study.card.stress.scenarios or any(each.scenario for each in study.card.requirements)
    most = ROWS_WHEN_DECLARED if is_declared else USUAL_ROWS
    return study.test.enriched_sample(rows_within(CELLS, len(study.features), LEAST_ROWS, most))


@memoize
def plans(study: Study) -> tuple[list[Plan], list[Skipped]]:
    own = {scenario.name: scenario for scenario in study.card.stress.scenarios}
    planned, skipped = [], []
    for scenario in [*own.values(), *(each for each in _built_in(study) if each.name not in own)]:
        try:
            planned.append(_completed(study, scenario, scenario.name in own))
        except Impossible as why:
            skipped.append(Skipped(name=scenario.name, declared=scenario.name in own, reason=str(why)))
    return planned, skipped


def _built_in(study: Study) -> Iterator[Scenario]:
    rows = sample_of(study)
    groups = {column: shown_groups(study, rows, column) for column in _mixed_columns(study)}
    sizes = {(column, label): marks.sum() for column in groups for label, marks in groups[column].items()}
    smallest = [min(sizes, key=sizes.__getitem__)] if sizes else []
    for name, kind in BUILT_IN.items():
        settings: dict[str, Any] = {"failure": name.split()[-1]} if kind == "source" else {}
        if name == IN_ONE_GROUP:
            settings["group"] = {column: [label] for column, label in smallest}
        yield Scenario.model_construct(name=name, kind=kind, **settings)
    values = outputs(study, rows.cases)
    usual = values.mean(axis=0)
    for column, marks in groups.items():
        # Chosen by its predictions and not by its outcomes, so that the choice does not exaggerate the loss.
        oddity = {label: np.abs(values[which].mean(axis=0) - usual).sum() for label, which in marks.items()}
        if oddity:
            yield Scenario(name=MIX.format(column), kind="mix", group={column: [max(oddity, key=oddity.__getitem__)]})


def _mixed_columns(study: Study) -> list[str]:
    columns = study.card.columns
    if declared := columns.grouped_by:
        named = {each.scenario for each in study.card.requirements}
        return [name for place, name in enumerate(declared) if place < MOST_MIXES or MIX.format(name) in named]
    features = by_influence(study) if study.model else study.features
    return [name for name in features if name not in columns.identifiers][:1]


def _completed(study: Study, scenario: Scenario, declared: bool) -> Plan:
    if scenario.name == IN_ONE_GROUP and not (declared or scenario.group):
        raise Impossible("There is no group of enough cases. Give `columns.sensitive` or `columns.segments`.")
    _check_group(study, scenario)
    if scenario.kind in REWEIGHTING:
        rarer = scenario.name == RARER and not declared
        return Plan(*with_shares(study, sample_of(study), scenario, rarer=rarer), declared)
    if study.model is None:
        raise Impossible(NO_MODEL)
    if scenario.kind == "manipulation" and not decides(study):
        raise Impossible("It applies to classifiers with a decision to flip, and this model makes none.")
    columns = study.card.columns
    has_previous = columns.time and (columns.entity or columns.series or study.traits.has_series)
    if scenario.kind == "delayed" and not has_previous:
        raise Impossible("No case has a previous value. Give `columns.entity` and `columns.time`.")
    kind = KINDS[scenario.kind]
    magnitudes = sorted(set(scenario.magnitude), key=abs) or list(kind.magnitudes)
    labels = [
        f"{wording.exact(size)} {IN_SD}" if kind.unit == IN_SD else f"{wording.exact_percent(size)} {kind.unit}"
        for size in magnitudes
    ]
    filled = {"features": targets_of(study, scenario), "magnitude": magnitudes}
    return Plan(scenario.model_copy(update=filled), labels, declared)


def _check_group(study: Study, scenario: Scenario) -> None:
    for column, labels in scenario.group.items():
        if column in study.card.columns.identifiers:
            raise Impossible(f"'{column}' is an identifier. Name the group by another column.")
        levels = levels_of(study.test, column)
        if levels.unnamed & set(map(gist, labels)):
            raise Impossible(f"It names a value of '{column}' that too few people share to stay anonymous.")
        if unknown := [label for label in labels if label not in levels.labels]:
            shown = list(shown_groups(study, sample_of(study), column))
            raise Impossible(f"'{column}' has no group '{unknown[0]}'. {nearest(unknown[0], shown) if shown else ''}")
    rows = sample_of(study)
    if scenario.group and rows.people(members(study, rows, scenario.group)) < study.card.privacy.min_group:
        raise Impossible("Its group is too small to stay anonymous.")
