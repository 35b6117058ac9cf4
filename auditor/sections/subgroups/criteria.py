"""The fairness criteria: each group of a sensitive column against the column's reference group."""

from typing import NamedTuple

import numpy as np

from auditor.analysis import needs
from auditor.analysis.impact import declared_reference
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotAssessed, analysis
from auditor.record.base import Interval
from auditor.sections.subgroups.breakdowns import MANY_GROUPS, governed, is_named, safe_sums, safe_tally, sensitive
from auditor.sections.subgroups.misfit import is_level, level_contrasts, misfits, shift_limit
from auditor.sections.subgroups.residuals import departure_sums
from auditor.sections.subgroups.results import Criteria, Pair, Parity, Reading
from auditor.sections.subgroups.search import GroupTest, Hit, picked, search
from auditor.sections.subgroups.sizes import contrast_of, criteria_of, gap_limit
from auditor.stats.contrasts import ratio
from auditor.stats.metric import Metric
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.study import Study

MOST_PAIRS = 20  # that are recorded for a column; all are tested
GRAVEST_FIRST: tuple[Reading, ...] = ("material", "inconclusive", "small")


class Judged(NamedTuple):
    """The one judgement from which both the table of criteria and the findings follow."""

    tests: dict[Grouping, dict[Metric, GroupTest]]
    hits: list[Hit]
    comparisons: int


@analysis("subgroups.criteria", "Fairness criteria")
def criteria(study: Study) -> Evidence[Criteria]:
    if not governed(study):
        sensitive(study)
    if not criteria_of(study):
        raise NotAssessed(needs.remedy("predicted" if study.test.has_outcomes else "actual"))
    return Evidence(Criteria(pairs=[pair for grouping in judged(study).tests for pair in pairs_of(study, grouping)]))


def reference_of(study: Study, grouping: Grouping) -> int:
    """Return the card's reference group, or else the largest group that has a name."""
    if (declared := declared_reference(study.card, grouping.groups)) is not None:
        return declared
    rows = np.where(is_named(grouping), grouping.rows, 0.5)  # the blanks come after any group with a name
    return int(np.argmax(rows * grouping.has_results))


@memoize
def judged(study: Study) -> Judged:
    """Calibration is left to `misfits`, since a group's bias is held against the truth and not against a reference."""
    named = criteria_of(study)
    chosen = named.get(study.card.fairness.criterion, []) if study.card.fairness.criterion else []
    metrics = list(dict.fromkeys(metric for each in named.values() for metric in each))
    if not metrics:
        return Judged({}, [], 0)
    metrics += [metric for metric in study.metrics if metric.name == "prevalence"]
    tests = {grouping: _tests(study, grouping, metrics, chosen) for grouping in governed(study)}
    gaps = {metric for criterion, each in named.items() if criterion != "calibration" for metric in each}
    made = [test for column in tests.values() for metric, test in column.items() if metric in gaps]
    return Judged(tests, *search(made, gap_limit(study)))


def _tests(study: Study, grouping: Grouping, metrics: list[Metric], chosen: list[Metric]) -> dict[Metric, GroupTest]:
    sums, reference = safe_sums(study, grouping), reference_of(study, grouping)
    if grouping.size > MANY_GROUPS:  # whose shared sums hold the main metrics only
        sums = safe_tally(study, grouping, metrics)
    others = picked(sums, np.full(grouping.size, reference))
    is_compared = (np.arange(grouping.size) != reference) & ~grouping.is_too_small[reference]
    tests = {}
    for metric in metrics:
        contrast = contrast_of(study, metric, worse=0)
        found = contrast(sums, others)
        found = found._replace(p_value=np.where(is_compared, found.p_value, np.nan))
        tests[metric] = GroupTest(grouping, contrast, found, metric in chosen)
    return tests


@memoize
def readings_of(study: Study, grouping: Grouping, metric: Metric) -> np.ndarray:
    """Return each group's reading against the reference: small only if the whole interval is within the limit."""
    test = judged(study).tests[grouping][metric]
    if metric in criteria_of(study).get("calibration", []):
        sums, reference = departure_sums(study, grouping), reference_of(study, grouping)
        others = picked(sums, np.full(grouping.size, reference))
        found = [contrast(sums, others) for contrast in level_contrasts(study)]
        limit, off = (
            shift_limit(study),
            [hit.index for hit in misfits(study)[0] if hit.grouping is grouping and is_level(hit)],
        )
        is_suspect = np.any([each.is_suspect(limit) for each in found], axis=0)
        is_material = np.isin(np.arange(grouping.size), off) | ((reference in off) & is_suspect)
    else:
        found, limit = [test.compared], gap_limit(study)
        is_material = np.isin(np.arange(grouping.size), [hit.index for hit in judged(study).hits if hit.test is test])
    is_small = np.all([np.maximum(each.most_size, -each.least_size) < limit for each in found], axis=0)
    return np.select([is_material, is_small], ["material", "small"], "inconclusive")


def pairs_of(study: Study, grouping: Grouping) -> list[Pair]:
    """Return a column's pairs: those with the strongest gaps, and then those of the largest groups."""
    tests, reference, named = judged(study).tests[grouping], reference_of(study, grouping), criteria_of(study)
    if not grouping.has_results[reference]:
        return []
    unequal = [hit.index for hit in judged(study).hits if hit.grouping is grouping]
    order = dict.fromkeys([*unequal, *np.argsort(-grouping.rows, kind="stable").tolist()])

    def parity(metric: Metric, index: int) -> Parity:
        found, how = tests[metric].compared, max(grouping.disclosure[index], grouping.disclosure[reference])
        relative = ratio(found.own[index], found.other[index])
        return Parity(
            metric=metric.name,
            own=interval(found.own, index, grouping.disclosure[index]),
            reference=interval(found.other, index, grouping.disclosure[reference]),
            difference=interval(found.gap, index, how),
            ratio=interval(relative, 0, how) if metric.bounds[0] == 0 else Interval(),
            reading=readings_of(study, grouping, metric)[index].item(),
        )

    def pair(index: int) -> Pair:
        parities = {metric.name: parity(metric, index) for metric in tests}
        base_rates = parities.pop("prevalence", None)
        return Pair(
            group=grouping.groups[index],
            reference=grouping.groups[reference],
            parities=list(parities.values()),
            criteria={
                criterion: min((parities[metric.name].reading for metric in metrics), key=GRAVEST_FIRST.index)
                for criterion, metrics in named.items()
            },
            base_rates=base_rates,
        )

    return list(
        map(pair, [index for index in order if index != reference and grouping.has_results[index]][:MOST_PAIRS])
    )
