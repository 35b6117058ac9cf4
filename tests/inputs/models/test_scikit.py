from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, get_ident

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from auditor.errors import InputError, ModelError
from auditor.inputs.models import model as model_module


def pipeline(remainder="passthrough"):
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((encoder, ["ward"]), (clone(encoder), ["code"]), remainder=remainder)
    return make_pipeline(columns, LogisticRegression())


WRAPPERS = {
    "pipeline": lambda estimator: estimator,
    "search": lambda estimator: GridSearchCV(estimator, {"logisticregression__C": [1]}, cv=2),
    "calibrated": lambda estimator: CalibratedClassifierCV(estimator, cv=2),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    ("trained", "given"), [("int64", "str"), ("str", "int64"), ("str", "float64"), ("int64", "category")]
)
def test_columns_reach_an_encoder_with_the_types_it_was_trained_on(bound, cases, features, wrapper, trained, given):
    training = features.astype({"code": trained})
    estimator = WRAPPERS[wrapper](pipeline()).fit(training, cases["state"])
    test = cases.astype({"code": given})
    model = bound(estimator, test)
    np.testing.assert_array_equal(model.predict(test), estimator.predict_proba(training))
    assert model.text_features == ({"ward", "code"} if trained == "str" else {"ward"})
    assert (model.classes, model.output) == (["sick", "well"], "probability")
    assert model.algorithm.startswith("LogisticRegression in a pipeline")


def test_levels_are_matched_as_the_models_makers_read_them(bound, cases, features):
    training = features.assign(ward=features["ward"].map({"a": " a", "b": " b", "c": np.nan}))
    estimator = pipeline().fit(training, cases["state"])
    test = features.assign(ward=features["ward"].replace("c", "None"))
    np.testing.assert_array_equal(bound(estimator, test).predict(test), estimator.predict_proba(training))


@pytest.mark.parametrize("blank", [None, np.nan])
def test_a_blank_is_the_one_that_the_encoder_met(bound, cases, features, blank):
    wards = pd.Series([blank if ward == "c" else ward for ward in features["ward"]], dtype=object)
    training, test = features.assign(ward=wards), features.assign(ward=features["ward"].mask(wards.isna()))
    estimator = pipeline().fit(training, cases["state"])
    np.testing.assert_array_equal(bound(estimator, test).predict(test), estimator.predict_proba(training))


def test_blanks_and_unseen_categories_get_through(bound, cases, features):
    estimator = pipeline().fit(features, cases["state"])
    stressed = features[:2].assign(ward=["new", np.nan], code=[np.nan, 99])
    model = bound(estimator, features)
    pd.testing.assert_frame_equal(model.conform(stressed), stressed, check_dtype=False)
    assert model.conform(stressed).dtypes.astype(str).equals(stressed.dtypes.astype(str))
    np.testing.assert_array_equal(model.predict(stressed), estimator.predict_proba(stressed))
    for blank in (np.nan, None):
        assert np.isfinite(model.predict(features.assign(ward=blank, code=blank))).all()


def test_a_row_scores_the_same_alone_and_in_a_table_that_lacks_a_category(bound, cases, features):
    training = features.astype({"ward": "category", "code": "category"})
    estimator = HistGradientBoostingClassifier(max_iter=10, categorical_features="from_dtype").fit(
        training, cases["event"]
    )
    test = features[features["ward"] != "a"]
    model, expected = bound(estimator, test), estimator.predict_proba(training.loc[test.index])
    np.testing.assert_array_equal(model.predict(test), expected)
    np.testing.assert_array_equal(model.predict(test[3:4]), expected[3:4])
    assert list(model.conform(test)["ward"].cat.categories) == ["a", "b", "c"]


def test_column_order_and_extra_columns_change_nothing_and_a_missing_feature_is_named(bound, cases, numeric):
    estimator = LinearRegression().fit(numeric, cases["amount"])
    model = bound(estimator, cases, ["unit price", "age"])
    np.testing.assert_array_equal(model.predict(cases.iloc[:, ::-1]), estimator.predict(numeric))
    assert (model.output, model.features) == ("number", ["age", "unit price"])
    with pytest.raises(InputError, match="needs 'age', which the table lacks"):
        bound(estimator, cases.drop(columns="age"))
    with pytest.raises(InputError, match=r"needs 'age', which columns\.features leaves out"):
        bound(estimator, cases, ["unit price"])


def test_columns_that_a_pipeline_drops_are_no_features(bound, cases):
    estimator = pipeline("drop").fit(cases, cases["state"])
    model = bound(estimator, cases[["code", "ward"]])
    assert model.features == ["ward", "code"]
    np.testing.assert_array_equal(model.predict(cases), estimator.predict_proba(cases))


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_model_fitted_on_an_array_needs_the_cards_features(bound, cases, numeric):
    estimator = make_pipeline(StandardScaler(), LinearSVC()).fit(numeric.to_numpy(), cases["state"])
    model = bound(estimator, cases, list(numeric))
    assert model.output == "score"
    np.testing.assert_allclose(model.predict(cases), estimator.decision_function(numeric.to_numpy()))
    with pytest.raises(InputError, match="does not name its 2 features, and the card lists 1"):
        bound(estimator, cases, ["age"])


def test_a_pipeline_that_starts_from_texts(bound, cases):
    notes = pd.DataFrame({"note": "ward_" + cases["ward"]})
    estimator = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(notes["note"], cases["state"])
    np.testing.assert_array_equal(
        bound(estimator, notes, ["note"]).predict(notes), estimator.predict_proba(notes["note"])
    )


def test_a_threaded_forest_repeats_to_the_bit_in_chunks_and_is_not_altered(bound, cases, numeric, monkeypatch):
    forest = RandomForestRegressor(20, n_jobs=4, random_state=0).fit(numeric, cases["amount"])
    model = bound(forest, cases)
    monkeypatch.setattr(model_module, "CHUNK_ROWS", 128)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(model.predict, [cases] * 6))
    assert forest.n_jobs == 4
    assert model.digest == bound(forest, cases).digest != ""
    assert model.hyperparameters["n_estimators"] == "20"
    np.testing.assert_array_equal(results, [forest.set_params(n_jobs=1).predict(numeric)] * 6)


@pytest.mark.parametrize("is_thread_safe", [True, False])
def test_a_large_table_is_scored_on_several_threads_where_that_is_safe(
    bound, cases, numeric, monkeypatch, is_thread_safe
):
    forest = RandomForestRegressor(5, random_state=0).fit(numeric, cases["amount"])
    model, callers = bound(forest, cases), set()
    call, together = model.call, Barrier(2 if is_thread_safe else 1, timeout=30)

    def watched(frame):
        callers.add(get_ident())
        together.wait()
        return call(frame)

    model.call, model.threads, model.is_thread_safe = watched, 2, is_thread_safe
    monkeypatch.setattr(model_module, "CHUNK_ROWS", len(cases) // 4 + 1)
    np.testing.assert_array_equal(model.predict(cases), forest.predict(numeric))
    assert len(callers) == together.parties


class Fixed:
    classes_ = (0, 1)

    def __init__(self, answer):
        self.answer = answer

    def predict_proba(self, frame):
        return self.answer(len(frame))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda rows: 1 / 0, "raised ZeroDivisionError"),
        (lambda rows: open("/no/such/folder/weights.bin"), "directory: 'weights.bin'"),  # noqa: PTH123, SIM115
        (lambda rows: None, r"shape \(\)"),
        (lambda rows: np.zeros((rows - 1, 2)), r"shape \(299, 2\) for 300 rows"),
        (lambda rows: np.zeros((rows, 3)), r"shape \(300, 3\)"),
        (lambda rows: np.full((rows, 2), 1.3), "1.3 as a probability"),
        (lambda rows: np.full((rows, 2), "x"), "other than numbers"),
    ],
)
def test_a_model_that_misbehaves_is_refused(bound, cases, answer, message):
    with pytest.raises(ModelError, match=message):
        bound(Fixed(answer), cases, ["age"]).predict(cases)


def test_nan_passes_and_rounding_is_forgiven(bound, cases):
    model = bound(Fixed(lambda rows: [[np.nan, 1 + 7e-16]]), cases, ["age"])
    np.testing.assert_array_equal(model.predict(cases[:1]), [[np.nan, 1]])


def test_a_classifier_of_one_class_is_refused_for_that(bound, cases, numeric):
    model = DummyClassifier().fit(numeric, np.zeros(len(cases)))
    with pytest.raises(InputError, match="fitted on one class"):
        bound(model, cases)


def test_what_cannot_be_audited_is_refused(bound, cases, numeric):
    with pytest.raises(InputError, match="has not been fitted"):
        bound(pipeline(), cases)
    with pytest.raises(InputError, match="is a dict, which cannot predict"):
        bound({"model": None}, cases)
    with pytest.raises(ModelError, match="needs numbers in 'age'"):
        bound(LinearRegression().fit(numeric, cases["amount"]), cases).predict(cases.assign(age="old"))
