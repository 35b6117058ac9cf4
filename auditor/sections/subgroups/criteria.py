"""Tests of the fairness criteria: each group of a sensitive column against the column's reference group."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from auditor.analysis.impact import declared_reference
from auditor.analysis.measures import interval
from auditor.record.base import Interval
from auditor.sections.subgroups.calibration_statistics import calibration_sums, level_contrasts
from auditor.sections.subgroups.effect_sizes import blocks_pass, contrast_of, criteria_of, favourable_side, worse_sign
from auditor.sections.subgroups.groupings import MANY_GROUPS, criteria_groupings, has_label, pooled_sums, pooled_tally
from auditor.sections.subgroups.results import GroupGap, GroupPair, Parity, Reading
from auditor.sections.subgroups.search import MAX_PER_COLUMN, GroupHit, GroupTest, significant_gaps, take_groups
from auditor.sections.subgroups.subgroup_miscalibration import calibration_hits, is_level, shift_limit
from auditor.stats.contrasts import ratio
from auditor.stats.metric import Metric
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.study import Study

MAX_PAIRS = 20  # that are recorded for a column; all are tested
WORST_FIRST: tuple[Reading, ...] = ("material", "inconclusive", "small")


class ParityTests(NamedTuple):
    """The tests from which both the table of criteria and the findings follow."""

    tests: dict[Grouping, dict[Metric, GroupTest]]
    hits: list[GroupHit]
    comparisons: int


def reference_of(study: Study, grouping: Grouping) -> int:
    """Return the card's reference group, or else the largest group that has a name."""
    if (declared := declared_reference(study.card, grouping.groups)) is not None:
        return declared
    rows = np.where(has_label(grouping), grouping.rows, 0.5)  # the blanks come after any group with a name
    return int(np.argmax(rows * grouping.has_results))


@memoize
def parity_tests(study: Study, limit: float) -> ParityTests:
    """Test every group against its reference on the criteria's metrics.

    Calibration yields no hits here: `calibration_hits` tests it against the outcomes, and not a reference group.
    """
    criteria = criteria_of(study)
    chosen = criteria.get(study.card.fairness.criterion, []) if study.card.fairness.criterion else []
    metrics = list(dict.fromkeys(metric for each in criteria.values() for metric in each))
    if not metrics:
        return ParityTests({}, [], 0)
    metrics += [metric for metric in study.metrics if metric.name == "prevalence"]
    tests = {grouping: _tests(study, grouping, metrics, chosen) for grouping in criteria_groupings(study)}
    gaps = {metric for criterion, each in criteria.items() if criterion != "calibration" for metric in each}
    searched = [test for column in tests.values() for metric, test in column.items() if metric in gaps]
    return ParityTests(tests, *significant_gaps(searched, limit))


def _tests(study: Study, grouping: Grouping, metrics: list[Metric], chosen: list[Metric]) -> dict[Metric, GroupTest]:
    sums, reference = pooled_sums(study, grouping), reference_of(study, grouping)
    if grouping.size > MANY_GROUPS:  # the shared sums then hold the main metrics only
        sums = pooled_tally(study, grouping, metrics)
    others = take_groups(sums, np.full(grouping.size, reference))
    is_compared = (np.arange(grouping.size) != reference) & ~grouping.is_too_small[reference]
    tests = {}
    for metric in metrics:
        contrast = contrast_of(study, metric, worse=0)
        found = contrast(sums, others)
        found = found._replace(p_value=np.where(is_compared, found.p_value, np.nan))
        tests[metric] = GroupTest(grouping, contrast, found, metric in chosen)
    return tests


@memoize
def readings_of(study: Study, grouping: Grouping, metric: Metric, limit: float) -> np.ndarray:
    """Return "material", "small" or "inconclusive" for each group. Small needs the whole interval within the limit."""
    tested = parity_tests(study, limit)
    test, indices = tested.tests[grouping][metric], np.arange(grouping.size)
    if metric in criteria_of(study).get("calibration", []):
        sums, reference = calibration_sums(study, grouping), reference_of(study, grouping)
        others = take_groups(sums, np.full(grouping.size, reference))
        found = [contrast(sums, others) for contrast in level_contrasts(study)]
        limit = shift_limit(study)
        biased = [hit.index for hit in calibration_hits(study).hits if hit.grouping is grouping and is_level(hit)]
        is_suspect = np.any([each.is_suspect(limit) for each in found], axis=0)
        is_material = np.isin(indices, biased) | ((reference in biased) & is_suspect)
    else:
        found = [test.compared]
        is_material = np.isin(indices, [hit.index for hit in tested.hits if hit.test is test])
    is_small = np.all([np.maximum(each.most_size, -each.least_size) < limit for each in found], axis=0)
    return np.select([is_material, is_small], ["material", "small"], "inconclusive")


def pairs_of(study: Study, grouping: Grouping, limit: float) -> list[GroupPair]:
    """Return a column's pairs: those with the strongest gaps, and then those of the largest groups."""
    tested, reference = parity_tests(study, limit), reference_of(study, grouping)
    tests = tested.tests[grouping]
    if not grouping.has_results[reference]:
        return []
    unequal = [hit.index for hit in tested.hits if hit.grouping is grouping]
    order = dict.fromkeys([*unequal, *np.argsort(-grouping.rows, kind="stable").tolist()])

    def parity(metric: Metric, index: int) -> Parity:
        found, disclosure = tests[metric].compared, max(grouping.disclosure[index], grouping.disclosure[reference])
        relative = ratio(found.own[index], found.other[index])
        return Parity(
            metric=metric.name,
            own=interval(found.own, index, grouping.disclosure[index]),
            reference=interval(found.other, index, grouping.disclosure[reference]),
            difference=interval(found.gap, index, disclosure),
            ratio=interval(relative, 0, disclosure) if metric.bounds[0] == 0 else Interval(),
            reading=readings_of(study, grouping, metric, limit)[index].item(),
        )

    def pair(index: int) -> GroupPair:
        parities = {metric.name: parity(metric, index) for metric in tests}
        base_rates = parities.pop("prevalence", None)
        return GroupPair(
            group=grouping.groups[index],
            reference=grouping.groups[reference],
            parities=list(parities.values()),
            criteria={
                criterion: min((parities[metric.name].reading for metric in metrics), key=WORST_FIRST.index)
                for criterion, metrics in criteria_of(study).items()
            },
            base_rates=base_rates,
        )

    shown = [index for index in order if index != reference and grouping.has_results[index]]
    return [pair(index) for index in shown[:MAX_PAIRS]]


def declared_gaps(study: Study, limit: float) -> Iterator[GroupGap]:
    """Yield the gaps that break the card's criterion, for each column on its own."""
    tested = parity_tests(study, limit)
    for grouping in tested.tests:
        hits = _without_reference(study, [hit for hit in tested.hits if hit.grouping is grouping and hit.test.declared])
        named = list(dict.fromkeys(_worse_off(study, hit) for hit in hits))[:MAX_PER_COLUMN]
        yield from (_parity_gap(study, hit) for hit in hits if _worse_off(study, hit) in named)


def undeclared_gaps(study: Study, faulty: set[tuple[Grouping, int]], limit: float) -> Iterator[GroupGap]:
    """Yield the gaps of one pair in each column, unless a fault in either of its groups is already reported."""
    faulty = faulty | {hit.place for hit in calibration_hits(study).hits}
    for grouping in parity_tests(study, limit).tests:
        if (grouping, reference_of(study, grouping)) in faulty:
            continue
        hits = [hit for hit in parity_tests(study, limit).hits if hit.grouping is grouping and hit.place not in faulty]
        if favourable_side(study):
            hits = _without_reference(study, hits)
        if hits:
            # Error rates come before shares flagged, whose ratios run high in small groups.
            lead = next((hit for hit in hits if hit.metric.sign), hits[0])
            pair = sorted((hit for hit in hits if hit.index == lead.index), key=lambda hit: -_error_ratio(hit))
            yield from (_parity_gap(study, hit) for hit in pair)


def undecided_columns(study: Study, limit: float) -> list[str]:
    """Return the columns for which the card's criterion is not shown to hold."""

    def is_undecided(grouping: Grouping, metric: Metric) -> bool:
        is_other = np.arange(grouping.size) != reference_of(study, grouping)
        return blocks_pass(study, grouping, is_other & (readings_of(study, grouping, metric, limit) == "inconclusive"))

    return [
        grouping.columns[0]
        for grouping, tests in parity_tests(study, limit).tests.items()
        if any(is_undecided(grouping, metric) for metric, test in tests.items() if test.declared)
    ]


def _worse_off(study: Study, hit: GroupHit) -> int:
    """Return the index of a pair's worse-off group or, if neither is worse off, of the non-reference group."""
    return reference_of(study, hit.grouping) if hit.sign * worse_sign(study, hit.metric) < 0 else hit.index


def _without_reference(study: Study, hits: list[GroupHit]) -> list[GroupHit]:
    """Drop the hits in which the reference, which may be a favoured group, is worse off, unless none would be left."""
    return [hit for hit in hits if _worse_off(study, hit) == hit.index] or hits


def _error_ratio(hit: GroupHit) -> float:
    """Return the larger error rate of a pair over the smaller, or 1 for a metric that is not an error rate."""
    if not (hit.metric.is_share and hit.metric.sign):
        return 1.0
    rates = np.array([each.value[hit.index] for each in (hit.test.compared.own, hit.test.compared.other)])
    errors = 1 - rates if hit.metric.sign > 0 else rates
    return float(errors.max() / errors.min())


def _parity_gap(study: Study, hit: GroupHit) -> GroupGap:
    """Return the stored form of a hit, seen from the worse-off group."""
    grouping, found, index = hit.grouping, hit.test.compared, hit.index
    reference, named = reference_of(study, grouping), _worse_off(study, hit)
    disclosure = max(grouping.disclosure[index], grouping.disclosure[reference])
    own, other, gap = (interval(each, index, disclosure) for each in (found.own, found.other, found.gap))
    if named == reference:
        own, other, gap = other, own, gap.mapped(lambda value: -value)
    return GroupGap(
        group=grouping.groups[named],
        against=grouping.groups[index if named == reference else reference],
        rows=grouping.rows[named],
        metric=hit.metric.name,
        at=hit.metric.at,
        own=own,
        rest=other,
        difference=gap,
        cause="risks" if study.test.has_outcomes else "unknown",
        chosen=hit.test.declared,
        **hit.stored_statistics(disclosure),
    )
