"""How diabetes progresses in a year: an unpruned tree, and a pruned one (real data).

The 442 patients are those of Bradley Efron, Trevor Hastie, Iain Johnstone and Robert Tibshirani (2004), "Least Angle
Regression", Annals of Statistics, 407-499, as they ship with scikit-learn.

- Version 1 grows until it has learnt every training patient by heart.
- Version 2 is pruned, as far as cross-validation on the training set advises.
"""

from pathlib import Path

import skops.io
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.tree import DecisionTreeRegressor

SEED = 0
TARGET = "progression"
NAMES = {
    "bp": "blood_pressure",
    "s1": "cholesterol",
    "s2": "ldl",
    "s3": "hdl",
    "s4": "cholesterol_ratio",
    "s5": "log_triglycerides",
    "s6": "glucose",
    "target": TARGET,
}
PRUNING = [0, 30, 60, 120, 240, 480]  # the squared error that a split must save to be kept


def build(folder: Path) -> None:
    """Writes the tables, and the model of each version."""
    patients = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=NAMES)
    train, test = train_test_split(patients, test_size=0.4, random_state=SEED)
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)

    features, outcomes = train.drop(columns=TARGET), train[TARGET]
    tree = DecisionTreeRegressor(random_state=SEED)
    skops.io.dump(GridSearchCV(tree, {"ccp_alpha": PRUNING}).fit(features, outcomes), folder / "model.skops")
    skops.io.dump(tree.fit(features, outcomes), folder / "model-1.skops")
