# The register of threats to validity. A check belongs to one threat at most, so that a finding is counted once.
- key: measurement_error
  validity: Construct
  name: Measurement error
  meaning: Inputs or outcomes are recorded wrongly.
  asks: Column profiles, and added noise
  checks: [unusable-column, out-of-range-values, misaligned-predictions, fragile-to-noise]
  unseen: Wrong labels leave no trace in the data.
- key: target_leakage
  validity: Construct
  name: Target leakage
  meaning: A feature gives the outcome away.
  asks: Each feature against the outcome
  checks: [target-leakage, late-feature, identifier-feature, inflated-score]
- key: data_leakage
  validity: Internal
  name: Data leakage
  meaning: The model has seen its test.
  asks: Overlap of rows, entities and time
  checks:
    - duplicate-rows
    - entity-overlap
    - time-overlap
    - horizon-gap
    - preprocessing-leakage
    - trained-on-test
    - undeclared-entity
    - undeclared-time
- key: selection
  validity: Internal
  name: Selection
  meaning: The tested cases are not the real ones.
  asks: The make-up of the sets
  checks: [distorted-split, filtered-test-set, scarce-group]
  card: [validation.representative]
  unseen: Cases that were never recorded cannot be seen.
- key: survivorship
  validity: Internal
  name: Survivorship
  meaning: Only some cases reach an outcome.
  asks: Blank, unripe and censored outcomes
  checks: [selective-outcomes, unripe-outcomes, short-follow-up]
  unseen: Cases that were dropped earlier cannot be seen.
- key: confounding
  validity: Internal
  name: Confounding
  meaning: A link is taken for a cause.
  asks: Proxies, and any randomised trial
  checks: [proxy-feature, not-randomised, value-overstated]
  unseen: Predicting well does not show that acting helps.
- key: drift
  validity: External
  name: Drift
  meaning: The world moves on.
  asks: The sets and periods compared
  checks: [covariate-shift, prevalence-shift, prediction-shift, performance-change, monitoring-limit]
  unseen: Change after the last data cannot be seen.
- key: input_failure
  validity: External
  name: Failure in use
  meaning: Real inputs break the model.
  asks: Stress tests and repeated scoring
  checks: [fails-on-input, scenario-loss, not-deterministic, library-mismatch, scores-not-reproduced,
    prediction-scale, decision-mismatch]
- key: aggregation
  validity: External
  name: Aggregation bias
  meaning: The average hides a group.
  asks: Results by group and by slice
  checks: [subgroup-gap, subgroup-miscalibration, weak-slice, baseline-wins, biased-factor]
- key: automation_bias
  validity: External
  name: Automation bias
  meaning: People trust the output too far.
  asks: The declared oversight
  card: [oversight.review, oversight.override]
  unseen: It shows only in how people use the model.
- key: small_sample
  validity: Statistical conclusion
  name: Too few cases
  meaning: The result could be chance.
  asks: Interval widths, and shuffled outcomes
  checks: [small-test-set, no-better-than-chance]
  built_in: Estimates come with intervals.
- key: multiple_testing
  validity: Statistical conclusion
  name: Multiple testing
  meaning: The best of many tries is luck.
  asks: The declared uses of the test set
  checks: [tuned-on-test, reused-test-set]
  built_in: The audit corrects its own searches.
  unseen: The developers’ tries rest on their word.
- key: selective_reporting
  validity: Statistical conclusion
  name: Selective reporting
  meaning: Only good results are told.
  asks: The developers’ claims, measured again
  checks: [claim-not-reproduced]
  card: [development.deviations, development.failed_approaches]
  built_in: The audit’s measures are fixed by the task.
  unseen: Results that were left untold cannot be seen.
