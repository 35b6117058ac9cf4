title: TRIPOD+AI
edition: The TRIPOD+AI statement, BMJ 2024
note: Only items on the evaluation of a model are mapped; a paper has to answer the whole checklist.
clauses:
  - {clause: 3b, asks: "Target population, use and users", card: [context.population, intended_uses, users]}
  - {clause: 5a, asks: Sources of the data, card: [data.*.source]}
  - {clause: 5b, asks: Dates of the data, card: [data.*.dates]}
  - {clause: 8a, asks: The outcome and its horizon, card: [context.label, context.horizon]}
  - {clause: 9b, asks: The predictors and when they are measured, card: [data.*.dictionary, context.prediction_time]}
  - {clause: "10", asks: Sample size, checks: [small-test-set]}
  - {clause: "11", asks: Missing data, parts: [data.profiles]}
  - {clause: 12e, asks: Measures and plots of discrimination or error, parts: [performance.overall], outcomes: true}
  - {clause: 12e, asks: Calibration, checks: [miscalibration, biased-predictions]}
  - {clause: 12e, asks: Clinical utility, parts: [decisions.worth], curves: [decisions.decision_curve], outcomes: true}
  - {clause: "14", asks: The approach to fairness, card: [fairness.criterion, fairness.reason]}
  - {clause: "15", asks: The reason for the threshold, card: [development.threshold]}
  - {clause: "16, 20c", asks: Development data against evaluation data, checks: [covariate-shift, prevalence-shift]}
  - {clause: 20a, asks: The flow of participants, parts: [study.sets]}
  - {clause: 20b, asks: Their characteristics, parts: [data.profiles]}
  - {clause: "21", asks: Numbers of participants and events, parts: [study.sets], outcomes: true}
  - {clause: 23a, asks: Performance with intervals, parts: [performance.overall], outcomes: true}
  - {clause: 23a, asks: Performance in subgroups, checks: [subgroup-gap], outcomes: true}
  - {clause: 23b, asks: "Variation between clusters, such as sites", parts: [performance.sites, subgroups.gaps], card: [columns.site, columns.segments], outcomes: true}
  - {clause: "26", asks: Limitations, card: [limitations]}
