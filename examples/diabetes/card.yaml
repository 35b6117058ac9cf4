# The second version: the same tree, pruned. The data is real; the model and its use are an example.

model: {name: Diabetes progression, version: 2, path: model.skops}
task: regression

purpose: >
  Estimates how far a patient's diabetes will have progressed a year after an examination.
  It is an example, and is used for nothing.
intended_uses:
  - Showing what pruning does for a tree.
excluded_uses:
  - Any decision about a patient.
limitations:
  - The data does not say which sex each code stands for.
terms: {cases: patients}

data:
  train:
    path: train.csv
    source: &source >
      Drawn at random from the 442 patients of Efron, Hastie, Johnstone and Tibshirani (2004),
      "Least Angle Regression", Annals of Statistics, as they ship with scikit-learn.
  test:
    path: test.csv
    source: *source

columns:
  target: progression
  sensitive: [sex, age]
  known_after_prediction: []      # every feature is measured at the first examination

validation: {split: random, tuned_on: train}
requirements:
  - {metric: r2, min: 0.1}

evaluation: {refit: true}         # fits copies of the model again; its search gets nested cross-validation
refit:
  methods: [k_fold, repeated, holdout, bootstrap]  # the first is also used for the curves
  complexity: {setting: ccp_alpha, values: [0, 30, 60, 120, 240, 480]}
