# The card's declarations, in the order and with the labels that the documents give them.
- title: Purpose and use
  keys:
    purpose: Purpose
    users: Users
    intended_uses: Intended uses
    excluded_uses: Excluded uses
    owners.owner: Owner
    owners.developer: Developer
    owners.validator: Validator
    risk_tier: Risk tier
- title: What is predicted
  keys:
    context.population: Population
    context.unit: Unit of analysis
    context.label: Outcome
    context.horizon: Horizon
    validation.horizon_days: Days to the outcome
    context.prediction_time: Prediction time
    context.decision: Decision
    context.error_costs: Cost of errors
    context.output: Kind of output
  optional: [validation.horizon_days]
- title: How it was built
  keys:
    development.design: Design
    development.metrics: Choice of measures
    validation.split: Split
    validation.tuned_on: Tuned on
    validation.threshold_chosen_on: Threshold chosen on
    development.threshold: Why this threshold
    development.deviations: Deviations from the plan
    development.failed_approaches: Approaches that failed
    development.generative_ai: Generative AI
    development.changes: Changes in this version
- title: Assumptions
  keys: {assumptions: Assumptions}
- title: Constraints, strengths and limitations
  keys:
    constraints: Constraints
    strengths: Strengths
    limitations: Limitations
    ethics: Ethical considerations
- title: Oversight and life cycle
  keys:
    oversight.review: Human review
    oversight.override: Override
    oversight.appeal: Appeal
    lifecycle.monitoring: Monitoring
    monitoring.limits: Monitoring limits
    lifecycle.rollback: Rollback
    monitoring.rollback: Rollback limits
    lifecycle.incidents: Incidents
    lifecycle.retirement: Retirement
  optional: [monitoring.limits, monitoring.rollback]
- title: Data protection
  keys:
    data_protection.privacy: Privacy
    data_protection.retention: Retention
    data_protection.access: Access
- title: Data sheets
  keys:
    data.*.source: Source
    data.*.dates: Dates
    data.*.collection: Collection
    data.*.lawful_basis: Lawful basis
    data.*.preparation: Preparation
    data.*.labelling: Labelling
    data.*.known_gaps: Known gaps
    data.*.dictionary: Dictionary
