"""The strategies that are compared (the model, acting on nobody or everybody, the baselines), and their values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from auditor.analysis.measures import interval
from auditor.record.rows import MODEL
from auditor.sections.decisions.results import EVERYBODY, NOBODY, PairedDifference
from auditor.sections.decisions.settings import CONFUSION_KEYS
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metric import Metric, Total, mean_of
from auditor.stats.metrics.binary import WORTH
from auditor.stats.metrics.regression import COST
from auditor.study.baselines import BaselinePredictor, baselines_of
from auditor.study.memoize import memoize
from auditor.study.rows import Rows, View
from auditor.study.study import Study

ADVANTAGE = Total(lambda c: c.extra["if_flagged"] - c.extra["if_passed"])  # of acting on a case, over leaving it


def worth_of(cases: Cases) -> np.ndarray:
    """Return the value of each case's decision or, for a predicted amount, minus the cost of its error."""
    return WORTH.of(cases) if cases.has("if_flagged") else -COST.of(cases)


VALUE = mean_of(Total(worth_of))
# The value of each case with perfect foresight.
PERFECT = Total(
    lambda c: np.maximum(c.extra["if_flagged"], c.extra["if_passed"]) if c.has("if_flagged") else np.zeros(len(c))
)


@dataclass(frozen=True, eq=False)
class Strategy:
    name: str
    label: str
    term: Total  # each case's worth, given the cases of `Strategies.view`
    value: Metric

    @classmethod
    def of(cls, name: str, label: str, worth: Callable[[Cases], np.ndarray]) -> Self:
        term = Total(worth)
        return cls(name, label, term, mean_of(term))


@dataclass(frozen=True, eq=False)
class Strategies:
    each: list[Strategy]  # the model first
    view: View  # the model's cases, with every baseline's decisions in `extra`


def is_valued(study: Study) -> bool:
    """Return whether the card declares the kind of values that this task can use."""
    value, cases = study.card.decision.value, study.test.example.cases
    return cases.has("over") or (cases.has("if_flagged") and any(getattr(value, key) for key in CONFUSION_KEYS))


@memoize
def strategies_of(study: Study) -> Strategies:
    """Return the strategies to compare. With two classes, acting on nobody or all replaces built-in baselines."""
    is_binary = study.traits.has_positive_class
    rivals = [
        rival
        for rival in baselines_of(study)
        if rival.view(study.test.example).has("predicted") and not (is_binary and rival.built_in)
    ]
    strategies = [Strategy.of(MODEL, "the model", worth_of)]
    if is_binary:
        strategies += [
            Strategy.of(NOBODY, "acting on nobody", lambda cases: cases.extra["if_passed"]),
            Strategy.of(EVERYBODY, "acting on everybody", lambda cases: cases.extra["if_flagged"]),
        ]

    def view(rows: Rows) -> Cases:
        return rows.cases.with_extra(**{f"by {rival.name}": rival.view(rows).predicted for rival in rivals})

    return Strategies([*strategies, *map(_baseline_strategy, rivals)], view)


def _baseline_strategy(rival: BaselinePredictor) -> Strategy:
    key = f"by {rival.name}"
    return Strategy.of(rival.name, rival.label, lambda cases: worth_of(cases.replace(predicted=cases.extra[key])))


def paired_difference(estimates: Estimates, group: int = 0) -> PairedDifference:
    """Return one group's estimate of a difference, with its p-value."""
    return PairedDifference(**dict(interval(estimates, group)), p_value=estimates.p_value()[group])
