"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.decisions import (
    does_not_pay,
    fragile_decision,
    not_randomised,
    over_capacity,
    sensitivity,
    uplift,
    value_overstated,
)

ANALYSES = (
    sensitivity.sensitivity,
    over_capacity.operation,
    uplift.uplift,
    does_not_pay.worth,
)
CHECKS = (
    fragile_decision.fragile_decision,
    over_capacity.over_capacity,
    not_randomised.not_randomised,
    value_overstated.value_overstated,
    does_not_pay.does_not_pay,
)
