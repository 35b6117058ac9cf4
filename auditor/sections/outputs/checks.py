"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.outputs import (
    decision_mismatch,
    library_mismatch,
    misaligned_predictions,
    not_deterministic,
    prediction_scale,
    scores_not_reproduced,
)

ANALYSES = (
    decision_mismatch.own_decisions,
    prediction_scale.find_misreading,
    not_deterministic.repeatability,
    scores_not_reproduced.stored_scores,
    misaligned_predictions.alignment,
    library_mismatch.versions,
)
CHECKS = (
    decision_mismatch.decision_mismatch,
    prediction_scale.prediction_scale,
    not_deterministic.not_deterministic,
    scores_not_reproduced.scores_not_reproduced,
    misaligned_predictions.misaligned_predictions,
    library_mismatch.library_mismatch,
)
