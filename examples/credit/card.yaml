# A rating system, at its second yearly review. The study is simulated: no real borrower or lender is described.

model: {name: Credit line scorecard, version: 1, path: scorecard.skops}
task: binary

purpose: >
  Rates each credit line once a year (a simulated study). It estimates the probability of default within twelve
  months, which sets the grade, the provision, and whether the line is renewed.
users: Credit officers, and the finance team.
intended_uses:
  - Grading existing personal credit lines, and deciding which to renew.
excluded_uses:
  - New applicants, none of whom is in the data.
owners: {owner: Retail credit, developer: Credit modelling, validator: Model validation}
risk_tier: Tier 1 of 3
context:
  population: Adults with a personal credit line.
  unit: One loan, on the day of its yearly rating.
  label: Ninety days past due within twelve months.
  prediction_time: The day of the rating.
  decision: Whether the line is renewed.
  output: predictive
development:
  design: Logistic regression on four banded characteristics, so that each band has its points.
  generative_ai: The script that simulates the study and fits the models was written by a language model.
limitations:
  - It was fitted on one year, without a downturn.
oversight:
  review: A credit officer reads every refusal.
  override: An officer may change a grade.
  appeal: A borrower may ask for the reasons, and for a second look.
lifecycle:
  monitoring: Each quarter, against the limits below.
  rollback: The credit committee returns to manual grading.
terms: {cases: loans, events: defaults}

data:
  train: {path: train.csv, source: Simulated loans rated in 2021.}
  test: {path: test.csv, source: Simulated loans rated from January to June 2024.}
  monitoring: {path: monitoring.csv, source: Simulated loans rated from July to December 2024.}

columns:
  target: defaulted
  positive: yes
  probability: grade_pd           # what the bank's systems hold: the master scale's value for the grade
  id: loan_id
  time: rated_on
  sensitive: [sex, age]
  known_after_prediction: []

deployment: {future: true}
validation: {split: by_time, horizon_days: 365, as_of: 2026-01-31}

calibration:
  grade: grade
  master_scale: {A: 0.7%, B: 1.5%, C: 2.8%, D: 5.5%, E: 11%, F: 25%}
  amount: balance                 # the exposure at default
  earlier_grade: earlier_grade    # a year before; blank for a new loan

decision:
  threshold: 0.16                 # grade F is not renewed
  favourable: negative            # a borrower wants not to be flagged

baselines:
  - {name: boosted challenger, probability: challenger_pd}

fairness:
  bands: {age: [30, 62]}

monitoring:
  limits:                         # amber
    - {metric: roc_auc, min: 0.72}
    - {metric: observed_expected, min: 0.8, max: 1.2}
    - {psi: 0.1}
  rollback:                       # red
    - {metric: roc_auc, min: 0.65}
    - {metric: observed_expected, max: 1.6}
    - {psi: 0.25}
