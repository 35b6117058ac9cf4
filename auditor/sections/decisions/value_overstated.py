"""The checks that a trial was random, and that the action did what the card assumes."""

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.judging import is_evident
from auditor.analysis.registry import Inconclusive, NotAssessed, check
from auditor.record.amounts import CASES, money, money_for_many
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.decisions.results import Uplift
from auditor.sections.decisions.uplift import uplift
from auditor.stats.significance import ALPHA

STRONG_EVIDENCE = ALPHA / 5  # in a small trial any imbalance is large, so size guards against nothing


@check("not-randomised", "Do the treated and the untreated look alike?", reads=uplift, limit=0.1)
def not_randomised(found: Uplift, record: Record, limit: float) -> list[Finding]:
    """Compares the two arms of `decision.treatment` in the model's output, its features and the declared groups.

    The finding is high when they differ by more than the limit, in standard deviations, and chance does not explain
    it. The effects may then be due to who was chosen, and the untreated rows are no fair sample for the other chapters.
    """
    if not found.compared:
        raise Inconclusive("Nothing varies that the arms could be compared in. Give `columns.features`.")
    differing = [
        each
        for each in found.imbalances
        if each.p_value is not None and each.p_value < STRONG_EVIDENCE and (each.difference or 0) > limit
    ]
    if not differing:
        return []
    names = wording.listed(f"“{each.column}”" if each.column else "the model's output" for each in differing)
    return [
        Finding(
            severity="high",
            title="The action does not look randomly assigned",
            message=f"The {found.overall.treated:,} treated and {found.overall.untreated:,} untreated "
            f"{record.terms.cases} differ in {names}, by up to {wording.number(differing[0].difference, 2)} standard "
            "deviations. The measured effect may be due to who was chosen, and the other chapters see only "
            "the untreated.",
            advice="Find out how the action was assigned. Keep only the rows where it was by chance, or give "
            "`columns.weight` as one over each row's chance of its own arm.",
            columns=[record.card.decision.treatment or "", *(each.column for each in differing if each.column)],
        )
    ]


@check(
    "value-overstated",
    "Did the action earn what the card assumes?",
    reads=uplift,
    limit=0.25,
    related=("does-not-pay", "not-randomised"),
)
def value_overstated(found: Uplift, record: Record, limit: float) -> list[Finding]:
    """Compares the value that the randomised action earned on the flagged cases with the one that the card assumes.

    The finding is high when the action is shown to lose money. It is medium when the whole interval of what it earned
    is short of the assumed value by more than the limit (by default, a quarter of it), and chance does not explain it.
    """
    needs.trait(record, record.traits.has_positive_class)
    value, assumed, flagged = found.value, found.assumed_value, found.flagged
    if record.card.decision.value is None:
        raise NotAssessed("No values are declared for acting on a flagged case. Give `decision.value`.")
    if value is None or value.high is None or assumed is None or flagged is None:
        raise Inconclusive("Too few flagged cases are in each arm to measure what the action earned.")
    loses = value.high < 0 and is_evident(value.p_value)
    is_shown = found.shortfall is not None and is_evident(found.shortfall.p_value)
    if not (loses or (is_shown and assumed > 0 and value.high < (1 - limit) * assumed)):
        if (value.low or 0) <= 0:
            raise Inconclusive("The trial does not show whether the action pays. It needs more flagged cases.")
        return []
    treated, untreated = (wording.percent(each.value) for each in (flagged.treated_outcome, flagged.untreated_outcome))
    elsewhere = f" It worked better on those predicted at {found.best_band}." if found.best_band else ""
    title = "In the trial, acting on the model lost money" if loses else "The action earns less than the card assumes"
    return [
        Finding(
            severity="high" if loses else "medium",
            title=title,
            message=f"Of the flagged {record.terms.cases}, {treated} had the outcome with the action and {untreated} "
            f"without. That is worth {money_for_many(record, value)} for every {CASES:,} {record.terms.cases}, where "
            f"the card's values give {money(record, CASES * assumed)} in the same trial.{elsewhere}",
            advice="Use the measured value in the business case. Choose cases by how much the action changes their "
            "outcome, which need not follow their risk.",
        )
    ]
