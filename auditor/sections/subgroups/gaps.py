"""The gaps between groups: those that a search against the rest finds, and those of the fairness criteria."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.gathering import gatherer
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotAssessed, analysis
from auditor.record.base import Group
from auditor.sections.subgroups.breakdowns import groupings, safe_sums
from auditor.sections.subgroups.case_mix import follows_scores, risks_explain
from auditor.sections.subgroups.criteria import judged, reference_of
from auditor.sections.subgroups.misfit import misfits
from auditor.sections.subgroups.parity_gaps import declared_gaps, undecided_columns, undeclared_gaps
from auditor.sections.subgroups.results import Gap, Gaps
from auditor.sections.subgroups.search import GroupTest, Hit, search
from auditor.sections.subgroups.sizes import RATES, contrast_of, criteria_of, gap_limit, worse_side
from auditor.sections.subgroups.tracing import membership, trace
from auditor.sections.subgroups.unsettled import unsettled
from auditor.stats.metric import Metric
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.study import Study


@analysis("subgroups.gaps", "Gaps between groups")
def gaps(study: Study) -> Evidence[Gaps]:
    found = gaps_found(study)
    named = [study.grouping(*gap.group) for gap in found.gaps]
    places = {(each, each.groups.index(gap.group)): None for each, gap in zip(named, found.gaps, strict=True)}
    return Evidence(found, workpapers={"subgroup-gap": gatherer(study, membership(places))})


def searched_metrics(study: Study) -> list[Metric]:
    """Return the metrics on which every group is compared with the rest, the measure of performance first."""
    cases = study.test.example.cases
    performance = study.task.measurable(cases, study.traits.group_metrics.performance)
    others = study.task.measurable(cases, study.traits.group_metrics.also_compared)
    return list(dict.fromkeys([*(performance or filter(None, [study.headline])), *others]))


@memoize
def gaps_found(study: Study) -> Gaps:
    every, metrics, limit = groupings(study), searched_metrics(study), gap_limit(study)
    if not (metrics or judged(study).tests):
        raise NotAssessed(needs.remedy("actual"))
    contrasts = [contrast_of(study, metric, worse_side(study, metric)) for metric in metrics]
    tests = []
    for grouping in every:
        sums = safe_sums(study, grouping)
        rest = sums.rest()
        tests += [GroupTest(grouping, contrast, contrast(sums, rest)) for contrast in contrasts]
    hits, comparisons = search(tests, limit)

    faults = _without_mirror_images(study, [hit for hit in hits if not _is_explained(study, hit)])
    reported, more = trace(study, faults, limit)
    found = [
        _gap(study, hit, explains if hit is lead else [])
        for lead, explains in reported.items()
        for hit in faults
        if hit.place == lead.place
    ]
    found += declared_gaps(study)
    if not study.card.fairness.criterion:
        found += undeclared_gaps(study, {hit.place for hit in faults})
    found += [_gap(study, hit, []) for hit in _explained(study, hits, found)]

    first = (metrics or next(iter(criteria_of(study).values())))[0]
    power = unsettled(study, first)
    power["unsettled_columns"] = list(
        dict.fromkeys([*power["unsettled_columns"], *_doubtful_columns(study, tests, hits)])
    )
    return Gaps(
        metric=first.name,
        comparisons=comparisons + judged(study).comparisons,
        gaps=found,
        more=more,
        undecided_columns=undecided_columns(study),
        **power,
    )


def _is_explained(study: Study, hit: Hit) -> bool:
    return bool(risks_explain(study, hit.grouping, hit.metric)[hit.index])


def _without_mirror_images(study: Study, hits: list[Hit]) -> list[Hit]:
    """One group's fewer flags are the others' more. That is reported for the group that departs from the reference."""
    rates = [hit for hit in hits if hit.metric.name in RATES and len(hit.group) == 1]
    departing = {(hit.grouping, hit.sign) for hit in rates if hit.index != reference_of(study, hit.grouping)}
    mirrored = {
        hit
        for hit in rates
        if hit.index == reference_of(study, hit.grouping) and (hit.grouping, -hit.sign) in departing
    }
    return [hit for hit in hits if hit not in mirrored]


def _explained(study: Study, hits: list[Hit], found: list[Gap]) -> list[Hit]:
    """Return the explained gaps that add something: any in ranking, and one in each column of which nothing is said."""
    told = {column for gap in found if len(gap.group) == 1 for column in gap.group}
    told |= {column for hit in misfits(study)[0] if len(hit.group) == 1 for column in hit.group}
    kept: dict[tuple[str, bool], Hit] = {}
    for hit in hits:
        column, is_ranking = hit.grouping.columns[0], hit.metric.name == "roc_auc"
        if len(hit.group) == 1 and _is_explained(study, hit) and (is_ranking or column not in told):
            kept.setdefault((column, is_ranking), hit)
    return list(kept.values())


def _doubtful_columns(study: Study, tests: list[GroupTest], hits: list[Hit]) -> list[str]:
    """Return the columns with a suspect gap that did not survive the correction."""
    confirmed = {(hit.test, hit.index) for hit in hits}
    return [
        test.grouping.columns[0]
        for test in tests
        if len(test.grouping.columns) == 1
        for index in np.flatnonzero(test.compared.is_suspect(gap_limit(study))).tolist()
        if (test, index) not in confirmed
    ]


def _gap(study: Study, hit: Hit, explains: list[Group]) -> Gap:
    metric, index, compared = hit.metric, hit.index, hit.test.compared
    how = hit.grouping.disclosure[index]
    known, is_rate = how <= Disclosure.ROUNDED, metric.name in RATES
    return Gap(
        group=hit.group,
        rows=hit.grouping.rows[index],
        metric=metric.name,
        at=metric.at,
        own=interval(compared.own, index, how),
        rest=interval(compared.other, index, how),
        difference=interval(compared.gap, index, how),
        count=None if how else round(safe_sums(study, hit.grouping).count(metric)[index]),
        p_value=hit.p_value if known else None,
        size=hit.size if known else None,
        least_size=compared.least_size[index] if known else None,
        cause="risks" if _is_explained(study, hit) else "bias" if is_rate and follows_scores(study) else "model",
        explains=explains,
    )
