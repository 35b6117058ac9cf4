"""The check that no group is served worse than the rest."""

from itertools import groupby

from auditor import wording
from auditor.analyses.registry import Inconclusive, check
from auditor.analyses.subgroups.gaps import gaps
from auditor.analyses.subgroups.sentences import WITHHELD, and_others, only_there
from auditor.analyses.subgroups.sizes import GAP_LIMIT
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, Finding, Severity
from auditor.record.sections.subgroups import Gap, Gaps

WHY_EXPLAINED = {
    "binary": "The group's different risk explains this: with one threshold, even a sound score treats such groups "
    "differently. It still matters to those in the group.",
    "multiclass": "The group's mix of classes can explain this: even a sound model would do differently there.",
}
BY_SIZE = "The size of the group's predictions explains this: the errors are as large elsewhere at that size."
RANKING = ("roc_auc", "ndcg")
ADVICE = {
    "risks": "Decide which fairness criterion matters for this use, and record it as `fairness.criterion`.",
    "unknown": "Check that the difference is justified, and audit again once outcomes are known.",
    "chosen": "Weigh the remedies in this chapter, or record who accepts the gap and why.",
    "model": "Do not rely on the model for this group as for the others. Look for inputs that are missing or mean "
    "something else there, add such cases to the training data, or review its cases by hand.",
}


@check("subgroup-gap", "Does the model work as well for every group?", reads=gaps, limit=GAP_LIMIT)
def subgroup_gap(found: Gaps, record: Record, limit: float) -> list[Finding]:
    """Compares each group, and each intersection of sensitive columns, with all the other cases.

    It compares the headline metric and, for decisions, recall, the false-positive rate and the share flagged, with
    a correction over all comparisons. A gap that a narrower or a wider group explains is reported once.
    The limit is a gap in ROC AUC or a like score. Rates may differ by twice as much, and errors or the share flagged
    by five times as much relative to the rest, so 0.05 allows 10 points and 25%.
    A gap that the group's different risks explain is low, unless it breaks the card's `fairness.criterion`. Any other
    is medium, or high when it is twice the limit and its whole interval is past the limit.
    """
    by_group = [list(same) for _, same in groupby(found.gaps, lambda gap: gap.group)]
    if by_group:
        return [_finding(record, same, limit, found.more if same is by_group[0] else 0) for same in by_group]
    if found.unsettled_columns or not found.comparisons:
        raise Inconclusive(_too_small(record, found))
    return []


def _too_small(record: Record, found: Gaps) -> str:
    cases = record.terms.cases
    if not (found.unsettled_columns and found.unsettled):
        return f"No two groups are large enough to compare. The test set needs more {cases} from other groups."
    needed = sorted(each.needed for each in found.unsettled if each.needed)
    more = f" About {wording.about(needed[len(needed) // 2])} in each group would settle it." if needed else ""
    return f"The groups of {wording.listed(found.unsettled_columns)} are too small or too few to judge.{more}"


def _severity(gap: Gap, limit: float) -> Severity:
    if gap.cause == "risks" and not gap.chosen:
        return "low"
    is_large = (gap.least_size or 0) >= limit and (gap.size or 0) >= 2 * limit
    return "high" if is_large and (gap.chosen or gap.cause == "model") else "medium"


def _finding(record: Record, same: list[Gap], limit: float, more: int) -> Finding:
    gap = min(
        same,
        key=lambda each: (SEVERITIES.index(_severity(each, limit)), not each.chosen, each.metric == "selection_rate"),
    )
    others = [
        f"{record.label(each.metric, each.at)} ({wording.point(each.own)} against "
        f"{wording.number(each.rest.value, wording.decimals_of(each.own))})"
        for each in same
        if each is not gap and each.own.value is not None
    ]
    also = f" It also differs in {wording.listed(others)}." if others else ""
    return Finding(
        severity=_severity(gap, limit),
        title=_title(record, gap),
        message=f"{_seen(record, gap)}{also} {_why(record, gap)}{only_there(same[0].explains)}{and_others(more)}",
        advice=ADVICE["chosen" if gap.chosen and gap.cause != "model" else gap.cause],
        columns=list(gap.group),
        group=gap.group,
    )


def _title(record: Record, gap: Gap) -> str:
    label, whom, facts = record.label(gap.metric, gap.at), wording.group(gap.group), record.metrics[gap.metric]
    subject = wording.capital(label) if label[0].isupper() or " " not in label else f"The {label}"
    if (change := gap.difference.value) is None:
        return f"{subject} is {'worse' if facts.better else 'different'} for {whom}"
    if facts.is_share:
        amount = wording.counted(round(100 * abs(change)), "point") if abs(change) >= 0.01 else "slightly"
    elif facts.better == "lower" and gap.rest.value:
        amount = f"{change / gap.rest.value:,.0%}"
    else:
        amount = wording.point(gap.difference).lstrip("−")
    return f"{subject} is {amount} {'higher' if change > 0 else 'lower'} for {whom}"


def _seen(record: Record, gap: Gap) -> str:
    terms = record.terms
    if gap.own.value is None:
        return WITHHELD
    bases = {"recall": terms.events, "fpr": "negative cases", "selection_rate": terms.cases}
    if record.study.task == "binary" and gap.metric in bases and gap.count and not record.card.columns.weight:
        assumed = " at the assumed threshold" * record.study.threshold_assumed
        return (
            f"Of the group's {gap.count:,} {bases[gap.metric]}, the model flags {round(gap.own.value * gap.count):,}"
            f"{assumed}: {wording.percent(gap.own.value)}, against {wording.percent(gap.rest.value)} among the others."
        )
    return (
        f"For these {gap.rows:,} {terms.cases} it is {wording.estimate(gap.own)}, against "
        f"{wording.estimate(gap.rest)} for the others."
    )


def _why(record: Record, gap: Gap) -> str:
    if gap.chosen:
        return f"This breaks {str(record.card.fairness.criterion).replace('_', ' ')}, which the card chose."
    if gap.cause == "risks":
        return WHY_EXPLAINED.get(record.study.task, BY_SIZE)
    if gap.cause == "unknown":
        return "Without outcomes, nothing shows that different risks explain it."
    if gap.metric in RANKING:
        return "Chance does not explain this: the model puts the group's cases in a worse order."
    if gap.metric == "selection_rate":
        return "Neither chance nor the group's risk explains this."
    return "Neither chance nor the group's mix of cases explains this, so the model serves it worse."
