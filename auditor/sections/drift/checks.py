"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.drift import (
    changes,
    covariate_shift,
    inputs,
    monitored,
    monitoring_limit,
    over_time,
    performance_change,
    prediction_shift,
    prevalence_shift,
    proposed,
    separation,
)

ANALYSES = (
    changes.changes,
    inputs.inputs,
    monitoring_limit.limits,
    monitored.monitored,
    monitored.pending,
    prevalence_shift.outcomes,
    over_time.over_time,
    prediction_shift.predictions,
    proposed.proposed,
    separation.separation,
)
CHECKS = (
    covariate_shift.covariate_shift,
    monitoring_limit.monitoring_limit,
    prevalence_shift.prevalence_shift,
    performance_change.performance_change,
    prediction_shift.prediction_shift,
)
