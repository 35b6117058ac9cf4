"""What a threshold or a recalibration for each group would gain and cost. Nothing is applied to the model.

Each remedy is chosen on one half of a sample, and measured on the other.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotAssessed, analysis
from auditor.analysis.views import written_sign
from auditor.record.base import Group
from auditor.sections.subgroups.breakdowns import declared, places
from auditor.sections.subgroups.curves import rounded_down
from auditor.sections.subgroups.focus import FEWEST_OF_EACH_OUTCOME, in_focus
from auditor.sections.subgroups.results import Effect, Remedies, Remedy
from auditor.stats.binning import from_each_upwards
from auditor.stats.cases import Cases
from auditor.stats.distribution import Distribution
from auditor.stats.estimates import difference
from auditor.stats.fitted import calibration_intercept, log_odds
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.rows import Rows, Split
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

PRICED = ("recall", "fpr", "precision", "selection_rate", "observed_expected", "expected_value")


@analysis("subgroups.remedies", "Remedies and their price")
def remedies(study: Study) -> Evidence[Remedies]:
    declared(study)
    needs.trait(study, study.traits.has_positive_class)
    needs.cases(study, "actual", "score", "predicted")
    if not (focus := in_focus(study)):
        raise NotAssessed(
            f"No two groups have {FEWEST_OF_EACH_OUTCOME} {study.terms.cases} of each outcome. Give a larger test set."
        )
    rows = study.test.sample(SEARCH_ROWS)
    return Evidence(Remedies(remedies=[each for item in focus.items() for each in _remedies(study, rows, *item)]))


def _remedies(study: Study, rows: Rows, grouping: Grouping, groups: list[int]) -> Iterator[Remedy]:
    member, held_back = places(grouping, groups)[grouping.codes(rows)], rows.folds(2) == 1
    learn, judge = ((member < len(groups)) & half for half in (~held_back, held_back))
    people = [rows.people(half & (member == each)) for half in (learn, judge) for each in range(len(groups))]
    if min(people) < study.card.privacy.min_group:
        return
    known, before, (column,) = rows.cases.take(learn), rows.cases.take(judge), grouping.columns
    names = [grouping.groups[index] for index in groups]

    def remedy(after: Cases, **facts: Any) -> Remedy:
        effects = _effects(study, rows, member[judge], names, before, after)
        return Remedy(column=column, rows=judge.sum(), effects=effects, **facts)

    target = "selection_rate" if study.card.fairness.criterion == "demographic_parity" else "recall"
    counted = known.weights * (known.actual if target == "recall" else 1)
    cuts = _equalising(known, counted, member[learn], len(groups))
    written = dict(zip((name[column] for name in names), written_sign(study) * cuts, strict=True))
    cut = cuts[member[judge]]
    after = before.replace(predicted=np.where(np.isnan(cut), before.predicted, before.score >= cut))
    yield remedy(after, kind="thresholds", equalises=target, thresholds=written)

    if before.has("probability") and study.task.threshold is not None:
        spread = Distribution.of(known.probability, known.actual, known.weights, member[learn], len(groups))
        shift = np.nan_to_num(calibration_intercept(spread).value)
        risk = expit(log_odds(before.probability) + shift[member[judge]])
        after = before.replace(probability=risk, score=risk, predicted=1.0 * (risk >= study.task.threshold))
        yield remedy(after, kind="recalibration")


def _equalising(known: Cases, counted: np.ndarray, member: np.ndarray, groups: int) -> np.ndarray:
    """For each group, the threshold that flags the same share of its `counted` cases as is now flagged overall."""
    rate, cuts = counted @ known.predicted / counted.sum(), np.full(groups, np.nan)
    for group in range(groups):
        own = (member == group) & (counted > 0)
        if own.any():
            scores, place = np.unique(known.score[own], return_inverse=True)
            reached = from_each_upwards(np.bincount(place, counted[own])) / counted[own].sum()
            cuts[group] = scores[np.abs(reached - rate).argmin()]
    return rounded_down(cuts, known.score.std())


def _effects(
    study: Study, rows: Rows, member: np.ndarray, names: list[Group], before: Cases, after: Cases
) -> list[Effect]:
    metrics, split = study.task.measurable(before, PRICED), Split(len(names), lambda _: member)

    def with_total(cases: Cases) -> Sums:
        sums = rows.tally(metrics, split, lambda _: cases)
        return sums.regrouped(lambda values: np.concatenate([values, values.sum(axis=-1, keepdims=True)], axis=-1))

    old, new, effects = with_total(before), with_total(after), []
    for metric in metrics:
        first, second = old.measure(metric), new.measure(metric)
        change = difference(second, first)
        effects += [
            Effect(
                group=group,
                metric=metric.name,
                before=first.value[index],
                after=second.value[index],
                change=interval(change, index),
            )
            for index, group in enumerate([*names, Group()])
        ]
    return effects
