"""The wording of findings and questions about groups."""

from collections.abc import Sequence
from operator import neg

from auditor import wording
from auditor.record.base import Group, side_of
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Basis, Finding, Question, Severity
from auditor.sections.subgroups.results import Gaps, GroupGap, Miscalibrated, TwoReadings

MAX_TITLE_LENGTH = 99
WITHHELD = "Its figures are withheld, since they would give away a small group beside it."
WHY_EXPLAINED = {
    "roc_auc": "The predictions hold in this group, but differ less from case to case, so they tell less.",
    "mae": "The size of the group's predictions explains this: the errors are as large elsewhere at that size.",
    "mase": "The size of the group's predictions explains this: the errors are as large elsewhere at that size.",
}
CASE_MIX_EXPLAINS = "Where groups differ in their cases, even a sound model shows such a gap."
ADVICE = {
    "bias": "Have the developers correct the group's calibration, and audit again to see what gap is left.",
    "risks": "Check that the model is still good enough for its use in this group.",
    "unknown": "Check that the difference is justified, and audit again once outcomes are known.",
    "chosen": "Weigh the remedies, such as other thresholds or inputs, or record who accepts the gap and why.",
    "model": "Do not rely on the model for this group as for the others: have a person review its cases. Ask the "
    "developers whether inputs are missing or mean something else there.",
}


def severity_of(found: GroupGap | Miscalibrated, limit: float) -> Severity:
    """Return "high" if the whole interval is past the limit and the error does not favour the group, else "medium"."""
    if isinstance(found, Miscalibrated) and found.favoured:
        return "medium"
    return "high" if found.least_size is not None and found.least_size >= limit else "medium"


def fitted_title(record: Record, start: str, group: Group, *endings: str) -> str:
    """Return the fullest title that fits in a line: with a shorter ending, and then without the columns' names."""
    names = record.where(group), f"for {_quoted(group)}"
    titles = [f"{start} {whom}{ending}" for whom in names for ending in endings]
    return next((each for each in titles if len(each) <= MAX_TITLE_LENGTH), titles[-1])


def _quoted(group: Group) -> str:
    return f"“{', '.join(group.values())}”" if group else "the others"


def overlap_note(record: Record, found: GroupGap | Miscalibrated, every: Sequence[GroupGap | Miscalibrated]) -> str:
    """Say which other group's gap this one accounts for, or which accounts for this one."""
    if causes := [each.group for each in every if found.group in each.explains]:
        return f"Most of the gap arises {record.where(max(causes, key=len))}, but it falls on this group too."
    explained = wording.listed(map(record.where, found.explains), most=3)
    return f"It accounts for most of the gap {explained}." if explained else ""


def and_others(count: int) -> str:
    return f"Such a gap is also seen in {wording.counted(count, 'more group')}." if count else ""


def breaks_criterion(criterion: str | None) -> str:
    return f"This breaks {str(criterion).replace('_', ' ')}, the fairness criterion that the card declares."


def gap_finding(record: Record, found: Gaps, same: list[tuple[Severity, GroupGap]]) -> Finding:
    """Return the finding about one group's gaps, led by the most severe, and then by one that breaks the criterion."""
    severity, gap = min(same, key=lambda each: (SEVERITIES.index(each[0]), not each[1].chosen))
    every = [each for _, each in same]
    return Finding(
        severity=severity,
        title=_gap_title(record, gap),
        message=wording.paragraph(
            _observation(record, gap),
            _other_metrics(record, gap, every),
            breaks_criterion(record.card.fairness.criterion) if any(each.chosen for each in every) else "",
            _explanation(record, gap),
            overlap_note(record, every[0], found.gaps),
            _no_better_off(record, gap),
            _other_groups(record, gap) if gap.against else "",
            and_others(found.more) if every[0] is found.gaps[0] else "",
        ),
        advice=ADVICE["chosen" if gap.chosen else gap.cause],
        columns=list(gap.group),
        group=gap.group,
        basis=[Basis(metric=gap.metric, at=gap.at, group=gap.group, versus=gap.against)],
    )


def gap_question(record: Record, same: list[GroupGap]) -> Question:
    """Return the question about gaps that a well-calibrated model could show too."""
    gap = same[0]
    return Question(
        title=_gap_title(record, gap, ". Is that fair?"),
        message=wording.paragraph(
            _observation(record, gap),
            _other_metrics(record, gap, same),
            _base_rates(record, gap) or WHY_EXPLAINED.get(gap.metric if not gap.against else "", CASE_MIX_EXPLAINS),
            _other_groups(record, gap),
            "Someone must choose the fairness criterion for this use: the gap is a fault if the criterion covers it, "
            "and an accepted cost if not.",
        ),
        answered_by="fairness.criterion",
        columns=list(gap.group),
        group=gap.group,
    )


def favourable_question(record: Record, readings: TwoReadings) -> Question:
    positive, negative = (
        f"{wording.point(each)} {record.where(each.group)}, and the requirement is {each.status.replace('_', ' ')}"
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


def _formatted_values(record: Record, gap: GroupGap) -> tuple[str, str]:
    """Format the group's value and its comparator's, with enough digits to tell them apart."""
    own, other = wording.percent(gap.own.value), wording.percent(gap.rest.value)
    if record.metrics[gap.metric].is_share and own != other:
        return own, other
    decimals = wording.decimals_of(gap.difference)
    return wording.number(gap.own.value, decimals), wording.number(gap.rest.value, decimals)


def _gap_title(record: Record, gap: GroupGap, end: str = "") -> str:
    label = wording.capital(record.label(gap.metric, gap.at))
    if gap.own.value is None:
        return fitted_title(record, f"{label} differs materially", gap.group, end)
    own, other = _formatted_values(record, gap)
    whose = f"for {_quoted(gap.against)}" if gap.against else "elsewhere"
    return fitted_title(
        record, f"{label} is {own}", gap.group, f", against {other} {whose}{end}", f", against {other}{end}"
    )


def _observation(record: Record, gap: GroupGap) -> str:
    if gap.own.value is None:
        return WITHHELD
    (own, other), terms, facts = _formatted_values(record, gap), record.terms, record.metrics[gap.metric]
    size = gap.difference if side_of(gap.difference) >= 0 else gap.difference.mapped(neg)
    points = size.mapped(lambda value: 100 * value)
    amount = f"{wording.point(points)} points ({wording.span(points)})" if facts.is_share else wording.estimate(size)
    bases = {"recall": terms.events, "fpr": "negative cases", "selection_rate": terms.cases}
    if record.traits.has_positive_class and gap.metric in bases:
        assumed = " at the assumed threshold" * record.study.threshold_assumed
        seen = f"The model flags {own} of the {bases[gap.metric]} {record.where(gap.group)}{assumed}"
    else:
        label = record.label(gap.metric, gap.at)
        seen = f"For the {record.cases(gap.rows)} {record.where(gap.group)}, the {label} is {own}"
    return f"{seen}, against {other} for {_quoted(gap.against)}: a gap of {amount}."


def _other_metrics(record: Record, lead: GroupGap, same: list[GroupGap]) -> str:
    """Name the other metrics in which the group, or the pair, differs."""
    others = {}
    for gap in same:
        if gap.metric != lead.metric and gap.own.value is not None:
            own, other = _formatted_values(record, gap)[:: 1 if gap.group == lead.group else -1]
            others[gap.metric] = f"{record.label(gap.metric, gap.at)} ({own} against {other})"
    return f"It also differs in {wording.listed(others.values())}." if others else ""


def _explanation(record: Record, gap: GroupGap) -> str:
    if gap.cause == "unknown":
        return "Without outcomes, nothing shows that different risks explain it."
    if gap.against:
        is_open = record.traits.has_positive_class and not record.card.decision.favourable
        either = "The card does not say which decision people want, so either group may be the worse off."
        return wording.paragraph(_base_rates(record, gap), either if is_open else "")
    if gap.cause == "risks":
        return WHY_EXPLAINED.get(gap.metric, CASE_MIX_EXPLAINS)
    if gap.cause == "bias":
        return "The model misjudges this group's risk, which brings about the gap or adds to it."
    return "Neither chance nor the group's mix of cases explains this, so the model serves it worse."


def _base_rates(record: Record, gap: GroupGap) -> str:
    """Say that a pair's base rates differ, if they do so in the direction that would cause its gap."""
    either_way = ([gap.group, gap.against], [gap.against, gap.group])
    pair = next((each for each in record.sections.subgroups.pairs if [each.group, each.reference] in either_way), None)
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


def _no_better_off(record: Record, gap: GroupGap) -> str:
    """Where the reference group is the worse off, name the groups that are near it or beyond it."""
    alike = [
        _quoted(pair.group)
        for pair in record.sections.subgroups.pairs
        for each in pair.parities
        if gap.against and (pair.reference, each.metric) == (gap.group, gap.metric)
        if each.reading == "small" or side_of(each.difference) == side_of(gap.difference) != 0
    ]
    return f"Much the same holds for {wording.listed(alike, most=4)}." if alike else ""


def _other_groups(record: Record, gap: GroupGap) -> str:
    """Name the column's other groups that the table of criteria marks, unless they have findings of their own."""
    criterion, found = record.card.fairness.criterion, record.sections.subgroups
    told = [gap.against, *(each.group for each in found.listed_gaps)]
    marked = [
        pair
        for pair in found.pairs
        if list(pair.group) == list(gap.group)
        and pair.group not in told
        and (pair.criteria.get(criterion) == "material" if criterion else pair.is_unequal)
    ]
    if not marked:
        return ""
    names = wording.listed((_quoted(pair.group) for pair in marked), most=4)
    return f"{names} also {'differs' if len(marked) == 1 else 'differ'} materially from {_quoted(marked[0].reference)}."
