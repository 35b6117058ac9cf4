"""Plans the declared and built-in scenarios: the features, groups, magnitudes and weights of each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis.needs import NO_MODEL
from auditor.errors import nearest
from auditor.inputs.values import label_key
from auditor.probes.budget import affordable
from auditor.probes.counterfactuals import mutable_features
from auditor.probes.domains import CategoricalDomain, feature_domains, numeric_domains
from auditor.probes.influence import by_influence, correlated_clusters
from auditor.probes.outputs import makes_decisions, output_matrix
from auditor.probes.perturbing import rows_per_copy
from auditor.record.base import Group
from auditor.sections.stress.results import SkippedScenario
from auditor.sections.stress.settings import BUILT_IN, IN_SD, KINDS, MIX, OF_CASES, OF_TEXT, REWEIGHTING, StressScenario
from auditor.sections.stress.thresholds import MIN_GROUP_ROWS
from auditor.sections.stress.tolerance import tolerated
from auditor.stats.cases import Cases
from auditor.stats.survival import reweighted_by_outcome
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.levels import levels_of
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.rows import Grouper, Rows
from auditor.study.study import Study

USUAL_ROWS, ROWS_WHEN_DECLARED = 3_000, 10_000
CELLS, LEAST_ROWS = 600_000, 1_000  # the budget in rows times features, and the floor on rows
TEXT_COPIES, OTHER_COPIES = 8, 35  # about how often the built-in scenarios send each row to the model
MOST_MIXES = 4
IN_ONE_GROUP, RARER = "Missing values in one group", "Rarer outcome"  # names of built-in scenarios
ASSUMED_CONTROLLED, MOST_CONTROLLED = 4, 12  # features open to manipulation: by default, and at most
MOST_GROUPS = 20  # of a column, the largest
ODDS_FACTORS = (2, 4)


class CannotRun(Exception):
    """A scenario cannot be run on this study."""


@dataclass(frozen=True, eq=False)
class ScenarioPlan:
    scenario: StressScenario  # with its features and magnitudes filled in
    labels: list[str]  # of the magnitudes
    declared: bool

    @property
    def level_names(self) -> list[str]:
        name = self.scenario.name
        return [f"{name}, {label}" for label in self.labels] if len(self.labels) > 1 else [name]


def stress_sample(study: Study) -> Rows:
    """Return the test rows on which all scenarios are measured."""
    if study.model is None:
        return study.test.sample(SEARCH_ROWS)
    is_declared = study.card.stress.scenarios or any(each.scenario for each in study.card.requirements)
    most = ROWS_WHEN_DECLARED if is_declared else USUAL_ROWS
    declared = sum(len(each.magnitude or KINDS[each.kind].magnitudes) for each in study.card.stress.scenarios)
    copies = declared + TEXT_COPIES * bool(study.texts) + OTHER_COPIES * (len(study.features) > len(study.texts))
    wanted = rows_per_copy(CELLS, len(study.features), LEAST_ROWS, most)
    return study.test.enriched_sample(affordable(study, wanted, copies, "stress"))


@memoize
def plans(study: Study) -> tuple[list[ScenarioPlan], list[SkippedScenario]]:
    """Return the scenarios that can be run, and those that cannot, with the reason."""
    from_card = {scenario.name: scenario for scenario in study.card.stress.scenarios}
    planned, skipped = [], []
    for scenario in [*from_card.values(), *(each for each in _built_in(study) if each.name not in from_card)]:
        try:
            planned.append(_plan(study, scenario, scenario.name in from_card))
        except CannotRun as error:
            skipped.append(SkippedScenario(name=scenario.name, declared=scenario.name in from_card, reason=str(error)))
    return planned, skipped


def _built_in(study: Study) -> Iterator[StressScenario]:
    rows = stress_sample(study)
    groups = {column: reportable_groups(study, rows, column) for column in _columns_to_reweight(study)}
    sizes = {(column, label): mask.sum() for column in groups for label, mask in groups[column].items()}
    smallest = [min(sizes, key=sizes.__getitem__)] if sizes else []
    required = {each.scenario for each in study.card.requirements}
    for name, kind in BUILT_IN.items():
        if kind in OF_TEXT and not study.texts and name not in required:
            continue
        settings: dict[str, Any] = {"failure": name.split()[-1]} if kind == "source" else {}
        if kind == "case":
            settings["letters"] = name.split()[0].lower()
        if name == IN_ONE_GROUP:
            settings["group"] = {column: [label] for column, label in smallest}
        yield StressScenario.model_construct(name=name, kind=kind, **settings)
    values = output_matrix(study, rows.cases)
    overall = values.mean(axis=0)
    for column, masks in groups.items():
        # Chosen by its predictions and not by its outcomes, so that the choice does not exaggerate the loss.
        deviation = {label: np.abs(values[mask].mean(axis=0) - overall).sum() for label, mask in masks.items()}
        if deviation:
            most_unusual = max(deviation, key=deviation.__getitem__)
            yield StressScenario(name=MIX.format(column), kind="mix", group={column: [most_unusual]})


def _columns_to_reweight(study: Study) -> list[str]:
    """Return the declared grouping columns, or else the most influential feature."""
    columns = study.card.columns
    if declared := columns.grouped_by:
        named = {each.scenario for each in study.card.requirements}
        return [name for place, name in enumerate(declared) if place < MOST_MIXES or MIX.format(name) in named]
    features = by_influence(study) if study.model else study.features
    return [name for name in features if name not in columns.identifiers][:1]


def _plan(study: Study, scenario: StressScenario, declared: bool) -> ScenarioPlan:
    """Fill in the scenario's defaults, or raise `CannotRun`."""
    if scenario.name == IN_ONE_GROUP and not (declared or scenario.group):
        raise CannotRun("There is no group of enough cases. Give `columns.sensitive` or `columns.segments`.")
    _check_group(study, scenario)
    if scenario.kind in REWEIGHTING:
        rarer = scenario.name == RARER and not declared
        return ScenarioPlan(*resolve_shares(study, stress_sample(study), scenario, rarer=rarer), declared)
    if study.model is None:
        raise CannotRun(NO_MODEL)
    if scenario.kind == "manipulation" and not makes_decisions(study):
        raise CannotRun("It applies to classifiers with a decision to flip, and this model makes none.")
    columns = study.card.columns
    has_previous = columns.time and (columns.entity or columns.series or study.traits.has_series)
    if scenario.kind == "delayed" and not has_previous:
        raise CannotRun("No case has a previous value. Give `columns.entity` and `columns.time`.")
    kind = KINDS[scenario.kind]
    magnitudes = sorted(set(scenario.magnitude), key=abs) or list(kind.magnitudes)
    labels = [
        f"{wording.exact(size)} {IN_SD}" if kind.unit == IN_SD else f"{wording.exact_percent(size)} {kind.unit}"
        for size in magnitudes
    ]
    filled = {"features": _target_features(study, scenario), "magnitude": magnitudes}
    return ScenarioPlan(scenario.model_copy(update=filled), labels, declared)


def _check_group(study: Study, scenario: StressScenario) -> None:
    for column, labels in scenario.group.items():
        if column in study.card.columns.identifiers:
            raise CannotRun(f"'{column}' is an identifier. Name the group by another column.")
        levels = levels_of(study.test, column)
        if levels.unnamed & set(map(label_key, labels)):
            raise CannotRun(f"It names a value of '{column}' that too few people share to stay anonymous.")
        if unknown := [label for label in labels if label not in levels.labels]:
            shown = list(reportable_groups(study, stress_sample(study), column))
            raise CannotRun(f"'{column}' has no group '{unknown[0]}'. {nearest(unknown[0], shown) if shown else ''}")
    rows = stress_sample(study)
    if scenario.group and rows.people(group_mask(study, rows, scenario.group)) < study.card.privacy.min_group:
        raise CannotRun("Its group is too small to stay anonymous.")


def _target_features(study: Study, scenario: StressScenario) -> list[str]:
    """Return the features that the card names for the scenario, or else defaults for its kind."""
    kind, named = scenario.kind, scenario.features
    if kind == "manipulation":
        named = named or study.card.stress.controlled
    if unknown := [name for name in named if name not in study.features]:
        raise CannotRun(f"'{unknown[0]}' is no feature of the model. {nearest(unknown[0], study.features)}")
    eligible = _eligible_features(study, scenario)
    if named:
        if ineligible := [name for name in named if name not in eligible]:
            raise CannotRun(
                f"A `{kind}` scenario cannot change '{ineligible[0]}'. Leave it out, or choose another kind."
            )
        return [name for name in eligible if name in named][:MOST_CONTROLLED] if kind == "manipulation" else named
    if kind in ("missing", "source") and len(study.texts) == len(study.features):
        raise CannotRun("It would leave the model nothing to read.")
    if kind in ("missing", "unseen") or (kind == "source" and scenario.failure == "blank"):
        eligible, tried = tolerated(study, "unseen" if kind == "unseen" else "missing", eligible), eligible
        if tried and not eligible:
            raise CannotRun("The model fails on it in every feature.")
    if not eligible:
        raise CannotRun("The model has no feature to which it can happen.")
    if kind == "source":
        clusters = ([name for name in cluster if name in eligible] for cluster in correlated_clusters(study))
        return next(filter(None, clusters))
    if kind == "drift":
        return sorted(eligible, key=lambda name: numeric_domains(study)[name].steps is not None)[:1]
    return eligible[:ASSUMED_CONTROLLED] if kind == "manipulation" else eligible


def _eligible_features(study: Study, scenario: StressScenario) -> list[str]:
    """Return the features that this kind of scenario can change, most influential first."""
    names, kind, by_name = by_influence(study), scenario.kind, feature_domains(study)
    if kind == "manipulation":
        return mutable_features(study)
    if kind in OF_TEXT:
        return study.texts
    if kind == "source" and scenario.failure == "stuck":
        return [name for name in names if name not in study.texts]
    if kind == "unseen":
        return [
            name for name in names if isinstance(each := by_name[name], CategoricalDomain) and each.unseen is not None
        ]
    if kind == "source" and scenario.failure == "zero":
        types = study.test.example.frame.dtypes
        return [name for name in names if types[name].kind in "biuf"]
    if kind in ("missing", "delayed", "source"):
        return names
    return [name for name in names if not isinstance(by_name[name], CategoricalDomain)]


def group_mask(study: Study, rows: Rows, group: Mapping[str, Sequence[str]]) -> np.ndarray:
    """Return a mask of the rows that have one of the listed values in every column."""
    mask = np.ones(len(rows), bool)
    for column, labels in group.items():
        levels = levels_of(study.test, column)
        mask &= np.isin(levels.labels, labels)[levels.codes(rows)]
    return mask


def describe_group(group: Mapping[str, Sequence[str]]) -> Group:
    return {column: wording.listed(labels, last="or") for column, labels in group.items()}


def is_withheld(study: Study, rows: Rows, group: Mapping[str, Sequence[str]]) -> bool:
    """Return whether privacy rules forbid showing this group's exact results."""
    grouping = study.grouping(*group)
    return bool(grouping.disclosure[grouping.codes(rows)[group_mask(study, rows, group)]].any())


@memoize
def reportable_groups(study: Study, rows: Rows, column: str) -> dict[str, np.ndarray]:
    """Return a row mask for each group that privacy rules allow and that has enough people in `rows`."""
    grouping = study.grouping(column)
    codes = grouping.codes(rows)
    counts = np.bincount(codes, minlength=grouping.size)
    eligible = (grouping.disclosure == Disclosure.SHOWN) & (counts >= MIN_GROUP_ROWS) & (counts < len(rows))
    order = np.argsort(-counts, kind="stable")
    largest = order[eligible[order]][:MOST_GROUPS]
    masks = {grouping.groups[index][column]: codes == index for index in largest}
    minimum = study.card.privacy.min_group
    return {label: mask for label, mask in masks.items() if rows.people(mask) >= minimum}


def split_by_masks(groups: Iterable[np.ndarray]) -> Grouper:
    """Return a split with one group for each mask, and a last one for the remaining rows."""
    masks = list(groups)
    codes = np.select(masks, list(range(len(masks))), len(masks))
    return Grouper(len(masks) + 1, lambda _: codes)


def resolve_shares(
    study: Study, rows: Rows, scenario: StressScenario, *, rarer: bool
) -> tuple[StressScenario, list[str]]:
    """Return the scenario with its class and target shares filled in (mildest first), and their labels."""
    if scenario.kind == "prevalence":
        scenario = scenario.model_copy(update={"outcome": _reweighted_class(study, rows, scenario.outcome)})
    elif is_withheld(study, rows, scenario.group):
        raise CannotRun("Reweighting its group would give away the results of a small one.")
    share = np.average(_reweighted_mask(study, rows, scenario), weights=rows.facts.weights * rows.facts.is_known)
    if not 0 < share < 1:
        raise CannotRun("None of the cases with an outcome, or all, are of that kind, so their share cannot change.")
    if scenario.magnitude:
        sizes = sorted(set(scenario.magnitude), key=lambda size: abs(np.log(size / (1 - size) * (1 - share) / share)))
        labels = [f"{wording.exact_percent(size)} {OF_CASES}" for size in sizes]
    else:
        odds = [share / (1 - share) * (1 / times if rarer else times) for times in ODDS_FACTORS]
        sizes = [each / (1 + each) for each in odds]
        labels = [f"odds {'÷' if rarer else '×'} {times}" for times in ODDS_FACTORS]
    return scenario.model_copy(update={"magnitude": sizes}), labels


def reweighted(study: Study, rows: Rows, scenario: StressScenario, target: float) -> Cases:
    """Return the cases with weights that give the scenario's class or group the `target` share."""
    inside, weights = _reweighted_mask(study, rows, scenario), rows.cases.weights
    share = np.average(inside, weights=weights)
    factor = np.where(inside, target / share, (1 - target) / (1 - share))
    if study.task.needs_whole_units:  # a query has one weight
        factor = pd.Series(factor).groupby(rows.unit).transform("mean").to_numpy()
    if scenario.kind == "prevalence":
        return reweighted_by_outcome(rows.cases, factor)
    return rows.cases.replace(weight=weights * factor)


def _reweighted_mask(study: Study, rows: Rows, scenario: StressScenario) -> np.ndarray:
    if scenario.kind == "prevalence":
        return rows.facts.actual == list(study.task.classes).index(str(scenario.outcome))
    return group_mask(study, rows, scenario.group)


def _reweighted_class(study: Study, rows: Rows, named: str | None) -> str:
    """Return the named class, else the positive one, else the rarest."""
    classes = study.task.classes
    if not (study.traits.has_classes and study.test.has_outcomes):
        raise CannotRun("It needs outcomes that are classes.")
    if named not in (None, *classes):
        raise CannotRun(f"'{named}' is no class. {nearest(str(named), classes)}")
    if named or study.traits.has_positive_class:
        return named or classes[-1]
    shares = np.bincount(rows.facts.actual.astype(np.intp), rows.facts.weights, len(classes))
    return classes[int(np.where(shares > 0, shares, np.inf).argmin())]
