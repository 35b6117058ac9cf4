"""The numbers that decide the stress section's verdicts, beside each check's own `limit`.

All are chosen by judgement. `tests/sections/stress` holds them to simulated sound and fragile models.
"""

# Scenarios
MIN_MATERIAL_LOSS = 0.02  # in a unitless metric, however small the lead over chance
CONFIDENCE_DROP = 0.1  # in the likeliest class's mean probability, beyond which the model "grows less sure"
MANIPULATORS = 0.25  # the share of the subjects who try, in the built-in manipulation scenario

# The worst-hit group
WORST_GROUP_ALPHA = 0.01  # the family-wise chance of naming a group when all lose alike
MIN_GROUP_ROWS = 30
MIN_METRIC_CASES = 10  # cases that the group's metric rests on; with fewer its standard error is unreliable

# Noise. A movement is the mean change in the model's output, in the output's standard deviations.
NOISE_SD = 0.05  # in standard deviations of the feature
NOTABLE_MOVEMENT = 0.1  # twice the noise: the feature's loss is then measured
ERRATIC_MOVEMENT = 0.5  # ten times the noise: the loss then needs no correction for multiplicity
MIN_SIGN_AGREEMENT = 0.5  # of output changes with the noise, from 0 to 1; below it, a number acts as a category
