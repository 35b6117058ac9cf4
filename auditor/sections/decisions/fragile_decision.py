"""Whether the best action stays the best in every scenario of the sensitivity analysis."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import NotAssessed, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.decisions.amounts import CASES, assumption, money_for_many
from auditor.sections.decisions.does_not_pay import does_not_pay
from auditor.sections.decisions.results import DecisionScenario, DecisionTag, SensitivityAnalysis
from auditor.sections.decisions.sensitivity import sensitivity
from auditor.sections.decisions.thresholds import SHORTFALL_LIMIT
from auditor.stats.significance import ALPHA, holm

ALWAYS_REPORTED = ("range", "prevalence", "outcome", "influence")  # a switch here is reported even if not significant


@check(
    "fragile-decision",
    "Does the best action stay the best under other assumptions?",
    reads=sensitivity,
    limit=SHORTFALL_LIMIT,
    tags=[DecisionTag.SCENARIOS],
    related=[does_not_pay],
)
def fragile_decision(found: SensitivityAnalysis, record: Record, limit: float) -> list[Finding]:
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
    switched = [
        (each, p < ALPHA)
        for each, p in zip(tried, p_values, strict=True)
        if found.stake is not None and _lead(each) > limit * found.stake
    ]
    firm = [each for each, significant in switched if significant and each.is_plausible and each.kind != "influence"]
    weak = [
        each for each, significant in switched if significant or (each.is_plausible and each.kind in ALWAYS_REPORTED)
    ]
    return [_finding(found, record, firm or weak, is_firm=bool(firm))] if firm or weak else []


def _lead(scenario: DecisionScenario) -> float:
    """Return the gain of the scenario's best action over the one that is best as tested; -inf if they are the same."""
    return scenario.lead.value if scenario.lead and scenario.lead.value is not None else -np.inf


def _finding(found: SensitivityAnalysis, record: Record, switched: list[DecisionScenario], is_firm: bool) -> Finding:
    worst = max(switched, key=_lead)
    usual, other = (found.actions[each.best] for each in (found.scenarios[0], worst) if each.best is not None)
    lead = money_for_many(record, worst.lead) if worst.lead else ""
    ranges = dict(record.card.decision.ranges)
    others = wording.in_quotes((each.label for each in switched if each is not worst), most=4)
    turning = wording.listed(
        assumption(flip.key, flip.at)
        for flip in found.flips
        if flip.at is not None and (ends := ranges[flip.key]) and ends[0] <= flip.at <= ends[1]
    )
    where = f"one scenario, “{worst.label}”" if len(switched) == 1 else f"{len(switched)} scenarios"
    return Finding(
        severity="medium" if is_firm else "low",
        title=f"The best action {'changes' if is_firm else 'may change'} in {where}",
        message=f"As tested, {usual} is worth most, but under “{worst.label}”, {other} is ahead of it by {lead} for "
        f"every {record.cases(CASES)}.{f' It also changes under {others}.' if others else ''}"
        f"{f' The switch comes at {turning}.' if turning else ''}",
        advice="Find out which assumption holds before committing to the model, or start with a trial that can be "
        "stopped.",
        columns=worst.columns,
        group=worst.group,
    )
