# The first version of the simulated study, with two faults: its rows were split at random, and it uses
# calls to the helpline, which are made after discharge. card.yaml explains the keys.

model: {name: Readmission risk, version: 1, path: model-1.skops}
task: binary

purpose: >
  Ranks patients at discharge for a follow-up call (a simulated study).
  It estimates the risk of an unplanned return to hospital within 30 days.
users: Discharge nurses, and the manager who plans their calls.
intended_uses:
  - Choosing which adults the discharge nurses ring in the week after they go home.
owners: {owner: Discharge services, developer: Clinical analytics team, validator: Model risk office}
risk_tier: Tier 2 of 3. It shares out care, and withdraws none.
context:
  population: Adults who go home from a medical or surgical ward.
  unit: One admission. A patient may have several.
  label: An unplanned return to this hospital within 30 days of discharge.
  prediction_time: The morning of discharge.
  decision: Whether a nurse rings the patient within a week.
  output: predictive
assumptions:
  - statement: Every feature is known at discharge.
    justification: All of them are in the hospital's data warehouse.
    time_frame: Until the yearly review
    check: late-feature
terms: {cases: admissions, entities: patients, events: readmissions}

data:
  train:
    path: train-1.csv
    source: Simulated admissions, January 2024 to June 2026, drawn at random.
  test:
    path: test-1.csv
    source: The remaining simulated admissions of the same period.

columns:
  target: readmitted
  positive: yes
  id: admission_id
  entity: patient_id
  time: discharged_on
  sensitive: [sex, age]
  segments: [admitted_from]
  known_after_prediction: [helpline_calls]

deployment: {new_entities: true, future: true}
validation: {split: random, horizon_days: 30, as_of: 2026-11-01}

decision:
  threshold: 0.14
  currency: £
  value: {cost: 140, benefit: 5000, success_rate: 20%}
  capacity: 30%

baselines:
  - {name: bedside rule, score: points, threshold: 9}
claims: {roc_auc: 0.82}
requirements:
  - {metric: roc_auc, min: 0.72}
  - {metric: calibration_slope, min: 0.8, max: 1.25}
  - {metric: recall, min: 0.6}
  - {metric: recall, min: 0.5, by: admitted_from, name: every route}

fairness:
  criterion: equal_opportunity
  reference: {admitted_from: home}
  bands: {age: [50, 75]}
evaluation: {refit: true}         # measures what each fault adds to the score
refit: {only: [steps]}            # leave this out for cross-validation and learning curves too
