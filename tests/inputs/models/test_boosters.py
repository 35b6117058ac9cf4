import json

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from auditor.errors import InputError

QUIET = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
LIBRARIES = {
    "m.json": lambda task: getattr(xgboost, f"XGB{task}")(n_estimators=8, enable_categorical=True, n_jobs=1),
    "m.ubj": lambda task: getattr(xgboost, f"XGB{task}")(n_estimators=8, enable_categorical=True, n_jobs=1),
    "m.txt": lambda task: getattr(lightgbm, f"LGBM{task}")(n_estimators=8, min_data_per_group=5, verbose=-1, n_jobs=1),
    "m.cbm": lambda task: getattr(catboost, f"CatBoost{task}")(iterations=8, cat_features=["ward", "code"], **QUIET),
}


@pytest.mark.parametrize("target", ["event", "grade", "amount"])
@pytest.mark.parametrize("file", LIBRARIES)
def test_files_and_objects_give_the_librarys_own_predictions(bound, tmp_path, cases, features, file, target):
    training = features.astype({"ward": "category", "code": "category"})
    training["ward"] = training["ward"].cat.reorder_categories(["c", "a", "b"])
    estimator = LIBRARIES[file]("Regressor" if target == "amount" else "Classifier").fit(training, cases[target])
    getattr(estimator, "booster_", estimator).save_model(str(tmp_path / file))
    # The test table lacks a category, holds codes as floats, and has its columns reversed among others.
    test = cases[cases["ward"] != "a"].astype({"code": float}).iloc[:, ::-1]
    own = getattr(estimator, "predict_proba", estimator.predict)(training.loc[test.index])
    for source in (estimator, file):
        model = bound(source, test, list(features))
        predicted = model.predict(test)
        assert model.output == ("number" if target == "amount" else "probability")
        assert model.text_features >= {"ward"}
        np.testing.assert_allclose(predicted, own[:, 1] if predicted.ndim < own.ndim else own, rtol=1e-6)
        np.testing.assert_array_equal(model.predict(test[5:6]), predicted[5:6])
        assert np.isfinite(model.predict(test.assign(age=np.nan, ward=np.nan, code=np.nan))).all()


@pytest.mark.parametrize("file", ["m.json", "m.txt", "m.cbm"])
def test_boosters_trained_on_arrays_alone_and_in_a_pipeline(bound, cases, numeric, file):
    def new():
        return catboost.CatBoostClassifier(5, **QUIET) if file == "m.cbm" else LIBRARIES[file]("Classifier")

    estimator = new().fit(numeric.to_numpy(), cases["event"])
    np.testing.assert_allclose(
        bound(estimator, cases, list(numeric)).predict(cases), estimator.predict_proba(numeric.to_numpy())
    )
    pipeline = make_pipeline(StandardScaler(), new()).fit(numeric, cases["event"])
    model = bound(pipeline, cases)
    np.testing.assert_array_equal(model.predict(cases), pipeline.predict_proba(numeric))
    assert "boosting rounds" in model.notes[0]


@pytest.mark.parametrize("json_file", [False, True])
def test_catboost_keeps_class_names_and_the_scale_of_counts(bound, tmp_path, cases, numeric, json_file):
    name, format = ("m.json", "json") if json_file else ("m.cbm", "cbm")
    catboost.CatBoostClassifier(3, **QUIET).fit(numeric, cases["state"]).save_model(str(tmp_path / name), format)
    assert bound(name, cases).classes == ["sick", "well"]
    counts = catboost.CatBoostRegressor(3, loss_function="Poisson", **QUIET).fit(numeric, cases["grade"])
    counts.save_model(str(tmp_path / name), format)
    np.testing.assert_allclose(bound(name, cases).predict(cases), counts.predict(numeric))


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ((False, True), (False, True)),
        ((False, True), ("FALSE", "TRUE")),
        (("False", "True"), (False, True)),
        ((" x", " y"), ("x", "y")),
        ((1234, 90), ("01234", "00090")),
        (("1.0", "2.0"), (1, 2)),
        (("1", "01"), ("1", "01")),
    ],
)
def test_catboost_gets_categories_as_they_were_spelled_in_training(bound, cases, trained, given):
    training, test = (cases[["age"]].assign(kind=np.where(cases["ward"] == "b", *pair)) for pair in (trained, given))
    estimator = catboost.CatBoostRegressor(5, cat_features=["kind"], **QUIET).fit(training, cases["amount"])
    np.testing.assert_array_equal(bound(estimator, test).predict(test), estimator.predict(training))


def test_catboost_says_when_it_knows_no_category(bound, cases):
    training = cases[["age", "ward"]]
    estimator = catboost.CatBoostRegressor(5, cat_features=["ward"], **QUIET).fit(training, cases["ward"] == "b")
    assert len(bound(estimator, training).notes) == 1  # on the rounds
    _, note = bound(estimator, training.assign(ward="ward " + training["ward"].astype(str))).notes
    assert "“ward” is scored as an unseen category" in note


def test_xgboost_says_which_rounds_were_scored(bound, tmp_path, cases, numeric):
    estimator = xgboost.XGBClassifier(early_stopping_rounds=3, learning_rate=1, n_jobs=1)
    estimator.fit(numeric[:200], cases["event"][:200], eval_set=[(numeric[200:], cases["event"][200:])], verbose=False)
    best, booster = estimator.best_iteration + 1, estimator.get_booster()
    estimator.save_model(tmp_path / "m.json")
    model = bound("m.json", cases)
    np.testing.assert_array_equal(model.predict(cases), estimator.predict_proba(numeric)[:, 1])
    assert model.notes == bound(estimator, cases).notes
    assert f"first {best} of {best + 3}" in model.notes[0]
    model = bound(booster, cases)
    np.testing.assert_array_equal(model.predict(cases), booster.predict(xgboost.DMatrix(numeric)))
    assert model.notes == [f"All {best + 3} boosting rounds were scored, although early stopping chose round {best}."]


def test_lightgbm_says_which_rounds_were_scored(bound, cases, numeric):
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1, "learning_rate": 1, "early_stopping_round": 3, "num_threads": 1},
        lightgbm.Dataset(numeric[:200], cases["event"][:200]),
        valid_sets=[lightgbm.Dataset(numeric[200:], cases["event"][200:])],
        keep_training_booster=True,
    )
    model = bound(booster, cases, list(numeric))
    np.testing.assert_array_equal(model.predict(cases), booster.predict(numeric))
    assert f"first {booster.best_iteration} of {booster.best_iteration + 3}" in model.notes[0]


def test_lightgbm_with_an_ordered_category_and_windows_line_endings(bound, tmp_path, cases, features):
    training = features.astype({"ward": "category"})
    training["ward"] = training["ward"].cat.reorder_categories(["c", "a", "b"], ordered=True)
    estimator = LIBRARIES["m.txt"]("Regressor").fit(training, cases["amount"])
    (tmp_path / "m.txt").write_text(estimator.booster_.model_to_string(), newline="\r\n")
    np.testing.assert_array_equal(bound("m.txt", cases, list(features)).predict(cases), estimator.predict(training))


def test_categories_that_a_file_does_not_store_come_from_the_training_table_or_not_at_all(
    bound, tmp_path, cases, features
):
    training = features.astype({"ward": "category"})
    estimator = LIBRARIES["m.json"]("Regressor").fit(training, cases["amount"])
    saved = json.loads(estimator.get_booster().save_raw("json"))
    del saved["learner"]["gradient_booster"]["model"]["cats"]  # as before XGBoost 3.1
    (tmp_path / "m.json").write_text(json.dumps(saved))
    test = features[features["ward"] != "a"]
    with pytest.raises(InputError, match=r"categories of 'ward'.*data\.train"):
        bound("m.json", test)
    model = bound("m.json", features, training=True)
    np.testing.assert_array_equal(model.predict(test), estimator.predict(training.loc[test.index]))
