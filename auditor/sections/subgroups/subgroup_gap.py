"""The check that no group is served worse than others: against the rest, and on the fairness criteria."""

from collections import defaultdict
from typing import Literal

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, Raised, analysis, check
from auditor.analysis.views import workpaper_of
from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import Severity
from auditor.record.tags import Tag
from auditor.sections.subgroups.case_mix import explained_by_case_mix, is_thresholded
from auditor.sections.subgroups.criteria import (
    declared_gaps,
    pairs_of,
    parity_tests,
    reference_of,
    undecided_columns,
    undeclared_gaps,
)
from auditor.sections.subgroups.effect_sizes import RATES, contrast_of, criteria_of, searched_metrics, worse_sign
from auditor.sections.subgroups.groupings import criteria_groupings, groupings, pooled_sums, sensitive_columns
from auditor.sections.subgroups.power import underpowered_groups
from auditor.sections.subgroups.results import Criteria, Gaps, GroupGap
from auditor.sections.subgroups.search import GroupHit, GroupTest, membership, select_reported, significant_gaps
from auditor.sections.subgroups.sentences import (
    favourable_question,
    gap_finding,
    gap_question,
    recorded_pairs,
    severity_of,
)
from auditor.sections.subgroups.subgroup_miscalibration import calibration_hits, shift_limit
from auditor.sections.subgroups.thresholds import GAP_LIMIT
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.study import Study

CODE = "subgroup-gap"


def gap_limit(study: Study) -> float:
    return study.card.limits.get(CODE, GAP_LIMIT)


@analysis("subgroups.criteria", "Fairness criteria")
def criteria(study: Study) -> Evidence[Criteria]:
    limit = gap_limit(study)
    if not criteria_groupings(study):
        sensitive_columns(study)  # raises, with the remedy
    if not criteria_of(study):
        raise NotAssessed(needs.remedy("predicted" if study.test.has_outcomes else "actual"))
    tested = parity_tests(study, limit).tests
    return Evidence(Criteria(pairs=[pair for grouping in tested for pair in pairs_of(study, grouping, limit)]))


@analysis("subgroups.gaps", "Gaps between groups")
def gaps(study: Study) -> Evidence[Gaps]:
    found = find_gaps(study)
    named = [study.grouping(*gap.group) for gap in found.gaps]
    places = {(each, each.groups.index(gap.group)): None for each, gap in zip(named, found.gaps, strict=True)}
    return Evidence(found, workpapers={CODE: workpaper_of(study, membership(places))})


@memoize
def find_gaps(study: Study) -> Gaps:
    """Search all groups for gaps from the rest, and add the gaps in the fairness criteria."""
    every, metrics, limit = groupings(study), searched_metrics(study), gap_limit(study)
    if not (metrics or parity_tests(study, limit).tests):
        raise NotAssessed(needs.remedy("actual"))
    contrasts = [contrast_of(study, metric, worse_sign(study, metric)) for metric in metrics]
    tests = []
    for grouping in every:
        sums = pooled_sums(study, grouping)
        rest = sums.rest()
        tests += [GroupTest(grouping, contrast, contrast(sums, rest)) for contrast in contrasts]
    hits, comparisons = significant_gaps(tests, limit)

    # Gaps that the case mix explains are set aside, and only those that add something are appended at the end.
    faults = _without_mirror_images(study, [hit for hit in hits if not _is_explained(study, hit)])
    reported, more = select_reported(study, faults, limit)
    found = [
        _gap_from_rest(study, hit, explains if hit is lead else [])
        for lead, explains in reported.items()
        for hit in faults
        if hit.place == lead.place
    ]
    found += declared_gaps(study, limit)
    if not study.card.fairness.criterion:
        found += undeclared_gaps(study, {hit.place for hit in faults}, limit)
    found += [_gap_from_rest(study, hit, []) for hit in _explained_to_report(study, hits, found)]

    first = (metrics or next(iter(criteria_of(study).values())))[0]
    small, small_count, small_columns = underpowered_groups(study, first, limit)
    return Gaps(
        metric=first.name,
        comparisons=comparisons + parity_tests(study, limit).comparisons,
        gaps=found,
        more=more,
        undecided_columns=undecided_columns(study, limit),
        unsettled=small,
        unsettled_count=small_count,
        unsettled_columns=list(dict.fromkeys([*small_columns, *_doubtful_columns(study, tests, hits)])),
    )


def _is_explained(study: Study, hit: GroupHit) -> bool:
    return bool(explained_by_case_mix(study, hit.grouping, hit.metric, gap_limit(study))[hit.index])


def _without_mirror_images(study: Study, hits: list[GroupHit]) -> list[GroupHit]:
    """Drop the reference group's gap in a rate where another group has the opposite gap: they are one fact."""
    rates = [hit for hit in hits if hit.metric.name in RATES and len(hit.group) == 1]
    departing = {(hit.grouping, hit.sign) for hit in rates if hit.index != reference_of(study, hit.grouping)}
    mirrored = {
        hit
        for hit in rates
        if hit.index == reference_of(study, hit.grouping) and (hit.grouping, -hit.sign) in departing
    }
    return [hit for hit in hits if hit not in mirrored]


def _explained_to_report(study: Study, hits: list[GroupHit], found: list[GroupGap]) -> list[GroupHit]:
    """Return the explained gaps worth reporting: for each column, one in ROC AUC, and one more if it has no finding."""
    reported_columns = {column for gap in found if len(gap.group) == 1 for column in gap.group}
    reported_columns |= {column for hit in calibration_hits(study).hits if len(hit.group) == 1 for column in hit.group}
    kept: dict[tuple[str, bool], GroupHit] = {}
    for hit in hits:
        column, is_auc = hit.grouping.columns[0], hit.metric.name == "roc_auc"
        if len(hit.group) == 1 and _is_explained(study, hit) and (is_auc or column not in reported_columns):
            kept.setdefault((column, is_auc), hit)
    return list(kept.values())


def _doubtful_columns(study: Study, tests: list[GroupTest], hits: list[GroupHit]) -> list[str]:
    """Return the columns with a material gap that is significant only before the correction for multiple tests."""
    confirmed = {(hit.test, hit.index) for hit in hits}
    return [
        test.grouping.columns[0]
        for test in tests
        if len(test.grouping.columns) == 1
        for index in np.flatnonzero(test.compared.is_suspect(gap_limit(study))).tolist()
        if (test, index) not in confirmed
    ]


def _gap_from_rest(study: Study, hit: GroupHit, explains: list[Group]) -> GroupGap:
    """Return the stored form of a gap from the rest, without the figures that privacy withholds."""
    metric, index, compared = hit.metric, hit.index, hit.test.compared
    disclosure = hit.grouping.disclosure[index]
    known, is_rate = disclosure <= Disclosure.ROUNDED, metric.name in RATES
    return GroupGap(
        group=hit.group,
        rows=hit.grouping.rows[index],
        metric=metric.name,
        at=metric.at,
        own=interval(compared.own, index, disclosure),
        rest=interval(compared.other, index, disclosure),
        difference=interval(compared.gap, index, disclosure),
        count=None if disclosure else round(pooled_sums(study, hit.grouping).count(metric)[index]),
        p_value=hit.p_value if known else None,
        size=hit.size if known else None,
        least_size=compared.least_size[index] if known else None,
        cause="risks" if _is_explained(study, hit) else "bias" if is_rate and is_thresholded(study) else "model",
        explains=explains,
    )


@check(
    CODE,
    "Does the model work as well for every group?",
    reads=gaps,
    limit=GAP_LIMIT,
    tags=[Tag.GROUP_GAP, Tag.GROUP_RESULT],
    enforces="fairness.criterion",
)
def subgroup_gap(found: Gaps, record: Record, limit: float) -> Raised:
    """Compares each group with the rest on performance and errors, and with its reference on the fairness criteria.

    The card's `fairness.criterion` is tested for each sensitive column on its own, at the audit's confidence. All other
    comparisons are corrected together. A finding names the group that is worse off, by `decision.favourable` if given.
    The limit is a gap in ROC AUC or a like score. Rates may differ by twice as much, and errors or the share flagged
    by five times as much relative to the other group, so 0.05 allows 10 points and 25%.
    A gap that breaks the criterion, or that the group's mix of cases does not explain, is high when its whole interval
    is past the limit, and else medium. One that a sound model would show too is a question for a sensitive column if
    no criterion is declared, and else low; but a lower ROC AUC in a sensitive group is at least medium.
    """
    by_group: dict[tuple[tuple[str, str], ...], list[tuple[Severity, GroupGap]]] = defaultdict(list)
    asked_by_column: dict[str, list[GroupGap]] = defaultdict(list)
    for gap in found.gaps:
        if (verdict := _verdict(record, gap, limit)) == "question":
            asked_by_column[next(iter(gap.group))].append(gap)
        else:
            by_group[tuple(gap.group.items())].append((verdict, gap))
    findings = [gap_finding(record, found, same) for same in by_group.values()]
    questions = [gap_question(record, same) for same in asked_by_column.values()]
    if (ratios := record.sections.subgroups.impact_ratios) and ratios.two_readings:
        questions.append(favourable_question(ratios.two_readings[0]))
    if not (findings or questions):
        _require_power(record, found)
    return [*findings, *questions]


def _verdict(record: Record, gap: GroupGap, limit: float) -> Severity | Literal["question"]:
    """Return a gap's severity, or "question" where only the choice of a criterion can settle it."""
    if gap.chosen or gap.cause == "model":
        return severity_of(gap, limit)
    if gap.cause == "bias":  # different risks may explain a part of the gap, so it is only as severe as the bias
        return _severity_of_bias(record, gap.group)
    if gap.cause == "unknown":
        return "medium"
    if next(iter(gap.group)) not in record.card.columns.sensitive:
        return "low"
    if gap.metric == "roc_auc":  # no criterion makes up for a model that says less about some people
        return "medium"
    return "low" if record.card.fairness.criterion else "question"


def _severity_of_bias(record: Record, group: Group) -> Severity:
    found, limit = record.sections.subgroups.miscalibration, shift_limit(record)
    return next((severity_of(each, limit) for each in (found.groups if found else []) if each.group == group), "medium")


def _require_power(record: Record, found: Gaps) -> None:
    """Raise Inconclusive if the groups are too small for the absence of findings to count as a pass."""
    more_cases = f"The test set needs more {record.terms.cases} from the smaller groups."
    if (criterion := record.card.fairness.criterion) and criterion != "calibration":  # which has a check of its own
        name = wording.capital(criterion.replace("_", " "))
        if not any(criterion in pair.criteria for pair in recorded_pairs(record)):
            raise Inconclusive(f"{name}, the declared criterion, could not be measured in two groups.")
        if columns := wording.listed(found.undecided_columns):
            raise Inconclusive(f"{name} could be neither confirmed nor refuted by {columns}. {more_cases}")
    if not found.comparisons:
        raise Inconclusive(f"No two groups are large enough to compare. {more_cases}")
    if found.unsettled_columns:
        needed = sorted(each.needed for each in found.unsettled if each.needed and len(each.group) == 1)
        more = f" About {wording.about(needed[len(needed) // 2])} in each group would settle it." if needed else ""
        raise Inconclusive(f"A material gap by {wording.listed(found.unsettled_columns)} cannot be ruled out.{more}")
