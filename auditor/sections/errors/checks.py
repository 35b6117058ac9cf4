"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.errors import breakdowns, residual_pattern, weak_slice

ANALYSES = (
    breakdowns.breakdowns,
    residual_pattern.residuals,
    weak_slice.slices,
    breakdowns.typical_errors,
)
CHECKS = (
    residual_pattern.residual_pattern,
    weak_slice.weak_slice,
)
