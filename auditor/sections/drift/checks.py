"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.drift.by_period import periods, spread
from auditor.sections.drift.covariate_shift import covariate_shift, inputs, separation
from auditor.sections.drift.monitoring_limit import limits, monitoring_limit, proposed
from auditor.sections.drift.over_time import monitored, over_time, pending
from auditor.sections.drift.performance_change import changes, performance_change
from auditor.sections.drift.prediction_shift import prediction_shift, predictions
from auditor.sections.drift.prevalence_shift import outcomes, prevalence_shift

ANALYSES = (
    changes,
    inputs,
    limits,
    monitored,
    pending,
    outcomes,
    over_time,
    predictions,
    proposed,
    separation,
    periods,
    spread,
)
CHECKS = (covariate_shift, monitoring_limit, prevalence_shift, performance_change, prediction_shift)
