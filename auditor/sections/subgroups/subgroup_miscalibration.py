"""The check that the predictions are right in every group."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.gathering import gatherer
from auditor.analysis.judging import size_needed
from auditor.analysis.measures import two_digits
from auditor.analysis.registry import Evidence, Inconclusive, analysis, check
from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import Basis, Finding
from auditor.record.tags import Tag
from auditor.sections.subgroups.breakdowns import groupings
from auditor.sections.subgroups.misfit import (
    MISCALIBRATION,
    SHIFT_LIMIT,
    is_favoured,
    is_level,
    level_contrasts,
    misfits,
    reported_misfits,
    shift_limit,
)
from auditor.sections.subgroups.residuals import departure_sums, departures
from auditor.sections.subgroups.results import Miscalibrated, Miscalibration
from auditor.sections.subgroups.search import Hit
from auditor.sections.subgroups.sentences import WITHHELD, and_others, breaks, overlap, severity_of, title
from auditor.sections.subgroups.tracing import membership
from auditor.sections.subgroups.unsettled import TOO_WIDE, is_open
from auditor.stats.significance import rows_to_settle
from auditor.study.groups import Grouping
from auditor.study.privacy import Disclosure
from auditor.study.study import Study


@analysis("subgroups.miscalibration", "Calibration within groups")
def miscalibration(study: Study) -> Evidence[Miscalibration]:
    every = groupings(study)
    needs.trait(study, study.traits.predicts_outcomes)
    needs.cases(study, "actual", study.traits.calibrated_output)
    reported, more = reported_misfits(study)
    singles = [grouping for grouping in every if len(grouping.columns) == 1]
    needed = [_rows_needed(study, grouping) for grouping in singles]
    part = Miscalibration(
        comparisons=misfits(study)[1],
        groups=[_described(study, hit, explains) for hit, explains in reported.items()],
        more=more,
        needed=max(filter(None, needed), default=None),
        doubtful_columns=[grouping.columns[0] for grouping in singles if _is_doubtful(study, grouping)],
        at_face_value=departures(study).at_face_value,
    )
    return Evidence(part, workpapers={MISCALIBRATION: gatherer(study, membership(hit.place for hit in reported))})


def _rows_needed(study: Study, grouping: Grouping) -> int | None:
    """Return the test rows at which a column's groups would show a shift of twice the limit; None if they do now."""
    sums, enough = departure_sums(study, grouping), TOO_WIDE * shift_limit(study)
    metrics = [departures(study).level.own, *(each.metric for each in level_contrasts(study)[1:])]
    reach = np.where(grouping.has_results, np.fmax.reduce([sums.measure(each).reach for each in metrics]), np.nan)
    reach = np.where(np.isnan(reach), 4 / np.sqrt(grouping.rows), reach)  # as at even odds
    too_wide = reach > enough
    if not (too_wide.any() and is_open(study, grouping, too_wide)):
        return None
    typical = np.quantile(reach[too_wide], 0.5, weights=grouping.rows[too_wide], method="inverted_cdf")
    return rows_to_settle(len(study.test), typical, enough)


def _is_doubtful(study: Study, grouping: Grouping) -> bool:
    sums, found = departure_sums(study, grouping), departures(study)
    gaps = (contrast(sums, sums.rest()) for contrast in (*level_contrasts(study), found.slope.between))
    return any((gap.is_suspect(shift_limit(study)) & grouping.has_results).any() for gap in gaps)


def _described(study: Study, hit: Hit, explains: list[Group]) -> Miscalibrated:
    found, sums, how = departures(study), departure_sums(study, hit.grouping), hit.grouping.disclosure[hit.index]
    figures: dict[str, float | None] = {"size": None, "least_size": None}
    if how <= Disclosure.ROUNDED:
        means = {
            prefix + name: each.mean(term)[hit.index]
            for prefix, each in (("", sums), ("rest_", sums.rest()))
            for name, term in (("observed", found.outcome), ("expected", found.predicted))
        }
        figures = {name: two_digits(value) if how else value for name, value in means.items()}
        figures |= {"size": hit.size, "least_size": hit.test.compared.least_size[hit.index], "p_value": hit.p_value}
    upwards, downwards = ("understated", "overstated") if is_level(hit) else ("too_cautious", "too_extreme")
    return Miscalibrated.model_validate(
        {
            "group": hit.group,
            "rows": hit.grouping.rows[hit.index],
            "fault": upwards if hit.sign > 0 else downwards,
            "chosen": hit.test.declared,
            "favoured": is_favoured(study, hit),
            "explains": explains,
        }
        | figures
    )


@check(
    MISCALIBRATION,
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
        more = f" About {size_needed(record, found.needed)} would settle it." if found.needed else ""
        raise Inconclusive(f"Some groups are too small to judge.{more}")
    if columns := wording.listed(found.doubtful_columns):
        raise Inconclusive(f"The predictions seem to differ by {columns}, but among so many groups that may be chance.")
    return []


def _finding(record: Record, found: Miscalibration, one: Miscalibrated, limit: float) -> Finding:
    is_level = one.fault.endswith("stated")
    metrics: tuple[str, ...] = ("observed_expected", "mean_error") if is_level else ("calibration_slope",)
    if len(record.study.classes) > 2:  # the likeliest class is tested, which those averages over classes do not show
        metrics = ("ece",)
    return Finding(
        severity=severity_of(one, limit),
        title=_title(record, found, one),
        message=wording.paragraph(
            _seen(record, found, one),
            "The error favours this group, at the expense of the others." if one.favoured else "",
            breaks("calibration")
            if one.chosen
            else "The same prediction therefore means something else in this group.",
            overlap(one, found.groups),
            and_others(found.more) if one is found.groups[-1] else "",
        ),
        advice="Look for an input that is missing or recorded differently for this group. Failing that, recalibrate "
        "within groups where the law allows it, or warn those who use the predictions.",
        columns=list(one.group),
        group=one.group,
        basis=[Basis(metric=name, group=one.group) for name in metrics if record.measure(name, group=one.group)][:1],
    )


def _written(record: Record, *values: float | None) -> list[str]:
    """As shares or numbers, with the digits that tell the first two apart."""
    first, second, *_ = texts = [(wording.percent if record.study.classes else wording.number)(each) for each in values]
    return texts if first != second else [f"{each:,.6g}" for each in values]


def _outcome_names(record: Record) -> tuple[str, str]:
    """Return the words for what is predicted, and for its observed mean."""
    if record.traits.has_positive_class:
        return "Risk", f"the share of {record.terms.events}"
    if record.traits.has_output_per_class:
        return "The chance of being right", "the share of right answers"
    return "The outcome", "the mean outcome"


def _title(record: Record, found: Miscalibration, one: Miscalibrated) -> str:
    if not one.fault.endswith("stated"):
        slope = record.measure("calibration_slope", group=one.group)
        figures = f": slope {wording.point(slope)}" if slope and slope.value is not None else ""
        return title(f"The predictions are {one.fault.replace('_', ' ')}", one.group, figures)
    what, _ = _outcome_names(record)
    if one.observed is None:
        return title(f"{what} is {one.fault}", one.group, "")
    expected, observed = _written(record, one.expected, one.observed)
    figures = f": {expected} {'predicted' if found.at_face_value else 'expected'}, {observed} seen"
    return title(f"{what} is {one.fault}", one.group, figures)


def _seen(record: Record, found: Miscalibration, one: Miscalibrated) -> str:
    these = f"these {one.rows:,} {record.terms.cases}"
    if one.observed is None:
        return WITHHELD
    if not one.fault.endswith("stated"):
        follow = "less" if one.fault == "too_extreme" else "more"
        than = "they should, and than in other groups" if found.at_face_value else "among the others"
        return f"Among {these}, outcomes rise {follow} steeply with the prediction than {than}."
    _, what = _outcome_names(record)
    observed, expected, *rest = _written(record, one.observed, one.expected, one.rest_observed, one.rest_expected)
    return (
        f"Among {these}, {what} is {observed}, where "
        f"{'the model predicts' if found.at_face_value else 'such scores usually bring'} {expected}. "
        f"Among the others it is {rest[0]}, against {rest[1]}."
    )
