"""The scenarios that change no case, but the share of an outcome or of a group."""

import numpy as np
import pandas as pd

from auditor import wording
from auditor.errors import nearest
from auditor.sections.stress.kinds import OF_CASES, Impossible
from auditor.sections.stress.populations import is_withheld, members
from auditor.sections.stress.settings import Scenario
from auditor.stats.cases import Cases
from auditor.study.rows import Rows
from auditor.study.study import Study

ODDS = (2, 4)


def with_shares(study: Study, rows: Rows, scenario: Scenario, *, rarer: bool) -> tuple[Scenario, list[str]]:
    """The scenario with its class and its new shares filled in, the mildest first, and their labels."""
    if scenario.kind == "prevalence":
        scenario = scenario.model_copy(update={"outcome": _class_of(study, rows, scenario.outcome)})
    elif is_withheld(study, rows, scenario.group):
        raise Impossible("Reweighting its group would give away the results of a small one.")
    share = np.average(_marked(study, rows, scenario), weights=rows.facts.weights)
    if not 0 < share < 1:
        raise Impossible("None of the cases, or all of them, are of that kind, so their share cannot change.")
    if scenario.magnitude:
        sizes = sorted(set(scenario.magnitude), key=lambda size: abs(np.log(size / (1 - size) * (1 - share) / share)))
        labels = [f"{wording.exact_percent(size)} {OF_CASES}" for size in sizes]
    else:
        odds = [share / (1 - share) * (1 / times if rarer else times) for times in ODDS]
        sizes = [each / (1 + each) for each in odds]
        labels = [f"odds {'÷' if rarer else '×'} {times}" for times in ODDS]
    return scenario.model_copy(update={"magnitude": sizes}), labels


def reweighted(study: Study, rows: Rows, scenario: Scenario, target: float) -> Cases:
    inside, weights = _marked(study, rows, scenario), rows.cases.weights
    share = np.average(inside, weights=weights)
    factor = np.where(inside, target / share, (1 - target) / (1 - share))
    if study.task.needs_whole_units:  # a query has one weight
        factor = pd.Series(factor).groupby(rows.unit).transform("mean").to_numpy()
    return rows.cases.replace(weight=weights * factor)


def _marked(study: Study, rows: Rows, scenario: Scenario) -> np.ndarray:
    """The cases whose share is set."""
    if scenario.kind == "prevalence":
        return rows.facts.actual == list(study.task.classes).index(str(scenario.outcome))
    return members(study, rows, scenario.group)


def _class_of(study: Study, rows: Rows, named: str | None) -> str:
    """The class whose prevalence changes: the named one, the positive one, or else the rarest."""
    classes = study.task.classes
    if not (classes and study.test.has_outcomes):
        raise Impossible("It needs outcomes that are classes.")
    if named not in (None, *classes):
        raise Impossible(f"'{named}' is no class. {nearest(str(named), classes)}")
    if named or study.traits.has_positive_class:
        return named or classes[-1]
    shares = np.bincount(rows.facts.actual.astype(np.intp), rows.facts.weights, len(classes))
    return classes[int(np.where(shares > 0, shares, np.inf).argmin())]
