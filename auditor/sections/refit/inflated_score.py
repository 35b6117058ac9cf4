"""Judges what the leaks were worth."""

from auditor import wording
from auditor.analysis.judging import is_evident
from auditor.analysis.registry import Inconclusive, NotAssessed, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.refit.results import Refit
from auditor.sections.refit.revalidation import refit

SMALL = 0.3
LEAKS = (
    *("duplicate-rows", "entity-overlap", "time-overlap", "late-feature", "target-leakage", "identifier-feature"),
    *("preprocessing-leakage", "trained-on-test"),
)


@check(
    "inflated-score",
    "Does the score survive the removal of the leaks?",
    reads=refit,
    limit=0.02,
    related=[Tag.LEAK],
    tags=[Tag.LEAK_TOTAL],
)
def inflated_score(found: Refit, record: Record, limit: float) -> list[Finding]:
    """With `evaluation.refit`, fits copies of the model again, removing one at a time the leaks that were found.

    The finding is high when the headline metric then falls clearly, and by more than the limit: in its own units, or
    as a share for an error in the outcome's units. The fall is measured from a copy that still has every leak, so
    neither refitting nor new folds can cause it. For a model that saw the test rows, refitting is itself the remedy,
    and the fall is measured from the reported result.
    """
    if not found.steps:
        raise NotAssessed(found.left_out.get("steps", "It was left out. Add `steps` to `refit.only`."))
    label, honest = record.label(found.metrics[0]), found.steps[-1].scores[found.metrics[0]]
    if honest.value is None:
        raise Inconclusive("No copy could be fitted and scored once the leaks were removed.")
    fall = found.fall_from_reported if _saw_test_rows(record) and found.rows == found.available else found.fall
    if fall is None:  # no leak was removed
        return []
    if not (sizes := [each.size for each in (fall, found.fall_from_reported) if each and each.size is not None]):
        raise Inconclusive("The results with and without the leaks cannot be compared.")
    if min(sizes) <= limit:
        return []
    if not is_evident(fall.p_value):
        raise Inconclusive(
            f"Without the leaks the {label} is {wording.estimate(honest)}, a fall that may be chance. "
            f"More {record.study.unit} would settle it."
        )
    return [_finding(found, record)]


def _saw_test_rows(record: Record) -> bool:
    preprocessing, memory = record.sections.design.preprocessing, record.sections.design.memory
    if memory and memory.rival == "refitted" and memory.as_in_training and is_evident(memory.contest.p_value):
        return True
    return preprocessing is not None and any(step.saw_test for step in preprocessing.steps)


def _finding(found: Refit, record: Record) -> Finding:
    (metric, *others), reported, honest = found.metrics, found.steps[0].scores, found.steps[-1].scores
    before, after = _at_a_glance(reported[metric]), _at_a_glance(honest[metric])
    also = "".join(
        f" The {record.label(name)} goes from {_at_a_glance(reported[name])} to {_at_a_glance(honest[name])}."
        for name in others
    )
    sampled = f" They saw {found.rows:,} of the {found.available:,} rows, so a model of all may do a little better."
    return Finding(
        severity="high",
        title=f"The {record.label(metric)} was reported as {before}; without the leaks it is {after}",
        message="Copies of the model were fitted and tested again with the leaks removed, and reach "
        f"{wording.estimate(honest[metric])}. That is nearer to what it can be expected to achieve in use."
        f"{also}{sampled * (found.rows < found.available)}",
        advice=f"Plan on {after}, not {before}. Remove the leaks, then fit and test the model again.",
    )


def _at_a_glance(estimate: wording.Bounded) -> str:
    """Two decimals at most, unless the value is so small that they would hide it."""
    decimals = wording.decimals_of(estimate)
    return wording.number(
        estimate.value, min(decimals, 2) if decimals and abs(estimate.value or 0) > SMALL else decimals
    )
