"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.stress import fails_on_input, fragile_to_noise, noise, required, scenario_loss, scenarios

ANALYSES = (
    fails_on_input.failures,
    scenarios.scenarios,
    noise.noise,
    required.required,
)
CHECKS = (
    fails_on_input.fails_on_input,
    scenario_loss.scenario_loss,
    fragile_to_noise.fragile_to_noise,
)
