"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.calibration import (
    biased_factor,
    biased_predictions,
    grade_understated,
    grades_out_of_order,
    interval_undercoverage,
    miscalibration,
    post_hoc,
    rating_grades,
)

ANALYSES = (
    post_hoc.conformal,
    rating_grades.grades,
    biased_factor.factors,
    biased_predictions.means,
    miscalibration.reliability,
    post_hoc.recalibration,
    interval_undercoverage.stated_intervals,
)
CHECKS = (
    grade_understated.grade_understated,
    grades_out_of_order.grades_out_of_order,
    biased_predictions.biased_predictions,
    biased_factor.biased_factor,
    miscalibration.miscalibration,
    interval_undercoverage.interval_undercoverage,
)
