title: NIST AI RMF
edition: AI Risk Management Framework 1.0, the MEASURE function
note: The functions GOVERN, MAP and MANAGE concern the organisation, and are not mapped.
clauses:
  - {clause: MEASURE 1.1, asks: Why these measures were chosen, card: [development.metrics]}
  - {clause: MEASURE 1.1, asks: What was and was not measured, parts: [checks]}
  - {clause: MEASURE 1.3, asks: Assessors who did not build the model, card: [owners.validator]}
  - {clause: MEASURE 2.1, asks: "Test sets, measures and tools", parts: [provenance.digests]}
  - {clause: MEASURE 2.3, asks: A test in conditions like those of use, checks: [entity-overlap, time-overlap, late-feature]}
  - {clause: MEASURE 2.4, asks: Monitoring in use, card: [lifecycle.monitoring]}
  - {clause: MEASURE 2.5, asks: Validity and reliability, parts: [performance.overall], outcomes: true}
  - {clause: MEASURE 2.5, asks: Limits to where the results hold, card: [limitations, excluded_uses]}
  - {clause: MEASURE 2.6, asks: Behaviour on inputs beyond its limits, checks: [fails-on-input]}
  - {clause: MEASURE 2.6, asks: A safe response to failure, card: [lifecycle.rollback, lifecycle.incidents]}
  - {clause: MEASURE 2.7, asks: Resilience (security is not tested), checks: [fragile-to-noise]}
  - {clause: MEASURE 2.8, asks: Transparency and accountability, card: [purpose, users, owners.owner]}
  - {clause: MEASURE 2.9, asks: An explanation of the model, parts: [explanations.importance]}
  - {clause: MEASURE 2.10, asks: Risks to privacy, card: [data_protection]}
  - {clause: MEASURE 2.11, asks: Fairness and bias, checks: [subgroup-gap], parts: [subgroups.criteria], card: [columns.sensitive]}
  - {clause: MEASURE 3.3, asks: Feedback and appeal, card: [oversight.appeal]}
  - {clause: MEASURE 4.3, asks: Improvement or decline since the last version, parts: [changes]}
