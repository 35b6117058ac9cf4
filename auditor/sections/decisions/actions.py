"""The courses of action that are compared, and what each is worth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import NotAssessed
from auditor.record.rows import MODEL
from auditor.sections.decisions.results import EVERYBODY, NOBODY, Gap
from auditor.sections.decisions.settings import RESULTS
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metric import Metric, Total, mean_of
from auditor.stats.metrics.binary import WORTH
from auditor.stats.metrics.costs import COST
from auditor.study.baselines import Baseline, baselines_of
from auditor.study.memoize import memoize
from auditor.study.rows import Rows, View
from auditor.study.study import Study

ADVANTAGE = Total(lambda c: c.extra["if_flagged"] - c.extra["if_passed"])  # of acting on a case


def worth_of(cases: Cases) -> np.ndarray:
    return WORTH.of(cases) if cases.has("if_flagged") else -COST.of(cases)


VALUE = mean_of(Total(worth_of))
PERFECT = Total(
    lambda c: np.maximum(c.extra["if_flagged"], c.extra["if_passed"]) if c.has("if_flagged") else np.zeros(len(c))
)


@dataclass(frozen=True, eq=False)
class Course:
    name: str
    label: str
    term: Total  # each case's worth, given the cases of `Courses.view`
    value: Metric

    @classmethod
    def of(cls, name: str, label: str, worth: Callable[[Cases], np.ndarray]) -> Self:
        term = Total(worth)
        return cls(name, label, term, mean_of(term))


@dataclass(frozen=True, eq=False)
class Courses:
    each: list[Course]  # the model first
    view: View  # the model's cases, with every baseline's decisions in `extra`


def is_valued(study: Study) -> bool:
    """Whether the card gives the kind of value that this task has a use for."""
    value, cases = study.card.decision.value, study.test.example.cases
    return cases.has("over") or (cases.has("if_flagged") and any(getattr(value, key) for key in RESULTS))


def needs_values(study: Study) -> None:
    needs.trait(study, study.traits.has_one_prediction)
    needs.cases(study, "actual")
    if not is_valued(study):
        keys = "`decision.value`" if study.task.classes else "`decision.value.over` and `decision.value.under`"
        raise NotAssessed(f"No values are declared. Give {keys}.")


@memoize
def courses_of(study: Study) -> Courses:
    is_binary = study.traits.has_positive_class
    rivals = [
        rival
        for rival in baselines_of(study)
        if rival.view(study.test.example).has("predicted") and not (is_binary and rival.built_in)
    ]
    courses = [Course.of(MODEL, "the model", worth_of)]
    if is_binary:
        courses += [
            Course.of(NOBODY, "acting on nobody", lambda cases: cases.extra["if_passed"]),
            Course.of(EVERYBODY, "acting on everybody", lambda cases: cases.extra["if_flagged"]),
        ]

    def view(rows: Rows) -> Cases:
        return rows.cases.with_extra(**{f"by {rival.name}": rival.view(rows).predicted for rival in rivals})

    return Courses([*courses, *map(_following, rivals)], view)


def _following(rival: Baseline) -> Course:
    key = f"by {rival.name}"
    return Course.of(rival.name, rival.label, lambda cases: worth_of(cases.replace(predicted=cases.extra[key])))


def gap(estimates: Estimates, group: int = 0) -> Gap:
    return Gap(**dict(interval(estimates, group)), p_value=estimates.p_value()[group])
