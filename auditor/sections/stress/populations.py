"""Selects groups of cases, and reweights the cases to another prevalence or group share."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from auditor import wording
from auditor.errors import nearest
from auditor.record.base import Group
from auditor.sections.stress.kinds import OF_CASES, CannotRun
from auditor.sections.stress.settings import StressScenario
from auditor.sections.stress.thresholds import MIN_GROUP_ROWS
from auditor.stats.cases import Cases
from auditor.study.levels import levels_of
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.rows import Grouper, Rows
from auditor.study.study import Study

MOST_GROUPS = 20  # of a column, the largest
ODDS_FACTORS = (2, 4)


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
    share = np.average(_reweighted_mask(study, rows, scenario), weights=rows.facts.weights)
    if not 0 < share < 1:
        raise CannotRun("None of the cases, or all of them, are of that kind, so their share cannot change.")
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
