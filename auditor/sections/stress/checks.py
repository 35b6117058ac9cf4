"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.stress.fails_on_input import fails_on_input, failures
from auditor.sections.stress.fragile_to_noise import fragile_to_noise, noise
from auditor.sections.stress.requirements import required
from auditor.sections.stress.scenario_loss import scenario_loss, scenarios

ANALYSES = (failures, scenarios, noise, required)
CHECKS = (fails_on_input, scenario_loss, fragile_to_noise)
