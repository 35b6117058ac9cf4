"""The value that the action earned in a randomised trial, against the value that the card assumes."""

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import is_significant
from auditor.analysis.registry import Inconclusive, NotAssessed, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.decisions.amounts import CASES, money, money_for_many
from auditor.sections.decisions.does_not_pay import does_not_pay
from auditor.sections.decisions.not_randomised import not_randomised
from auditor.sections.decisions.results import DecisionTag, Uplift
from auditor.sections.decisions.thresholds import OVERSTATEMENT_LIMIT
from auditor.sections.decisions.uplift import uplift


@check(
    "value-overstated",
    "Did the action earn what the card assumes?",
    reads=uplift,
    limit=OVERSTATEMENT_LIMIT,
    tags=[DecisionTag.MEASURED_VALUE],
    related=[does_not_pay, not_randomised],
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
    loses = value.high < 0 and is_significant(value.p_value)
    is_shown = found.shortfall is not None and is_significant(found.shortfall.p_value)
    if not (loses or (is_shown and assumed > 0 and value.high < (1 - limit) * assumed)):
        if value.low is None or value.low <= 0:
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
            f"without. That is worth {money_for_many(record, value)} for every {record.cases(CASES)}, where "
            f"the card's values give {money(record, CASES * assumed)} in the same trial.{elsewhere}",
            advice="Use the measured value in the business case. Choose cases by how much the action changes their "
            "outcome, which need not follow their risk.",
        )
    ]
