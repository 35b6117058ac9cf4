# What the pass of a check adds to the conclusion. Each follows "The tests found".
- {check: miscalibration, says: no material error in its probabilities}
- {check: biased-predictions, says: no material bias in its predictions}
- {check: interval-undercoverage, says: that its intervals hold what they claim}
- {check: does-not-pay, says: that acting on it pays at the declared values}
- {check: subgroup-gap, says: no material gap between the declared groups}
- {check: fragile-to-noise, says: no undue loss from noisy inputs}
