"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.leakage import (
    duplicate_rows,
    entity_overlap,
    horizon_gap,
    identifier_feature,
    late_feature,
    preprocessing_leakage,
    reused_test_set,
    target_leakage,
    time_overlap,
    trained_on_test,
    tuned_on_test,
    undeclared_entity,
    undeclared_time,
    without_leaks,
)

ANALYSES = (
    duplicate_rows.find_duplicate_rows,
    entity_overlap.shared_entities,
    target_leakage.search_for_leaks,
    identifier_feature.identifiers,
    late_feature.find_late_features,
    trained_on_test.memorisation,
    time_overlap.time_overlaps,
    preprocessing_leakage.preprocessing,
    tuned_on_test.procedure,
    undeclared_entity.undeclared_entities,
    undeclared_time.undeclared_times,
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
    horizon_gap.horizon_gap,
    preprocessing_leakage.preprocessing_leakage,
    tuned_on_test.tuned_on_test,
    reused_test_set.reused_test_set,
    undeclared_entity.undeclared_entity,
    undeclared_time.undeclared_time,
)
