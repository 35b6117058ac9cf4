"""The check that no group is served worse than others: against the rest, and on the fairness criteria."""

from collections import defaultdict
from typing import Literal

import numpy as np
from scipy.special import logit, ndtri

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, Raised, analysis, check
from auditor.analysis.views import workpaper_of
from auditor.probes.score_bands import expected_loss
from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import Severity
from auditor.record.tags import Tag
from auditor.sections.subgroups.calibration_statistics import calibration_statistics, calibration_sums
from auditor.sections.subgroups.criteria import (
    declared_gaps,
    pairs_of,
    parity_tests,
    reference_of,
    undecided_columns,
    undeclared_gaps,
)
from auditor.sections.subgroups.effect_sizes import (
    RATES,
    class_totals,
    contrast_of,
    criteria_of,
    effect_size,
    searched_metrics,
    underpowered_groups,
    worse_sign,
)
from auditor.sections.subgroups.groupings import (
    criteria_groupings,
    groupings,
    pooled_sums,
    pooled_tally,
    sensitive_columns,
)
from auditor.sections.subgroups.results import Criteria, Gaps, GroupGap
from auditor.sections.subgroups.search import GroupHit, GroupTest, membership, select_reported, significant_gaps
from auditor.sections.subgroups.sentences import (
    favourable_question,
    gap_finding,
    gap_question,
    severity_of,
)
from auditor.sections.subgroups.subgroup_miscalibration import (
    calibration_hits,
    has_calibration,
    is_level,
    reported_calibration_hits,
    shift_limit,
)
from auditor.sections.subgroups.thresholds import CLASS_MIX_GAP, GAP_LIMIT, MAX_AMPLIFICATION, MAX_UNEXPLAINED
from auditor.stats.estimates import difference
from auditor.stats.metric import POSITIVE, ROWS, Metric, Total
from auditor.stats.metrics import binary
from auditor.stats.significance import ALPHA
from auditor.stats.sums import ResampledSums
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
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
    return bool(_explained_by_case_mix(study, hit.grouping, hit.metric, gap_limit(study))[hit.index])


def _without_mirror_images(study: Study, hits: list[GroupHit]) -> list[GroupHit]:
    """Drop the reference group's gap in a rate where another group has the opposite gap: they are one fact."""
    rates = [hit for hit in hits if hit.metric.name in RATES and len(hit.group) == 1]
    of_reference = {hit for hit in rates if hit.index == reference_of(study, hit.grouping)}
    departing = {(hit.grouping, hit.sign) for hit in rates if hit not in of_reference}
    return [hit for hit in hits if not (hit in of_reference and (hit.grouping, -hit.sign) in departing)]


def _explained_to_report(study: Study, hits: list[GroupHit], found: list[GroupGap]) -> list[GroupHit]:
    """Return the explained gaps worth reporting: for each column, one in ROC AUC, and one more if it has no finding."""
    if study.traits.has_rates:  # the ordinary spread of counts, which says nothing of the model
        return []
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
    is_bias = metric.name in RATES and _is_thresholded(study)
    return GroupGap(
        group=hit.group,
        rows=hit.grouping.rows[index],
        metric=metric.name,
        at=metric.at,
        own=interval(compared.own, index, disclosure),
        rest=interval(compared.other, index, disclosure),
        difference=interval(compared.gap, index, disclosure),
        count=None if disclosure else round(pooled_sums(study, hit.grouping).count(metric)[index]),
        cause="risks" if _is_explained(study, hit) else "bias" if is_bias else "model",
        explains=explains,
        **hit.stored_statistics(disclosure),
    )


@memoize
def _explained_by_case_mix(study: Study, grouping: Grouping, metric: Metric, limit: float) -> np.ndarray:
    """Return a mask of the groups whose case mix explains their gap, so that a calibrated model would show it too."""
    sums = pooled_sums(study, grouping)
    gap = sums.measure(metric).value - sums.rest().measure(metric).value
    if study.traits.has_positive_class and metric.name in RATES:
        return _by_calibration(study, grouping, gap) if _is_thresholded(study) else _by_base_rates(metric, sums)
    if metric.name == "roc_auc":
        return _by_range_of_risks(study, grouping)
    if study.traits.has_output_per_class and metric.name == "accuracy":
        expected_gaps = (_gap_from_classes(study, sums), _gap_from_confidence(study, grouping))
        return np.logical_or(*(_is_mostly_explained(study, metric, sums, gap - each, limit) for each in expected_gaps))
    if metric.name == "balanced_accuracy":
        return _by_class_shares(study, sums)
    if study.traits.has_rates:
        return _by_rate(study, grouping, limit)
    if metric.name in ("mae", "mase"):
        return _by_size_of_predictions(study, grouping, metric, sums, limit)
    return np.zeros(grouping.size, bool)


def _is_thresholded(study: Study) -> bool:
    """Return whether the decisions come from one threshold on scores whose calibration can be tested."""
    return study.task.threshold is not None and has_calibration(study)


def _by_calibration(study: Study, grouping: Grouping, gap: np.ndarray) -> np.ndarray:
    """Explain every gap in a rate, unless the group is miscalibrated in the direction that causes it.

    A common threshold on calibrated scores gives each group the rates that its distribution of risk implies.
    """
    explained = np.ones(grouping.size, bool)
    reported = {hit.index for hit in reported_calibration_hits(study).hits if hit.grouping is grouping}
    for hit in calibration_hits(study).hits:
        if hit.grouping is grouping and hit.index in reported and is_level(hit):
            explained[hit.index] = hit.sign * gap[hit.index] > 0
    return explained


def _by_base_rates(metric: Metric, sums: ResampledSums) -> np.ndarray:
    """Explain a gap if the group's base rate, at the far end of its interval, differs enough in the same direction."""
    rest = sums.rest()
    gap = logit(sums.measure(metric).value) - logit(rest.measure(metric).value)
    usual = rest.measure(binary.prevalence)
    base_rates = difference(sums.measure(binary.prevalence), usual)
    furthest = (usual.value + np.where(gap > 0, base_rates.high, base_rates.low)).clip(0, 1)
    return np.abs(gap) <= MAX_AMPLIFICATION * np.sign(gap) * (logit(furthest) - logit(usual.value))


def _by_range_of_risks(study: Study, grouping: Grouping) -> np.ndarray:
    """Explain a lower ROC AUC by a narrower range of risk, unless the group's calibration slope is too low."""
    statistics, sums = calibration_statistics(study), calibration_sums(study, grouping)
    explained = np.ones(grouping.size, bool)
    for each in (statistics.slope, statistics.level) if study.traits.has_output_per_class else (statistics.slope,):
        explained &= (sums.measure(each.own).high >= 0) | (each.between(sums, sums.rest()).gap.high >= 0)
    return explained


def _by_class_shares(study: Study, sums: ResampledSums) -> np.ndarray:
    """Explain a gap in balanced accuracy if the group has a significantly different class balance."""
    own, others = (_events(study, each) / each[ROWS] for each in (sums, sums.rest()))
    gap = own - others
    return (np.abs(gap[:, 0]) >= np.maximum(CLASS_MIX_GAP, -ndtri(ALPHA / 2) * gap[:, 1:].std(axis=1))).any(axis=0)


def _events(study: Study, sums: ResampledSums) -> np.ndarray:
    """Return the counts of true labels, with shape (classes, replicates, groups)."""
    return sums[binary.EVENTS][None] if study.traits.has_positive_class else class_totals(study, sums, binary.EVENTS)


def _gap_from_classes(study: Study, sums: ResampledSums) -> np.ndarray:
    """Return the gap in accuracy expected if each class had the same recall in every group."""
    events, right = (class_totals(study, sums, term)[:, 0] for term in (binary.EVENTS, binary.TP))
    expected, rows = np.nan_to_num(right.sum(axis=1) / events.sum(axis=1)) @ events, sums[ROWS][0]
    return expected / rows - (expected.sum() - expected) / (rows.sum() - rows)


def _gap_from_confidence(study: Study, grouping: Grouping) -> np.ndarray:
    """Return the gap in accuracy expected if the model's confidence were calibrated in every group."""
    term, sums = calibration_statistics(study).predicted, calibration_sums(study, grouping)
    return sums.mean(term) - sums.rest().mean(term)


def _by_size_of_predictions(
    study: Study, grouping: Grouping, metric: Metric, sums: ResampledSums, limit: float
) -> np.ndarray:
    """Explain a gap in absolute error by heteroscedasticity: errors that grow with the prediction in all groups."""
    term = Total(expected_loss(study).of)
    expected = pooled_tally(study, grouping, [term])
    adjusted = sums.measure(metric).value * expected.rest().mean(term) / expected.mean(term)
    return _is_mostly_explained(study, metric, sums, adjusted - sums.rest().measure(metric).value, limit)


def _by_rate(study: Study, grouping: Grouping, limit: float) -> np.ndarray:
    """Explain a gap in the error of rates, unless the group's loss clearly exceeds that of like predictions."""
    loss, expected = Total(study.task.loss), Total(expected_loss(study).of)
    excess = Metric("excess", "", "", lambda s: s[loss] / s[expected], bounds=POSITIVE, skewed=(loss,))
    sums = pooled_tally(study, grouping, [excess])
    rest = sums.rest().measure(excess)
    least = difference(sums.measure(excess), rest).low
    return ~((least > 0) & (effect_size(study, excess, least, rest.value) >= limit))


def _is_mostly_explained(
    study: Study, metric: Metric, sums: ResampledSums, left: np.ndarray, limit: float
) -> np.ndarray:
    """Return where an adjustment shrinks the gap enough, and what is `left` is immaterial or not significant."""
    rest = sums.rest().measure(metric)
    gap = difference(sums.measure(metric), rest)
    worse = left.clip(min=0) if metric.sign < 0 else left.clip(max=0)
    size = effect_size(study, metric, worse, rest.value)
    is_slight = (size < limit) | (np.abs(worse) < -ndtri(ALPHA / 2) * gap.error)
    return is_slight & (np.abs(worse) < MAX_UNEXPLAINED * np.abs(gap.value))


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
    no criterion is declared, and else low; but a lower ROC AUC in a sensitive group or at a site is at least medium.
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
        questions.append(favourable_question(record, ratios.two_readings[0]))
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
    if (column := next(iter(gap.group))) not in record.card.columns.sensitive:
        return "medium" if column == record.card.columns.site and gap.metric == "roc_auc" else "low"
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
        if not any(criterion in pair.criteria for pair in record.sections.subgroups.pairs):
            raise Inconclusive(f"{name}, the declared criterion, could not be measured in two groups.")
        if columns := wording.listed(found.undecided_columns):
            raise Inconclusive(f"{name} could be neither confirmed nor refuted by {columns}. {more_cases}")
    if not found.comparisons:
        raise Inconclusive(f"No two groups are large enough to compare. {more_cases}")
    if found.unsettled_columns:
        needed = sorted(each.needed for each in found.unsettled if each.needed and len(each.group) == 1)
        more = f" About {wording.about(needed[len(needed) // 2])} in each group would settle it." if needed else ""
        raise Inconclusive(f"A material gap by {wording.listed(found.unsettled_columns)} cannot be ruled out.{more}")
