# An external validation of a risk over time, at several sites. The study is simulated: no real patient is described.

model:
  name: Five-year relapse risk
  version: 1
task: survival

purpose: >
  Chooses the patients who are offered closer surveillance after surgery (a simulated study).
  It estimates the risk of a relapse within five years.
intended_uses:
  - Planning surveillance, together with the patient's own doctor.
excluded_uses:
  - Withholding treatment.
owners:
  owner: Cancer network
  developer: Clinical prediction group
  validator: Clinical audit office
terms:
  cases: patients
  events: relapses

data:
  test:
    source: Simulated patients of six hospitals, none of which helped to build the equation.
    sites:
      Bayside: bayside.csv
      Central: central.csv
      Eastfield: eastfield.csv
      Hillcrest: hillcrest.csv
      Lakeview: lakeview.csv
      Riverside: riverside.csv

columns:
  target: status                  # the state in which follow-up ended
  positive: relapsed
  competing: [died]               # of another cause, which rules a relapse out; "well" is censored
  duration: years
  probability: risk
  features: [age, stage, size_mm, nodes]
  known_after_prediction: []
  sensitive: [sex]

evaluation:
  horizon: 5                      # in the units of `duration`

decision:
  threshold: 0.25

baselines:
  - {name: stage alone, score: stage, threshold: 3}

requirements:
  - {metric: concordance, min: 0.65}
  - {metric: observed_expected, min: 0.75, max: 1.33, by: site}
