"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.data import profiles, unusable_column

ANALYSES = (profiles.profiles,)
CHECKS = (unusable_column.unusable_column,)
