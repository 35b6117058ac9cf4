"""The check that the best action does not hang on one assumption."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import NotAssessed, check
from auditor.record.amounts import CASES, assumption, money_for_many
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.decisions.results import Flip, Scenario, Sensitivity
from auditor.sections.decisions.sensitivity import sensitivity
from auditor.stats.significance import ALPHA, holm

DECLARED = ("range", "prevalence", "outcome", "influence")  # flips here are worth knowing even without evidence


@check(
    "fragile-decision",
    "Does the best action stay the best under other assumptions?",
    reads=sensitivity,
    limit=0.02,
    related=("does-not-pay",),
)
def fragile_decision(found: Sensitivity, record: Record, limit: float) -> list[Finding]:
    """Weighs the actions again at the ends of `decision.ranges`, for other outcomes, and in parts of the test set.

    The finding is medium when another action is shown to be better in a plausible scenario: a declared range or
    outcome, the complete cases, or a period. Its lead must exceed the limit times what perfect foresight would add.
    The finding is low when the lead is within chance, hangs on a few cases, or holds only in one segment or at a
    prevalence that was merely illustrated. Other thresholds are choices, and raise nothing.
    """
    needs.trait(record, record.traits.has_one_prediction)
    if not found.actions:
        raise NotAssessed(needs.remedy("predicted" if "prediction" not in record.study.outputs else "if_flagged"))
    tried = [each for each in found.scenarios[1:] if each.kind != "threshold"]
    p_values = holm(np.array([each.lead.p_value if each.lead else 1 for each in tried], float))
    flipped = [
        (each, p < ALPHA)
        for each, p in zip(tried, p_values, strict=True)
        if each.lead and (each.lead.value or 0) > limit * (found.stake or 0)
    ]
    firm = [each for each, is_shown in flipped if is_shown and each.is_plausible and each.kind != "influence"]
    faint = [each for each, is_shown in flipped if is_shown or (each.is_plausible and each.kind in DECLARED)]
    return [_finding(found, record, firm or faint, is_firm=bool(firm))] if firm or faint else []


def _finding(found: Sensitivity, record: Record, flipped: list[Scenario], is_firm: bool) -> Finding:
    worst = max(flipped, key=lambda each: (each.lead.value or 0) if each.lead else 0)
    usual, other = (found.actions[each.best or 0] for each in (found.scenarios[0], worst))
    lead = money_for_many(record, worst.lead) if worst.lead else ""
    others = wording.in_quotes((each.label for each in flipped if each is not worst), most=4)
    turning = wording.listed(assumption(flip.key, flip.at or 0) for flip in found.flips if _is_in_range(record, flip))
    where = f"one scenario: {worst.label}" if len(flipped) == 1 else f"{len(flipped)} scenarios"
    return Finding(
        severity="medium" if is_firm else "low",
        title=f"The best action {'changes' if is_firm else 'may change'} in {where}",
        message=f"As tested, {usual} is worth most. Under “{worst.label}”, {other} is ahead of it by {lead} for every "
        f"{CASES:,} {record.terms.cases}.{f' It also changes under {others}.' if others else ''}"
        f"{f' It turns at {turning}.' if turning else ''}",
        advice="Find out which assumption holds before committing to the model, or start with a trial that can be "
        "stopped.",
        columns=worst.columns,
        group=worst.group,
    )


def _is_in_range(record: Record, flip: Flip) -> bool:
    ends = getattr(record.card.decision.ranges, flip.key)
    return bool(ends) and ends[0] <= flip.at <= ends[1]
