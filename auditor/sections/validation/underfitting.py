"""Underfitting: the model is behind a quick reference model, and no better on its own training rows."""

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Inconclusive, NotAssessed, check
from auditor.analysis.scored_sets import NO_TRAINING_RESULT
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.validation import thresholds
from auditor.sections.validation.overfitting import describe_reference, fit, is_behind_reference, scaled_gain
from auditor.sections.validation.results import FitDiagnosis


@check(
    "underfitting",
    "Does the model find what its features hold?",
    reads=fit,
    limit=thresholds.FIT_GAP_LIMIT,
    tags=[Tag.POOR_FIT, Tag.FIT],
)
def underfitting(found: FitDiagnosis, record: Record, limit: float) -> list[Finding]:
    """The model is clearly behind a quick boosted model on the test set, and no better on its own training rows.

    The finding is low: the reported result stands, and a simple model may have been chosen on purpose. The limit is
    read as for `overfitting`. Neither check passes on a quick model that could not use the features.
    """
    if found.reference is None:
        raise NotAssessed(needs.NO_FEATURES)
    if found.gap is None:
        raise NotAssessed(NO_TRAINING_RESULT)
    if not is_behind_reference(found, record, limit):
        if found.reference.p_value is None:
            raise Inconclusive("The results cannot be compared. The test set needs several cases of every outcome.")
        if reason := found.reference_limits.reason:
            raise Inconclusive(f"{reason} So it cannot show what the model misses.")
        return []
    if scaled_gain(found.gap, record, found.metric) > limit:  # the overfitting check reports this
        return []
    return [
        Finding(
            severity="low",
            title="The model misses patterns that its features hold",
            message=f"Its {record.label(found.metric)} is {wording.estimate(found.reference.first)} on the test set, "
            f"and {wording.point(found.gap.first)} in training, while {describe_reference(found)}.",
            advice="Ask the developers whether it is simple on purpose. If not, a more flexible model will do better.",
        )
    ]
