"""Imbalance between the arms of a trial, which suggests that the action was not assigned at random."""

from auditor import wording
from auditor.analysis.registry import Inconclusive, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.decisions.results import DecisionTag, Uplift
from auditor.sections.decisions.thresholds import IMBALANCE_ALPHA, IMBALANCE_LIMIT
from auditor.sections.decisions.uplift import uplift


@check(
    "not-randomised",
    "Do the treated and the untreated look alike?",
    reads=uplift,
    limit=IMBALANCE_LIMIT,
    tags=[DecisionTag.ARM_BALANCE],
)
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
        if each.p_value is not None and each.p_value < IMBALANCE_ALPHA
        if each.difference is not None and each.difference > limit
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
