# A full model card. The study is simulated: no real patient, hospital or team is described.
# A card needs only model.name, task, data.test, columns.target, and a model or its predictions.

model:
  name: Readmission risk
  version: 2
  path: model.skops               # relative to this card; leave out to audit stored predictions
task: binary                      # or multiclass, regression, forecast, ranking

# What only the model's owners can say. Text may use Markdown.
purpose: >
  Ranks patients at discharge for a follow-up call (a simulated study).
  It estimates the risk of an unplanned return to hospital within 30 days.
intended_uses:
  - Choosing which adults the discharge nurses ring in the week after they go home.
excluded_uses:
  - Deciding whether or when a patient is discharged.
  - Children, maternity and end-of-life care, none of which is in the data.
limitations:
  - A return to another hospital is not recorded, and counts as no readmission.
  - A missing laboratory result is replaced by the median of the training set.
owners:
  owner: Discharge services
  developer: Clinical analytics team
  validator: Model risk office
terms:                            # the words that the documents use
  cases: admissions
  entities: patients
  events: readmissions

data:                             # each a path, or a mapping with `path` and the set's data sheet
  train:
    path: train.csv
    source: Simulated admissions, January 2024 to May 2025.
  validation:
    path: validation.csv
    source: Simulated admissions of other patients, July to November 2025.
  test:
    path: test.csv
    source: Simulated admissions of patients in neither earlier set, January to June 2026.
  monitoring:                     # later data; outcomes may be absent
    path: monitoring.csv
    source: Simulated admissions, July to October 2026. The last month's outcomes are not yet known.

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
  preprocessing_fitted_on: train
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
  - {metric: recall, min: 0.5, by: admitted_from}  # in every group of this column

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
      rationale: All three results come from one laboratory system.
      recovery: The nurses use the bedside rule until the system is back.

explanations:
  monotonic:                      # how the risk is expected to move
    earlier_admissions: increasing
    creatinine: increasing
    haemoglobin: decreasing
  immutable: [diagnosis, conditions, earlier_admissions]

evaluation:
  seed: 0
  confidence: 95%                 # the level of every interval
  refit: false                    # true fits copies of the model again, to validate it afresh
privacy:
  min_group: 10                   # a group of fewer patients shows its size and no results
