"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.validation import (
    distorted_split,
    filtered_test_set,
    no_better_than_chance,
    overfitting,
    selective_outcomes,
    small_test_set,
    underfitting,
    unripe_outcomes,
)

ANALYSES = (
    distorted_split.class_shares,
    filtered_test_set.hard_cases,
    overfitting.fit,
    overfitting.other_sets,
    no_better_than_chance.permutation,
    unripe_outcomes.label_maturity,
    small_test_set.size,
    selective_outcomes.unseen_outcomes,
)
CHECKS = (
    distorted_split.distorted_split,
    filtered_test_set.filtered_test_set,
    overfitting.overfitting,
    underfitting.underfitting,
    no_better_than_chance.no_better_than_chance,
    unripe_outcomes.unripe_outcomes,
    small_test_set.small_test_set,
    selective_outcomes.selective_outcomes,
)
