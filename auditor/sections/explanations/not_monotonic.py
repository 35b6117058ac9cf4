"""The check that the output moves in the directions that the card expects."""

from auditor import wording
from auditor.analysis.registry import Inconclusive, NotAssessed, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.explanations.effects import effects
from auditor.sections.explanations.results import Effects, ExplanationTag, MonotonicityResult
from auditor.sections.explanations.thresholds import REVERSAL_LIMIT


@check(
    "not-monotonic",
    "Does the output move in the expected directions?",
    reads=effects,
    limit=REVERSAL_LIMIT,
    tags=[ExplanationTag.MONOTONICITY],
)
def not_monotonic(found: Effects, record: Record, limit: float) -> list[Finding]:
    """Moves each feature under `explanations.monotonic` through its usual range, with all else held as it is.

    The finding is medium when the mean output goes the wrong way by more than the limit, in standard deviations of
    the output. It is low when the mean does not, but the output of one case in twenty does.
    """
    if not found.expectations:
        raise NotAssessed("No direction is expected of any feature. Give `explanations.monotonic`.")
    findings = [
        _finding(record, found, each, limit)
        for each in found.expectations
        if any(size is not None and size > limit for size in (each.reversal, each.reversal_in_some))
    ]
    if not findings and (unchecked := [each for each in found.expectations if each.reason]):
        first = unchecked[0]
        raise NotAssessed(f"'{first.name}' could not be checked. {first.reason} Correct `explanations.monotonic`.")
    if not findings and (unknown := [each.name for each in found.expectations if each.reversal is None]):
        raise Inconclusive(f"The output along {wording.listed(unknown)} could not be estimated.")
    return findings


def _finding(record: Record, found: Effects, each: MonotonicityResult, limit: float) -> Finding:
    on_average = each.reversal is not None and each.reversal > limit
    wrong, right = ("falls", "rise") if each.direction == "increasing" else ("rises", "fall")
    if on_average:
        where = f" from {' to '.join(map(wording.number, each.between))}" if each.between else ""
        seen = f"As “{each.name}” goes up{where}, the mean output of {record.cases(found.rows)} {wrong} by"
    else:
        seen = f"For one in twenty of {record.cases(found.rows)}, the output {wrong} somewhere by at least"
    size = wording.number(each.reversal if on_average else each.reversal_in_some)
    return Finding(
        severity="medium" if on_average else "low",
        title=f"The output {'' if on_average else 'sometimes '}{wrong} as “{each.name}” goes up, against expectation",
        message=f"{seen} {size} standard deviations. The card expects it only to {right}, "
        "so such results will be hard to justify.",
        advice="Ask the developers for a monotonic constraint on this feature, or why the expectation is wrong.",
        columns=[each.name],
    )
