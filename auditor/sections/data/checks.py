"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.data import characteristics, out_of_range_values, profiles, unusable_column

ANALYSES = (profiles.profiles, characteristics.characteristics, out_of_range_values.out_of_range)
CHECKS = (unusable_column.unusable_column, out_of_range_values.out_of_range_values)
