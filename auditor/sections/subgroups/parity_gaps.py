"""Turns the material gaps of the fairness criteria into gaps that name the group that is worse off."""

from collections.abc import Iterator

import numpy as np

from auditor.analysis.measures import interval
from auditor.sections.subgroups.criteria import judged, readings_of, reference_of
from auditor.sections.subgroups.misfit import misfits
from auditor.sections.subgroups.results import Gap
from auditor.sections.subgroups.search import Hit
from auditor.sections.subgroups.sizes import wanted_side, worse_side
from auditor.sections.subgroups.tracing import MOST_OF_A_COLUMN
from auditor.sections.subgroups.unsettled import is_open
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.study import Study


def declared_gaps(study: Study) -> Iterator[Gap]:
    """Yield the gaps that break the card's criterion, for each column on its own."""
    for grouping in judged(study).tests:
        hits = _fair_to_name(
            study, [hit for hit in judged(study).hits if hit.grouping is grouping and hit.test.declared]
        )
        named = list(dict.fromkeys(_worse_off(study, hit) for hit in hits))[:MOST_OF_A_COLUMN]
        yield from (_gap(study, hit) for hit in hits if _worse_off(study, hit) in named)


def undeclared_gaps(study: Study, faulty: set[tuple[Grouping, int]]) -> Iterator[Gap]:
    """Yield the gaps of one pair in each column, unless a fault in either of its groups is already reported."""
    faulty = faulty | {hit.place for hit in misfits(study)[0]}
    for grouping in judged(study).tests:
        if (grouping, reference_of(study, grouping)) in faulty:
            continue
        hits = [hit for hit in judged(study).hits if hit.grouping is grouping and hit.place not in faulty]
        if wanted_side(study):
            hits = _fair_to_name(study, hits)
        if hits:
            # Error rates come before shares flagged, whose ratios run high in small groups.
            lead = next((hit for hit in hits if hit.metric.better), hits[0])
            pair = sorted((hit for hit in hits if hit.index == lead.index), key=lambda hit: -_error_ratio(hit))
            yield from (_gap(study, hit) for hit in pair)


def undecided_columns(study: Study) -> list[str]:
    """Return the columns for which the card's criterion is not shown to hold."""
    return [
        grouping.columns[0]
        for grouping, tests in judged(study).tests.items()
        if any(
            _is_undecided(study, grouping, readings_of(study, grouping, metric))
            for metric in tests
            if tests[metric].declared
        )
    ]


def _is_undecided(study: Study, grouping: Grouping, readings: np.ndarray) -> bool:
    is_other = np.arange(grouping.size) != reference_of(study, grouping)
    return is_open(study, grouping, is_other & (readings == "inconclusive"))


def _worse_off(study: Study, hit: Hit) -> int:
    """Return the worse off of a pair. Where no direction is known, it is the group that departs from the reference."""
    return reference_of(study, hit.grouping) if hit.sign * worse_side(study, hit.metric) < 0 else hit.index


def _fair_to_name(study: Study, hits: list[Hit]) -> list[Hit]:
    """The reference is named only if no other group is worse off than it, since it may otherwise be a favoured one."""
    return [hit for hit in hits if _worse_off(study, hit) == hit.index] or hits


def _error_ratio(hit: Hit) -> float:
    """How many times as often one group of the pair suffers this error; 1 for a metric that is no rate of errors."""
    if not (hit.metric.is_share and hit.metric.better):
        return 1.0
    rates = np.array([each.value[hit.index] for each in (hit.test.compared.own, hit.test.compared.other)])
    errors = 1 - rates if hit.metric.better == "higher" else rates
    return float(errors.max() / errors.min())


def _gap(study: Study, hit: Hit) -> Gap:
    grouping, found, index = hit.grouping, hit.test.compared, hit.index
    reference, named = reference_of(study, grouping), _worse_off(study, hit)
    how = max(grouping.disclosure[index], grouping.disclosure[reference])
    own, other, gap = (interval(each, index, how) for each in (found.own, found.other, found.gap))
    if named == reference:
        own, other, gap = other, own, gap.mapped(lambda value: -value)
    known = how <= Disclosure.ROUNDED
    return Gap(
        group=grouping.groups[named],
        against=grouping.groups[index if named == reference else reference],
        rows=grouping.rows[named],
        metric=hit.metric.name,
        at=hit.metric.at,
        own=own,
        rest=other,
        difference=gap,
        p_value=hit.p_value if known else None,
        size=hit.size if known else None,
        least_size=found.least_size[index] if known else None,
        cause="risks" if study.test.has_outcomes else "unknown",
        chosen=hit.test.declared,
    )
