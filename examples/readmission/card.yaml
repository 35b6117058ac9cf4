# A full model card. The study is simulated: no real patient, hospital or team is described.
# Nearly all of it is optional: docs/card.md shows the four lines that a card needs.

model:
  name: Readmission risk
  version: 2
  path: model.skops               # relative to this card; not needed for stored predictions
task: binary                      # or multiclass, regression, forecast, ranking

# What only the model's owners can say. Text may use Markdown.
purpose: >
  Ranks patients at discharge for a follow-up call (a simulated study).
  It estimates the risk of an unplanned return to hospital within 30 days.
users: Discharge nurses, and the manager who plans their calls.
intended_uses:
  - Choosing which adults the discharge nurses ring in the week after they go home.
excluded_uses:
  - Deciding whether or when a patient is discharged.
  - Children, maternity and end-of-life care, none of which is in the data.
owners:
  owner: Discharge services
  developer: Clinical analytics team
  validator: Model risk office
risk_tier: Tier 2 of 3. It shares out care, and withdraws none.

context:
  population: Adults who go home from a medical or surgical ward.
  unit: One admission. A patient may have several.
  label: An unplanned return to this hospital within 30 days of discharge.
  prediction_time: The morning of discharge.
  decision: Whether a nurse rings the patient within a week.
  error_costs: A missed patient may return when a call could have helped. A needless call costs a nurse's time.
  output: predictive              # or descriptive, causal

development:
  design: Logistic regression on nine routine measurements, so that clinicians can read it.
  metrics: Recall, since a missed readmission is the harm; calibration, since the threshold is a risk.
  threshold: A call pays for itself at a risk of 140 / (20% of 5,000), which is 0.14.
  deviations: The plan was a random split. It was replaced by a test on later, unseen patients.
  failed_approaches: Version 1 scored higher by using helpline calls, which come after discharge.
  generative_ai: The script that simulates the study and fits the model was written by a language model.
  changes: Helpline calls are no longer a feature, and the split is by patient and time.

assumptions:                      # what could turn out false
  - statement: A predicted risk can be taken at face value.
    justification: The threshold is worked out from costs, which needs true probabilities.
    time_frame: Until the yearly review
    requirement: calibration_slope    # the metric or the name of the requirement that tests it
  - statement: Transferred patients are found about as well as the rest.
    justification: The same features are recorded for both.
    time_frame: Until the yearly review
    requirement: every route
  - statement: A call prevents one readmission in five.
    justification: A planning figure. No trial has tested it.
    time_frame: Until a trial reports
constraints:                      # what is fixed
  - The nurses can follow up 30% of discharges.
  - Only data that is in the record on the morning of discharge may be used.
strengths:
  - It needs no test or form beyond routine care.
limitations:
  - A return to another hospital is not recorded, and counts as no readmission.
  - A missing laboratory result is replaced by the median of the training set.
ethics: A patient with a low score loses a call, so a group whose risk is understated loses care.

oversight:
  review: A nurse reads the list each morning, beside each patient's notes.
  override: A nurse may add or remove any patient, and records why. The ward manager can stop the list.
  appeal: Any patient may ask for a call.
lifecycle:
  monitoring: The analytics team audits each quarter's discharges, and reports to the owner.
  rollback: The owner returns the wards to the bedside rule.
  incidents: A wrong or missing list is reported as a clinical incident on the same day.
  retirement: It is reviewed yearly, and retired when it no longer beats the bedside rule.
data_protection:
  privacy: Names and addresses are removed before scoring.
  retention: Scores are kept for two years.
  access: The discharge nurses and the analytics team.
mitigations:                      # by threat; docs/governance.md lists them
  data_leakage: The test patients are new, and later than all training patients.
  drift: A quarterly audit, with limits for rollback.
  automation_bias: Overrides are counted, and a ward that makes none is reminded.
appendices: [tripod_ai]           # also eu_ai_act, sr_26_2, nist_ai_rmf, local_law_144
terms:                            # the words that the documents use
  cases: admissions
  entities: patients
  events: readmissions

data:                             # each set's file, and its data sheet
  train: &sheet                   # `<<: *sheet` repeats these keys in another set
    path: train.csv
    source: Simulated admissions.
    dates: January 2024 to May 2025.
    collection: Every simulated discharge, except a return within 30 days, which is an outcome.
    lawful_basis: None is needed, since no real person is in the data.
    preparation: Blank results are left blank. The model fills them in.
    labelling: Outcomes are drawn at random from a known risk.
    known_gaps: Most transferred patients arrive without blood results.
    dictionary:                   # one serves all sets
      age: Years, at discharge.
      diagnosis: The main reason for the stay.
      conditions: The number of long-term conditions.
      earlier_admissions: Number of earlier stays   # a few words with no full stop also serve as a label
      admitted_from: Source of admission
      length_of_stay: Days of stay
      medications: The number of medicines at discharge.
      creatinine: The last result, in µmol/L.
      haemoglobin: The last result, in g/L.
      sodium: The last result, in mmol/L.
  validation:
    <<: *sheet
    path: validation.csv
    source: Simulated admissions of other patients.
    dates: July to November 2025.
  test:
    <<: *sheet
    path: test.csv
    source: Simulated admissions of patients in neither earlier set.
    dates: January to June 2026.
  monitoring:                     # later data; outcomes may be absent
    <<: *sheet
    path: monitoring.csv
    source: Simulated later admissions. The last month's outcomes are not yet known.
    dates: July to October 2026.

columns:                          # the features are those that the model names
  target: readmitted
  positive: yes                   # the outcome that the model looks for
  id: admission_id                # one for each row
  entity: patient_id              # what repeats; intervals and leakage checks allow for it
  time: discharged_on
  sensitive: [sex, age]           # compared for fairness; numbers are banded
  segments: [admitted_from]       # other columns to break results down by
  known_after_prediction: [helpline_calls]  # the model must not use these

deployment:                       # what the test set has to imitate
  new_entities: true              # the model will meet patients whom it was not trained on
  future: true                    # and will be used after its training period
validation:                       # how the developers say that they validated it
  split: [by_entity, by_time]
  tuned_on: train
  threshold_chosen_on: train
  preprocessing_fitted_on: train
  test_uses: 1                    # how often they looked at a result on the test set
  representative: true
  horizon_days: 30                # how long an outcome takes to be known
  as_of: 2026-11-01               # when the outcomes were extracted

decision:
  threshold: 0.14                 # a patient is rung at this risk or more
  currency: £
  value:                          # or give tp, fp, fn and tn
    cost: 140                     # of following one patient up
    benefit: 5000                 # of a readmission prevented
    success_rate: 20%             # how often follow-up prevents one
  ranges:                         # the decision should hold across these
    cost: [100, 180]
    success_rate: [15%, 25%]
  capacity: 30%                   # the share of admissions that the nurses can follow up

baselines:                        # what the model should beat, beside the built-in baselines
  - name: bedside rule
    score: points
    threshold: 9

claims:                           # what the developers reported
  roc_auc: 0.82                   # the business case still quotes version 1

requirements:                     # acceptance criteria
  - {metric: roc_auc, min: 0.72}
  - {metric: calibration_slope, min: 0.8, max: 1.25}
  - {metric: recall, min: 0.6}
  - {metric: recall, min: 0.5, by: admitted_from, name: every route}  # in every group of this column
  - {metric: roc_auc, min: 0.62, scenario: laboratory outage}  # under one of the stress scenarios

fairness:
  criterion: equal_opportunity
  reason: A missed readmission is the harm, so every group should have the same chance of a call.
  reference: {admitted_from: home}  # the group that the others are compared with
  bands:
    age: [50, 75]                 # where each new band starts

stress:
  scenarios:                      # beside the built-in ones
    - name: laboratory outage
      kind: source
      features: [creatinine, haemoglobin, sodium]
      failure: blank              # or zero, stuck
      magnitude: 100%             # of the admissions
      rationale: All three results come from one laboratory system.
      recovery: The nurses use the bedside rule until the system is back.

monitoring:                       # what the monitoring set is held to
  limits:                         # past these, look into it
    - {metric: observed_expected, min: 0.8, max: 1.25}
    - {psi: 0.25}
  rollback:                       # past these, withdraw it
    - {metric: roc_auc, min: 0.65, windows: 2}

explanations:
  monotonic:                      # how the risk is expected to move
    earlier_admissions: increasing
    creatinine: increasing
    haemoglobin: decreasing
  immutable: [diagnosis, conditions, earlier_admissions]

evaluation:
  seed: 0
  confidence: 95%                 # the level of every interval
  refit: true                     # fits copies of the model again, to validate it afresh
refit:
  only: [steps]                   # leave this out for cross-validation and learning curves too
privacy:
  min_group: 10                   # a group of fewer patients shows its size and no results
