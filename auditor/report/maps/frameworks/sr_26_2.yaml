title: SR 26-2
edition: US supervisory guidance on model risk of 17 April 2026, which replaces SR 11-7
note: The outline follows a summary of the guidance; check it against the text.
clauses:
  - {clause: III, asks: How material the model is, card: [risk_tier]}
  - {clause: III, asks: Effective challenge by an independent party, card: [owners.validator]}
  - {clause: III, asks: A record of that challenge, parts: [policy.rules.comments, policy.rules.findings]}
  - {clause: IV, asks: Purpose and use, card: [purpose, intended_uses]}
  - {clause: IV, asks: A test out of sample, checks: [duplicate-rows, entity-overlap, trained-on-test]}
  - {clause: IV, asks: An out-of-time test, checks: [time-overlap]}
  - {clause: IV, asks: Comparison with alternatives, checks: [no-better-than-baseline]}
  - {clause: IV, asks: Quality of the data, checks: [unusable-column], parts: [data.profiles]}
  - {clause: IV, asks: Origin and gaps of the data, card: [data.*.source, data.*.known_gaps]}
  - {clause: V, asks: "Conceptual soundness: design, assumptions and limitations", card: [development.design, assumptions, limitations]}
  - {clause: V, asks: "Conceptual soundness: what the model relies on", checks: [target-leakage], parts: [explanations.importance]}
  - {clause: V, asks: "Conceptual soundness: sensitivity to its inputs", checks: [fragile-to-noise, fails-on-input, scenario-loss]}
  - {clause: V, asks: "Outcomes analysis: predictions against outcomes", parts: [performance.overall], outcomes: true}
  - {clause: V, asks: "Outcomes analysis: against established thresholds", checks: [requirement-not-met]}
  - {clause: V, asks: "Ongoing monitoring: the plan", card: [lifecycle.monitoring, lifecycle.rollback]}
  - {clause: V, asks: "Ongoing monitoring: change so far", checks: [monitoring-limit, performance-change, covariate-shift, prevalence-shift]}
  - {clause: VI, asks: Roles and responsibilities, card: [owners]}
  - {clause: VII, asks: "For a vendor’s model, its claims tested on the bank’s data", checks: [claim-not-reproduced]}
