"""Simulated predictions in the layouts that other tools write. A card gives the right number, or init asks."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    accuracy_score,
    brier_score_loss,
    log_loss,
    recall_score,
    roc_auc_score,
    root_mean_squared_error,
)

from auditor.errors import InputError
from tests.init.test_write import CARD, _in_a_new_folder, measured, start  # noqa: F401

ROWS = 600
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"x": RNG.normal(size=ROWS), "smoker": RNG.integers(2, size=ROWS), "ward": RNG.choice(list("abc"), ROWS)}
)
P = expit(1.5 * X["x"] + X["smoker"] - 1.5).to_numpy()
DRAW = RNG.random(ROWS)
Y, SAID = (DRAW < P).astype(int), (P > 0.5).astype(int)
WORD = np.array(["no", "yes"])
FOLD = np.arange(ROWS) % 5
GRADE = np.digitize(P, [0.05, 0.1, 0.2, 0.4, 0.7]) + 1
AMOUNT = 50 + 10 * X["x"].to_numpy()
COST = AMOUNT + RNG.normal(0, 5, ROWS)
KINDS = np.array(["owl", "cat", "dog"])
SHARES = softmax(2 * RNG.normal(size=(ROWS, 3)), axis=1)
KIND = (SHARES.cumsum(axis=1) < DRAW[:, None]).sum(axis=1)


def as_lists(rows):
    return [str(row) for row in np.asarray(rows).tolist()]


BINARY = {
    "PyCaret": {**X, "bought": Y, "prediction_label": SAID, "prediction_score": np.maximum(P, 1 - P)},
    "tidymodels": {
        **{".pred_class": WORD[SAID], ".pred_no": 1 - P, ".pred_yes": P, "id": [f"Fold{n}" for n in FOLD]},
        **{".row": range(ROWS), "churn": WORD[Y], ".config": "Preprocessor1_Model1"},
    },
    "caret": {"pred": WORD[SAID], "obs": WORD[Y], "no": 1 - P, "yes": P, "rowIndex": range(ROWS), "Resample": FOLD},
    "mlr3": {"row_ids": range(ROWS), "truth": WORD[Y], "response": WORD[SAID], "prob.no": 1 - P, "prob.yes": P},
    "H2O": {"predict": (P > 0.3).astype(int), "p0": 1 - P, "p1": P, "defaulted": Y, **X},
    "Spark": {
        **{"label": 1.0 * Y, "features": as_lists(X[["x", "smoker"]]), "rawPrediction": as_lists(np.c_[-P, P] * 9)},
        **{"probability": as_lists(np.c_[1 - P, P]), "prediction": 1.0 * SAID},
    },
    "Spark's indexed labels": {"status": WORD[Y], "probability": as_lists(np.c_[P, 1 - P]), "prediction": 1.0 - SAID},
    "outcomes coded from 1": {"class": Y + 1, "pred": SAID, "prob": P},
    "AutoGluon": {"left": Y, **X, "0": 1 - P, "1": P},
    "scikit-learn": {"fold": FOLD, "y_true": Y, "y_pred": SAID, "y_proba": P},
    "numbered grades": {"bad": Y, "pd": P, "grade": GRADE},
    "lettered grades": {"bad": Y, "pd": P, "class": np.array(list("-ABCDEF"))[GRADE]},
    "a grade named like a score": {"risk_grade": GRADE, "bad": Y, "pd": P},
    "the probability of the commoner class": {"loan": np.array(["good", "bad"])[Y], "prob": 1 - P},
    "the probability of 0": {"y": Y, "prob": 1 - P},
    "a probability of something else": {"y": Y, "prob_rain": RNG.random(ROWS), "prob_sale": P},
    "an outcome that is named after its prediction": {"died": Y, "died_later": 1 * (DRAW < P**0.5), "p_died": P},
    "a list in another order": {"status": WORD[Y], "probs": as_lists(np.c_[P, 1 - P])},
}


@pytest.mark.parametrize("layout", BINARY)
def test_two_classes(layout):
    start(pd.DataFrame(BINARY[layout]))
    assert measured("brier") == pytest.approx(brier_score_loss(Y, P))


def test_a_credit_score_and_its_grades():
    card, summary = start(pd.DataFrame({"bad": Y, "score": (800 - 400 * P), "grade": GRADE, "x": X["x"]}))
    assert (card.columns.target, card.columns.score_direction) == ("bad", "lower")
    assert "falls as '1' gets likelier" in summary and "# grade: grade" in CARD.read_text()
    assert measured("roc_auc") == pytest.approx(roc_auc_score(Y, P))


@pytest.mark.parametrize(
    "columns",
    [
        {"probabilities": as_lists(SHARES)},
        {f".pred_{name}": SHARES[:, place] for place, name in enumerate(KINDS)},
        {"predict": KINDS[SHARES.argmax(axis=1)], **dict(zip(KINDS, SHARES.T, strict=True))},
    ],
)
def test_three_classes(columns):
    start(pd.DataFrame({"species": KINDS[KIND], **X, **columns}))
    assert measured("log_loss") == pytest.approx(log_loss(KIND, SHARES))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("names", [np.arange(4), np.array([*KINDS, "unsure"])])
def test_a_predicted_label_that_no_outcome_has(names, classes):
    actual = KIND % classes
    said = np.where(np.arange(ROWS) % 20 == 0, 3, SHARES.argmax(axis=1) % classes)
    card, summary = start(pd.DataFrame({"animal": names[actual], "predicted": names[said]}))
    assert card.task == "multiclass" and f"holds '{names[3]}', which 'animal' never does" in summary
    assert measured("accuracy") == pytest.approx(accuracy_score(actual, said))


def test_the_keys_of_a_rating_system_are_suggested():
    scale, earlier = np.array([0, 0.03, 0.07, 0.15, 0.3, 0.55, 0.8])[GRADE], np.roll(GRADE, 1)
    start(pd.DataFrame({"bad": Y, "pd": P, "prev_rating": earlier, "rating": GRADE, "ms": scale, "ead": COST}))
    lines = ("# grade: rating", "# master_scale: ms", "# amount: ead", "# earlier_grade: prev_rating")
    assert all(line in CARD.read_text() for line in lines)


def test_an_amount_beside_its_grade_and_a_rival():
    table = pd.DataFrame({"cost": COST, "risk_band": np.digitize(AMOUNT, [40, 50, 60]), "pred_new": AMOUNT, **X})
    card, summary = start(table.assign(pred_old=AMOUNT + 3, tier=table["risk_band"]))
    assert (card.task, card.columns.target) == ("regression", "cost") and "'pred_old' could be" in summary
    assert measured("rmse") == pytest.approx(root_mean_squared_error(COST, AMOUNT))


@pytest.mark.parametrize("names", [("outcome_30d", "outcome_90d"), ("default_12m", "default_24m")])
def test_several_outcomes_are_asked_about(names):
    table = pd.DataFrame({names[0]: Y, names[1]: 1 * (DRAW < P**0.7), "risk": P})
    with pytest.raises(InputError, match=f"{names[0]}.*{names[1]}.*--target"):
        start(table)
    assert not CARD.exists() and start(table, target=names[1])[0].columns.probability == "risk"


def test_a_name_is_not_trusted_against_the_data():
    with pytest.raises(InputError, match=r"'label'.*'bought'.*--target"):
        start(pd.DataFrame({"label": RNG.integers(2, size=ROWS), "bought": Y, "prob": P}))


def test_predictions_that_agree_with_nothing():
    table = pd.DataFrame({"bought": Y, "smoker": X["smoker"], "prob": np.roll(P, 1)})
    with pytest.raises(InputError, match="agree with no column"):
        start(table)
    assert "no better than chance" in start(table, target="bought")[1]


def test_a_feature_that_a_weak_model_follows_is_not_taken_for_its_outcome():
    risk = 0.2 + 0.02 * X["smoker"] + 0.001 * X["x"]
    with pytest.raises(InputError, match="'smoker' and 'wheeze'"):
        start(pd.DataFrame({"wheeze": 1 * (risk > DRAW), "smoker": X["smoker"], "prob": risk}))


@pytest.mark.parametrize(
    ("names", "is_stored"), [*product([(0, 1), ("normal", "fraud"), (-1, 1)], [False, True]), ((1, -1), False)]
)
def test_an_outlier_detector(names, is_stored):
    is_odd = DRAW < 0.1
    inputs = pd.DataFrame({"x": X["x"] + 4 * is_odd})
    model = IsolationForest(n_estimators=10, contamination=0.1, random_state=0).fit(inputs)
    table = inputs.assign(kind=np.array(names)[1 * is_odd])
    if is_stored:
        start(table.assign(pred=model.predict(inputs), score=model.decision_function(inputs)), target="kind")
    else:
        start(table, model=model)
    assert measured("recall") == pytest.approx(recall_score(is_odd, model.predict(inputs) == -1))
    assert measured("roc_auc") == pytest.approx(roc_auc_score(is_odd, -model.decision_function(inputs)))


def test_a_model_without_names_leaves_two_outcomes_open():
    with pytest.raises(InputError, match="'bought' and 'smoker'"):
        start(
            pd.DataFrame({"bought": Y, **X[["x", "smoker"]]}),
            model=LogisticRegression().fit(X[["x", "smoker"]].to_numpy(), Y),
        )


def stacked(column, values, **more):
    copies = [pd.DataFrame({column: value, "y": Y, "prob": P**power, **more}) for power, value in enumerate(values, 1)]
    return pd.concat(copies, ignore_index=True)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (stacked("model", ["ridge", "forest"]).sample(frac=1, random_state=0), "'forest' and 'ridge'.*'model'"),
        (stacked("which", ["ridge", "forest"]), "'forest' and 'ridge'.*'which'"),
        (stacked("mtry", [2, 5, 9], rowIndex=range(ROWS)).sample(frac=0.99, random_state=0), "'rowIndex'.*'mtry'"),
        (stacked("repeat", [1, 2], patient_id=range(ROWS)), "'patient_id'.*'repeat'"),
        (stacked("note", ["a", "a"], sample_id=range(ROWS)), "each 'sample_id' has several rows"),
    ],
)
def test_stacked_models_and_repeats_are_asked_about(table, words):
    with pytest.raises(InputError, match=words):
        start(table)


@pytest.mark.parametrize(
    "table",
    [
        stacked("visit", [1, 2], patient_id=range(ROWS)),
        stacked("horizon", [1, 2], id=range(ROWS)),
        pd.DataFrame({"y": Y, "prob": P, "patient_id": np.arange(ROWS) // 3}),
        pd.DataFrame({"y": np.arange(ROWS) // 300, "prob": np.sort(P), "part": FOLD}),
        pd.DataFrame({"y": Y, "prob": P, "model": np.resize(["coupe", "van"], ROWS)}),
    ],
)
def test_visits_folds_and_groups_are_no_stacks(table):
    assert start(table)[0].columns.probability == "prob"


def test_a_few_repeated_ids_are_pointed_out():
    ids = np.r_[np.arange(ROWS - 5), np.arange(5)]
    card, summary = start(pd.DataFrame({"id": ids, "y": Y, "prob": P}))
    assert (card.columns.id, card.columns.entity) == (None, "id") and "5 rows repeat" in summary


def test_training_rows_in_the_same_file_are_kept_apart():
    is_tested = FOLD > 1
    card, _ = start(pd.DataFrame({"set": np.where(is_tested, "Holdout", "Train"), "y": Y, "prob": P}))
    assert (card.data.split.path, card.data.test) == (str(Path("../test.csv")), None)
    assert measured("brier") == pytest.approx(brier_score_loss(Y[is_tested], P[is_tested]))


def test_the_favourable_decision_is_asked_for_where_there_are_groups():
    table = pd.DataFrame({"y": Y, "prob": P})
    assert "favourable" not in start(table)[1]
    CARD.unlink()
    assert "`favourable`" in start(table.assign(sex=np.resize(["f", "m"], ROWS)))[1]
