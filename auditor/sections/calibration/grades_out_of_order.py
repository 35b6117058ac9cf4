"""The check that the observed rate rises from each rating grade to the next."""

from itertools import pairwise

import numpy as np

from auditor import wording
from auditor.analysis.registry import Inconclusive, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.calibration import thresholds
from auditor.sections.calibration.rating_grades import grades
from auditor.sections.calibration.results import CalibrationTag, Grades
from auditor.sections.calibration.sentences import name_grades
from auditor.stats.significance import ALPHA, holm


@check(
    "grades-out-of-order",
    "Does risk rise from each grade to the next?",
    reads=grades,
    limit=thresholds.GRADE_FALL_LIMIT,
    related=[Tag.BASELINE],
    tags=[CalibrationTag.GRADE_ORDER],
)
def grades_out_of_order(found: Grades, record: Record, limit: float) -> list[Finding]:
    """Puts the grades, pools or score bands in order of predicted risk, and compares each with the one before.

    The finding is medium when the observed rate falls by more than the limit (by default, a fifth of itself), and
    chance does not explain it after correction for the number of grades.
    """
    steps = [(safer, riskier) for safer, riskier in pairwise(found.grades) if riskier.fall_p is not None]
    if not steps:
        raise Inconclusive("There are not two grades that are large enough to compare.")
    before, after, p_values = np.array(
        [(safer.observed.value, riskier.observed.value, riskier.fall_p) for safer, riskier in steps], float
    ).T
    falls = np.flatnonzero((holm(p_values) < ALPHA) & (after < before - limit * np.abs(before)))
    if not len(falls):
        return []
    safer, riskier = steps[falls[p_values[falls].argmin()]]
    is_amount = record.traits.predicts_amounts
    high, low = (
        f"{wording.amount(each.observed.value)} on average for"
        if is_amount
        else f"{wording.percent(each.observed.value)} of"
        for each in (safer, riskier)
    )
    return [
        Finding(
            severity="medium",
            title=f"Risk falls where it should rise, at {name_grades(record, found, [steps[i][1] for i in falls])}",
            message=f"The outcome came to {low} {riskier.n:,} {record.terms.cases} in “{riskier.label}”, but to {high} "
            f"{safer.n:,} in “{safer.label}”, which is rated as safer.",
            advice="Merge these grades, or find what puts cases in the wrong one, before treating them differently.",
            columns=[found.column] if found.column else [],
        )
    ]
