"""The check that no group is served worse than others."""

from collections import defaultdict
from operator import neg
from typing import Literal

from auditor import wording
from auditor.analysis.registry import Inconclusive, Raised, check
from auditor.record.base import Group, side_of
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Basis, Finding, Question, Severity
from auditor.record.tags import Tag
from auditor.sections.subgroups.gaps import gaps
from auditor.sections.subgroups.misfit import MISCALIBRATION, SHIFT_LIMIT
from auditor.sections.subgroups.results import Gap, Gaps, Pair, TwoReadings
from auditor.sections.subgroups.sentences import (
    WITHHELD,
    and_others,
    breaks,
    name_of,
    overlap,
    severity_of,
    title,
    where,
)
from auditor.sections.subgroups.sizes import GAP_LIMIT

WHY_EXPLAINED = {
    "roc_auc": "The predictions hold in this group, but differ less from case to case, so they tell less.",
    "mae": "The size of the group's predictions explains this: the errors are as large elsewhere at that size.",
    "mase": "The size of the group's predictions explains this: the errors are as large elsewhere at that size.",
}
A_SOUND_MODEL_TOO = "Where groups differ in their cases, even a sound model shows such a gap."
ADVICE = {
    "bias": "Correct the group's calibration first, and then see how much of the gap is left.",
    "risks": "Check that the model is still good enough for its use in this group.",
    "unknown": "Check that the difference is justified, and audit again once outcomes are known.",
    "chosen": "Weigh the remedies, such as other thresholds or inputs, or record who accepts the gap and why.",
    "model": "Do not rely on the model for this group as for the others. Look for inputs that are missing or mean "
    "something else there, add such cases to the training data, or review its cases by hand.",
}


@check(
    "subgroup-gap",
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
    by_group: dict[tuple[tuple[str, str], ...], list[tuple[Severity, Gap]]] = defaultdict(list)
    asked: dict[str, list[Gap]] = defaultdict(list)
    for gap in found.gaps:
        if (verdict := _verdict(record, gap, limit)) == "question":
            asked[next(iter(gap.group))].append(gap)
        else:
            by_group[tuple(gap.group.items())].append((verdict, gap))
    findings = [_finding(record, found, same) for same in by_group.values()]
    questions = [_question(record, same) for same in asked.values()]
    if (ratios := record.sections.subgroups.impact_ratios) and ratios.two_readings:
        questions.append(_which_is_favourable(ratios.two_readings[0]))
    if not (findings or questions):
        _require_power(record, found)
    return [*findings, *questions]


def _verdict(record: Record, gap: Gap, limit: float) -> Severity | Literal["question"]:
    if gap.chosen or gap.cause == "model":
        return severity_of(gap, limit)
    if gap.cause == "bias":  # different risks may explain a part of the gap, so it is only as grave as the bias
        return _severity_of_bias(record, gap.group)
    if gap.cause == "unknown":
        return "medium"
    if next(iter(gap.group)) not in record.card.columns.sensitive:
        return "low"
    if gap.metric == "roc_auc":  # no criterion makes up for a model that says less about some people
        return "medium"
    return "low" if record.card.fairness.criterion else "question"


def _severity_of_bias(record: Record, group: Group) -> Severity:
    found, limit = record.sections.subgroups.miscalibration, record.card.limits.get(MISCALIBRATION, SHIFT_LIMIT)
    return next((severity_of(each, limit) for each in (found.groups if found else []) if each.group == group), "medium")


def _require_power(record: Record, found: Gaps) -> None:
    more_cases = f"The test set needs more {record.terms.cases} from the smaller groups."
    if (criterion := record.card.fairness.criterion) and criterion != "calibration":  # which has a check of its own
        name = wording.capital(criterion.replace("_", " "))
        if not any(criterion in pair.criteria for pair in _pairs(record)):
            raise Inconclusive(f"{name}, the declared criterion, could not be measured in two groups.")
        if columns := wording.listed(found.undecided_columns):
            raise Inconclusive(f"{name} could be neither confirmed nor refuted by {columns}. {more_cases}")
    if not found.comparisons:
        raise Inconclusive(f"No two groups are large enough to compare. {more_cases}")
    if found.unsettled_columns:
        needed = sorted(each.needed for each in found.unsettled if each.needed and len(each.group) == 1)
        more = f" About {wording.about(needed[len(needed) // 2])} in each group would settle it." if needed else ""
        raise Inconclusive(f"A material gap by {wording.listed(found.unsettled_columns)} cannot be ruled out.{more}")


def _finding(record: Record, found: Gaps, same: list[tuple[Severity, Gap]]) -> Finding:
    """`same` are one group's gaps. The gravest leads, and of those one that breaks the criterion."""
    severity, gap = min(same, key=lambda each: (SEVERITIES.index(each[0]), not each[1].chosen))
    every = [each for _, each in same]
    return Finding(
        severity=severity,
        title=_title(record, gap),
        message=wording.paragraph(
            _seen(record, gap),
            _also(record, gap, every),
            breaks(record.card.fairness.criterion) if any(each.chosen for each in every) else "",
            _why(record, gap),
            overlap(every[0], found.gaps),
            _no_better_off(record, gap),
            _other_groups(record, gap) if gap.against else "",
            and_others(found.more) if every[0] is found.gaps[0] else "",
        ),
        advice=ADVICE["chosen" if gap.chosen else gap.cause],
        columns=list(gap.group),
        group=gap.group,
        basis=[Basis(metric=gap.metric, at=gap.at, group=gap.group, versus=gap.against)],
    )


def _question(record: Record, same: list[Gap]) -> Question:
    gap = same[0]
    return Question(
        title=_title(record, gap, ". Is that fair?"),
        message=wording.paragraph(
            _seen(record, gap),
            _also(record, gap, same),
            _base_rates(record, gap) or WHY_EXPLAINED.get(gap.metric if not gap.against else "", A_SOUND_MODEL_TOO),
            _other_groups(record, gap),
            "Someone must choose the fairness criterion for this use: the gap is a fault if the criterion covers it, "
            "and an accepted cost if not.",
        ),
        answered_by="fairness.criterion",
        columns=list(gap.group),
        group=gap.group,
    )


def _which_is_favourable(readings: TwoReadings) -> Question:
    positive, negative = (
        f"{wording.point(each)} {where(each.group)}, and the requirement is {each.status.replace('_', ' ')}"
        for each in (readings.positive, readings.negative)
    )
    return Question(
        title="Do people want the positive decision or the negative one?",
        message=f"If it is the positive one, the impact ratio is {positive}. If it is the negative one, the ratio is "
        f"{negative}. Until the card says, the ratio that looks worse is the one judged.",
        answered_by="decision.favourable",
        columns=list(readings.positive.group),
        about="impact ratio",
    )


def _both(record: Record, gap: Gap) -> tuple[str, str]:
    """The group's value and its comparator's, with the digits that tell them apart."""
    if record.metrics[gap.metric].is_share and (own := wording.percent(gap.own.value)) != wording.percent(
        gap.rest.value
    ):
        return own, wording.percent(gap.rest.value)
    decimals = wording.decimals_of(gap.difference)
    return wording.number(gap.own.value, decimals), wording.number(gap.rest.value, decimals)


def _title(record: Record, gap: Gap, end: str = "") -> str:
    label = wording.capital(record.label(gap.metric, gap.at))
    if gap.own.value is None:
        return title(f"{label} differs materially", gap.group, end)
    own, other = _both(record, gap)
    whose = f"for {name_of(gap.against)}" if gap.against else "elsewhere"
    return title(f"{label} is {own}", gap.group, f", against {other} {whose}{end}", f", against {other}{end}")


def _seen(record: Record, gap: Gap) -> str:
    if gap.own.value is None:
        return WITHHELD
    (own, other), terms, facts = _both(record, gap), record.terms, record.metrics[gap.metric]
    size = gap.difference if side_of(gap.difference) >= 0 else gap.difference.mapped(neg)
    points = size.mapped(lambda value: 100 * value)
    amount = f"{wording.point(points)} points ({wording.span(points)})" if facts.is_share else wording.estimate(size)
    bases = {"recall": terms.events, "fpr": "negative cases", "selection_rate": terms.cases}
    if record.traits.has_positive_class and gap.metric in bases:
        assumed = " at the assumed threshold" * record.study.threshold_assumed
        seen = f"The model flags {own} of the {bases[gap.metric]} {where(gap.group)}{assumed}"
    else:
        seen = f"For the {gap.rows:,} {terms.cases} {where(gap.group)}, the {record.label(gap.metric, gap.at)} is {own}"
    return f"{seen}, against {other} for {name_of(gap.against)}: a gap of {amount}."


def _also(record: Record, lead: Gap, same: list[Gap]) -> str:
    """The other metrics in which the group, or the pair, differs."""
    others = {}
    for gap in same:
        if gap.metric != lead.metric and gap.own.value is not None:
            own, other = _both(record, gap) if gap.group == lead.group else _both(record, gap)[::-1]
            others[gap.metric] = f"{record.label(gap.metric, gap.at)} ({own} against {other})"
    return f"It also differs in {wording.listed(others.values())}." if others else ""


def _why(record: Record, gap: Gap) -> str:
    if gap.cause == "unknown":
        return "Without outcomes, nothing shows that different risks explain it."
    if gap.against:
        return wording.paragraph(_base_rates(record, gap), _direction(record, gap))
    if gap.cause == "risks":
        return WHY_EXPLAINED.get(gap.metric, A_SOUND_MODEL_TOO)
    if gap.cause == "bias":
        return "The model misjudges this group's risk, which brings about the gap or adds to it."
    return "Neither chance nor the group's mix of cases explains this, so the model serves it worse."


def _direction(record: Record, gap: Gap) -> str:
    if record.card.decision.favourable or not record.traits.has_positive_class:
        return ""
    return "The card does not say which decision people want, so either group may be the worse off."


def _pairs(record: Record) -> list[Pair]:
    return record.sections.subgroups.criteria.pairs if record.sections.subgroups.criteria else []


def _base_rates(record: Record, gap: Gap) -> str:
    """Say so if the outcomes of a pair differ in the way that would bring about its gap."""
    pair = next(
        (
            each
            for each in _pairs(record)
            if [each.group, each.reference] in ([gap.group, gap.against], [gap.against, gap.group])
        ),
        None,
    )
    if not (pair and (rates := pair.base_rates)):
        return ""
    order = 1 if pair.group == gap.group else -1
    if not order * side_of(rates.difference) * side_of(gap.difference) > 0:
        return ""
    own, other = (wording.percent(each.value) for each in (rates.own, rates.reference)[::order])
    return (
        f"The share of {record.terms.events} differs too ({own} against {other}), and then even a sound model shows a "
        "gap of this kind."
    )


def _no_better_off(record: Record, gap: Gap) -> str:
    """Where the reference group is the worse off, name the groups that are near it or beyond it."""
    alike = [
        name_of(pair.group)
        for pair in _pairs(record)
        for each in pair.parities
        if gap.against and (pair.reference, each.metric) == (gap.group, gap.metric)
        if each.reading == "small" or side_of(each.difference) == side_of(gap.difference) != 0
    ]
    return f"Much the same holds for {wording.listed(alike, most=4)}." if alike else ""


def _other_groups(record: Record, gap: Gap) -> str:
    """Name the column's other groups that the table of criteria marks, unless they have findings of their own."""
    criterion, found = record.card.fairness.criterion, record.sections.subgroups.gaps
    told = [gap.against, *(each.group for each in (found.gaps if found else []))]
    marked = [
        pair
        for pair in _pairs(record)
        if list(pair.group) == list(gap.group)
        and pair.group not in told
        and (pair.criteria.get(criterion) == "material" if criterion else pair.is_unequal)
    ]
    if not marked:
        return ""
    names = wording.listed((name_of(pair.group) for pair in marked), most=4)
    return f"{names} also {'differs' if len(marked) == 1 else 'differ'} materially from {name_of(marked[0].reference)}."
