"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.leakage import (
    duplicate_rows,
    entity_overlap,
    identifier_feature,
    late_feature,
    preprocessing_leakage,
    target_leakage,
    time_overlap,
    trained_on_test,
    tuned_on_test,
    undeclared_entity,
    without_leaks,
)

ANALYSES = (
    duplicate_rows.copied_rows,
    entity_overlap.shared_entities,
    target_leakage.giveaways,
    identifier_feature.identifiers,
    late_feature.late,
    trained_on_test.memory,
    time_overlap.periods,
    preprocessing_leakage.preprocessing,
    tuned_on_test.procedure,
    undeclared_entity.undeclared_entities,
    undeclared_entity.undeclared_clocks,
    without_leaks.without_leaks,
)
CHECKS = (
    duplicate_rows.duplicate_rows,
    entity_overlap.entity_overlap,
    target_leakage.target_leakage,
    identifier_feature.identifier_feature,
    late_feature.late_feature,
    trained_on_test.trained_on_test,
    time_overlap.time_overlap,
    time_overlap.horizon_gap,
    preprocessing_leakage.preprocessing_leakage,
    tuned_on_test.tuned_on_test,
    tuned_on_test.reused_test_set,
    undeclared_entity.undeclared_entity,
    undeclared_entity.undeclared_time,
)
