# What the pass of a check adds to the conclusion. Each follows "The tests found".
- {check: miscalibration, says: no material error in its probabilities overall}
- {check: biased-predictions, says: no material bias in its predictions overall}
- {check: interval-undercoverage, says: no material shortfall in its stated intervals}
- {check: does-not-pay, says: a gain from acting on it (at the declared costs and benefits)}
- {check: subgroup-gap, says: no declared group served materially worse}
- {check: fragile-to-noise, says: no undue loss from noisy inputs}
