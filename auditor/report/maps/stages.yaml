# The seven stages of a validation, and what each needs.
- name: Target
  needs:
    - {asks: the outcome’s definition, card: [context.label]}
    - {asks: the horizon and prediction time, card: [context.horizon, context.prediction_time]}
- name: Context
  needs:
    - {asks: the purpose, card: [purpose]}
    - {asks: the population and decision, card: [context.population, context.decision]}
- name: Provenance
  needs:
    - {asks: digests of the inputs, parts: [provenance.digests]}
    - {asks: the data’s source and collection, card: [data.*.source, data.*.collection]}
- name: Metrics and baselines
  needs:
    - {asks: measures with intervals, parts: [performance.overall], outcomes: true}
    - {asks: a comparison with baselines, checks: [no-better-than-baseline]}
- name: Design
  needs:
    - {asks: overlap between the sets, checks: [duplicate-rows, entity-overlap, time-overlap, trained-on-test]}
    - {asks: leaking features, checks: [target-leakage, late-feature, inflated-score]}
    - {asks: the size of the test, checks: [small-test-set]}
    - {asks: the split and tuning, card: [validation.split, validation.tuned_on]}
- name: Robustness
  needs:
    - {asks: groups, checks: [subgroup-gap, subgroup-miscalibration, weak-slice]}
    - {asks: stress tests, checks: [fragile-to-noise, fails-on-input, scenario-loss]}
    - {asks: drift, checks: [covariate-shift, prevalence-shift, performance-change]}
- name: Conclusion
  needs:
    - {asks: requirements to judge by, checks: [requirement-not-met]}
    - {asks: known limitations, card: [limitations]}
