"""The check that the predictions are calibrated in every group.

A group is named only if it is miscalibrated against its own outcomes, and more so than other groups.
"""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import describe_size_needed, two_digits
from auditor.analysis.registry import Evidence, Inconclusive, analysis, check
from auditor.analysis.views import workpaper_of
from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import Basis, Finding
from auditor.record.tags import Tag
from auditor.sections.subgroups.calibration_statistics import (
    calibration_statistics,
    calibration_sums,
    calibration_test,
    level_contrasts,
)
from auditor.sections.subgroups.effect_sizes import blocks_pass, favourable_side
from auditor.sections.subgroups.groupings import criteria_groupings, groupings
from auditor.sections.subgroups.results import Miscalibrated, Miscalibration
from auditor.sections.subgroups.search import (
    GroupHit,
    ReportedHits,
    SearchResult,
    membership,
    select_reported,
    significant_gaps,
)
from auditor.sections.subgroups.sentences import (
    WITHHELD,
    and_others,
    breaks_criterion,
    fitted_title,
    overlap_note,
    severity_of,
)
from auditor.sections.subgroups.thresholds import MAX_HALF_WIDTH, SHIFT_LIMIT
from auditor.stats.binning import weighted_quantile
from auditor.stats.significance import rows_for_half_width
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.study import Study

CODE = "subgroup-miscalibration"


def shift_limit(audit: Study | Record) -> float:
    return audit.card.limits.get(CODE, SHIFT_LIMIT)


def has_calibration(study: Study) -> bool:
    """Return whether there are outcomes, and predictions whose calibration can be tested against them."""
    traits, test = study.traits, study.test
    return traits.predicts_outcomes and test.has_outcomes and test.example.cases.has(traits.calibrated_output)


@memoize
def calibration_hits(study: Study) -> SearchResult:
    """Return the miscalibrated groups, those that break the card's criterion first.

    A hit's gap is the group's calibration error against its own outcomes, not its difference from other groups.
    """
    if not has_calibration(study):
        return SearchResult([], 0)
    found, limit = calibration_statistics(study), shift_limit(study)
    declared = criteria_groupings(study) if study.card.fairness.criterion == "calibration" else []
    tests = [calibration_test(study, each, found.level, each in declared, limit) for each in groupings(study)]
    tests += [calibration_test(study, each, found.slope, False, limit) for each in groupings(study)]
    hits, comparisons = significant_gaps(tests, limit / 2)
    # Two groups that are off in opposite ways can differ materially while each is within the limit.
    furthest = {hit.test: hit for hit in sorted(hits, key=lambda hit: hit.size)}
    hits = [hit for hit in hits if hit.size >= limit or furthest[hit.test] is hit]
    if not found.at_face_value:
        hits = [hit for hit in hits if not _is_mirror_image(study, hit, hits)]
    return SearchResult(sorted(hits, key=lambda hit: not hit.test.declared), comparisons)


@memoize
def reported_calibration_hits(study: Study) -> ReportedHits:
    return select_reported(study, calibration_hits(study).hits, shift_limit(study))


def is_level(hit: GroupHit) -> bool:
    """Return whether the hit is in calibration-in-the-large (the intercept), and not in the slope."""
    return hit.metric.name == "level"


def is_favoured(study: Study, hit: GroupHit) -> bool:
    """Return whether the bias is in the direction that the group's members want."""
    wanted = {"positive": -1, "negative": 1, None: 0}[favourable_side(study)]
    return is_level(hit) and hit.sign == wanted


def _is_mirror_image(study: Study, hit: GroupHit, hits: list[GroupHit]) -> bool:
    """Return whether this is the better-off of two groups, which uncalibrated scores show as opposite biases."""
    both = [each for each in hits if each.test is hit.test and each.grouping.size == 2]
    return bool(both) and hit is not min(both, key=lambda each: (is_favoured(study, each), -each.size))


@analysis("subgroups.miscalibration", "Calibration within groups")
def miscalibration(study: Study) -> Evidence[Miscalibration]:
    every = groupings(study)
    needs.trait(study, study.traits.predicts_outcomes)
    needs.cases(study, "actual", study.traits.calibrated_output)
    reported, more = reported_calibration_hits(study)
    singles = [grouping for grouping in every if len(grouping.columns) == 1]
    needed = [_rows_needed(study, grouping) for grouping in singles]
    part = Miscalibration(
        comparisons=calibration_hits(study).comparisons,
        groups=[_stored(study, hit, explains) for hit, explains in reported.items()],
        more=more,
        needed=max(filter(None, needed), default=None),
        doubtful_columns=[grouping.columns[0] for grouping in singles if _is_doubtful(study, grouping)],
        at_face_value=calibration_statistics(study).at_face_value,
    )
    return Evidence(part, workpapers={CODE: workpaper_of(study, membership(hit.place for hit in reported))})


def _rows_needed(study: Study, grouping: Grouping) -> int | None:
    """Return the test rows at which a column's groups would show a shift of twice the limit; None if they do now."""
    sums, widest = calibration_sums(study, grouping), MAX_HALF_WIDTH * shift_limit(study)
    metrics = [calibration_statistics(study).level.own, *(each.metric for each in level_contrasts(study)[1:])]
    reach = np.where(grouping.has_results, np.fmax.reduce([sums.measure(each).reach for each in metrics]), np.nan)
    reach = np.where(np.isnan(reach), 4 / np.sqrt(grouping.rows), reach)  # as at even odds
    too_wide = reach > widest
    if not (too_wide.any() and blocks_pass(study, grouping, too_wide)):
        return None
    typical = float(weighted_quantile(reach[too_wide], grouping.rows[too_wide], 0.5))
    return rows_for_half_width(len(study.test), typical, widest)


def _is_doubtful(study: Study, grouping: Grouping) -> bool:
    """Return whether some group differs materially from the rest before the correction for multiple tests."""
    sums, found = calibration_sums(study, grouping), calibration_statistics(study)
    gaps = (contrast(sums, sums.rest()) for contrast in (*level_contrasts(study), found.slope.between))
    return any((gap.is_suspect(shift_limit(study)) & grouping.has_results).any() for gap in gaps)


def _stored(study: Study, hit: GroupHit, explains: list[Group]) -> Miscalibrated:
    """Return the stored form of a hit, without the figures that privacy withholds."""
    found, sums = calibration_statistics(study), calibration_sums(study, hit.grouping)
    disclosure = hit.grouping.disclosure[hit.index]
    fields = hit.stored_statistics(disclosure)
    if disclosure <= Disclosure.ROUNDED:
        for prefix, each in (("", sums), ("rest_", sums.rest())):
            for name, term in (("observed", found.outcome), ("expected", found.predicted)):
                mean = each.mean(term)[hit.index]
                fields[prefix + name] = two_digits(mean) if disclosure else mean
    upwards, downwards = ("understated", "overstated") if is_level(hit) else ("too_cautious", "too_extreme")
    fields["fault"] = upwards if hit.sign > 0 else downwards
    return Miscalibrated(
        group=hit.group,
        rows=hit.grouping.rows[hit.index],
        chosen=hit.test.declared,
        favoured=is_favoured(study, hit),
        explains=explains,
        **fields,
    )


@check(
    CODE,
    "Does a prediction mean the same in every group?",
    reads=miscalibration,
    limit=SHIFT_LIMIT,
    tags=[Tag.GROUP_CALIBRATION, Tag.GROUP_RESULT],
    related=[Tag.CALIBRATION],
)
def subgroup_miscalibration(found: Miscalibration, record: Record, limit: float) -> list[Finding]:
    """Holds each group's outcomes against its own predictions, in their level and in their spread.

    A group is named when its predictions are off, and further off than those of the rest or of another group. So a
    group whose predictions are right is never named, and a fault that the model has everywhere is left to the
    calibration section. A score that is no probability is held against the outcomes of all the cases with like scores.
    The limit is the typical shift in log odds: 0.25 is about a quarter more cases of a rare outcome. For a predicted
    number it is in standard deviations of the error or, for amounts and counts, the excess of observed over expected.
    The finding is high when the whole interval is past the limit, unless the error favours the group, and else medium.
    """
    if found.groups:
        return [_finding(record, found, each, limit) for each in found.groups]
    if found.needed or not found.comparisons:
        more = f" About {describe_size_needed(record, found.needed)} would settle it." if found.needed else ""
        raise Inconclusive(f"Some groups are too small to judge.{more}")
    if columns := wording.listed(found.doubtful_columns):
        raise Inconclusive(f"The predictions seem to differ by {columns}, but among so many groups that may be chance.")
    return []


def _finding(record: Record, found: Miscalibration, one: Miscalibrated, limit: float) -> Finding:
    metrics: tuple[str, ...] = ("observed_expected", "mean_error") if one.is_bias else ("calibration_slope",)
    if record.traits.has_output_per_class:  # the top class is tested, which those averages over classes do not show
        metrics = ("ece",)
    return Finding(
        severity=severity_of(one, limit),
        title=_title(record, found, one),
        message=wording.paragraph(
            _observation(record, found, one),
            "The error favours this group, at the expense of the others." if one.favoured else "",
            breaks_criterion("calibration")
            if one.chosen
            else "The same prediction therefore means something else in this group.",
            overlap_note(record, one, found.groups),
            and_others(found.more) if one is found.groups[-1] else "",
        ),
        advice="Warn those who use the predictions. Ask the developers whether an input is missing or recorded "
        "differently for this group, or else to recalibrate within groups, where the law allows it.",
        columns=list(one.group),
        group=one.group,
        basis=[Basis(metric=name, group=one.group) for name in metrics if record.measure(name, group=one.group)][:1],
    )


def _formatted(record: Record, *values: float | None) -> list[str]:
    """Format values as shares or numbers, with enough digits to tell the first two apart."""
    texts = list(map(wording.percent if record.traits.has_classes else wording.amount, values))
    return texts if texts[0] != texts[1] else [f"{each:,.6g}" for each in values]


def _outcome_names(record: Record) -> tuple[str, str]:
    """Return the words for what is predicted, and for its observed mean."""
    if record.traits.has_positive_class:
        return "Risk", f"the share of {record.terms.events}"
    if record.traits.has_output_per_class:
        return "The chance of being right", "the share of right answers"
    return "The outcome", "the mean outcome"


def _title(record: Record, found: Miscalibration, one: Miscalibrated) -> str:
    if not one.is_bias:
        slope = record.measure("calibration_slope", group=one.group)
        figures = f": slope {wording.point(slope)}" if slope and slope.value is not None else ""
        return fitted_title(record, f"The predictions are {one.fault.replace('_', ' ')}", one.group, figures)
    what, _ = _outcome_names(record)
    if one.observed is None:
        return fitted_title(record, f"{what} is {one.fault}", one.group, "")
    expected, observed = _formatted(record, one.expected, one.observed)
    figures = f": {expected} {'predicted' if found.at_face_value else 'expected'}, {observed} seen"
    return fitted_title(record, f"{what} is {one.fault}", one.group, figures)


def _observation(record: Record, found: Miscalibration, one: Miscalibrated) -> str:
    these = f"these {one.rows:,} {record.terms.cases}"
    if one.observed is None:
        return WITHHELD
    if not one.is_bias:
        follow = "less" if one.fault == "too_extreme" else "more"
        than = "they should, and than in other groups" if found.at_face_value else "among the others"
        return f"Among {these}, outcomes rise {follow} steeply with the prediction than {than}."
    _, what = _outcome_names(record)
    observed, expected, *rest = _formatted(record, one.observed, one.expected, one.rest_observed, one.rest_expected)
    return (
        f"Among {these}, {what} is {observed}, where "
        f"{'the model predicts' if found.at_face_value else 'such scores usually bring'} {expected}. "
        f"Among the others it is {rest[0]}, against {rest[1]}."
    )
