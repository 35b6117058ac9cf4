"""The group that a scenario costs most."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from auditor.probes.effects import losses
from auditor.record.base import Group
from auditor.sections.stress.plan import Plan, sample_of
from auditor.sections.stress.populations import in_words, is_withheld, members, shown_groups, split_of
from auditor.sections.stress.results import Hit
from auditor.sections.stress.shifts import compared
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.stats.significance import bonferroni
from auditor.study.study import Study

MOST_COLUMNS = 8
BY_CHANCE = 0.01  # how often a group may stand out where all lose alike
NO_LOSS = 1e-12
FEWEST_CASES = 10  # that a metric rests on; with fewer, its error is not known well enough


class Suspect(NamedTuple):
    loss: float
    group: Group
    marks: np.ndarray


def compared_groups(study: Study) -> dict[str, dict[str, np.ndarray]]:
    names = study.card.columns.grouped_by[:MOST_COLUMNS]
    return {name: groups for name in names if len(groups := shown_groups(study, sample_of(study), name)) > 1}


def worst_hits(study: Study, changed: Mapping[Plan, Cases]) -> dict[Plan, Hit]:
    """A scenario's own group or else, of those that clearly lose more than the others, the one that loses most.

    The loss is in the headline metric. The card's own scenarios go on to the other key metrics, since a group's
    recall can collapse while its cases keep their order.
    """
    rows, hits = sample_of(study), {}
    for plan, cases in changed.items():
        if (group := plan.scenario.group) and not is_withheld(study, rows, group):
            hits[plan] = _hit(study, cases, in_words(group), members(study, rows, group), None, 1)
    count = sum(map(len, compared_groups(study).values()))
    searched = {plan: cases for plan, cases in changed.items() if not plan.scenario.group}
    others = [each for each in study.key_metrics if each.better in ("higher", "lower") and each is not study.headline]
    for metric in [study.headline, *others]:
        suspects = list(_suspects(study, searched, metric, -ndtri(BY_CHANCE / count))) if searched and count else []
        for plan, worst in dict(sorted(suspects, key=lambda each: each[1].loss)).items():
            hits[plan] = _hit(study, searched[plan], worst.group, worst.marks, metric, count)
        searched = {plan: cases for plan, cases in searched.items() if plan.declared and plan not in hits}
    return hits


def _suspects(
    study: Study, changed: Mapping[Plan, Cases], metric: Metric | None, errors: float
) -> Iterator[tuple[Plan, Suspect]]:
    """The groups whose loss exceeds that of the column's other groups by so many standard errors."""
    rows, plans = sample_of(study), list(changed)
    for column, groups in compared_groups(study).items():
        split, labels = split_of(groups.values()), list(groups)
        counts = rows.tally([metric], split).count(metric) if metric else np.bincount(split.codes(rows))
        if len(kept := np.flatnonzero(counts[: len(groups)] >= FEWEST_CASES)) < 2:
            continue
        draws, sizes = losses(study, rows, list(changed.values()), metric, split)[:, :, kept], counts[kept]
        in_others = ((draws @ sizes)[:, :, None] - draws * sizes) / (sizes.sum() - sizes)
        excess = draws - in_others
        for plan, place in np.argwhere((excess[0] > errors * excess[1:].std(axis=0)) & (draws[0] > NO_LOSS)):
            label = labels[kept[place]]
            yield plans[plan], Suspect(draws[0, plan, place], {column: label}, groups[label])


def _hit(study: Study, cases: Cases, group: Group, marks: np.ndarray, metric: Metric | None, chosen_from: int) -> Hit:
    """The p-values allow for the search."""
    (found,) = compared(study, sample_of(study), [cases], study.key_metrics, split_of([marks]))
    shifts = [
        each.with_numbers(p_value=each.p_value and bonferroni(each.p_value, chosen_from)) for each in found.shifts
    ]
    name = metric.name if metric else None
    return Hit(group=group, rows=int(marks.sum()), metric=name, flipped=found.flipped, shifts=shifts)
