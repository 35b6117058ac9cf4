"""Every library, format and objective gives the audit the predictions and decisions that the library itself gives."""

from functools import cache

import catboost
import joblib
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skops.io
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy.special import expit, softmax
from skl2onnx import to_onnx
from sklearn import model_selection
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, OneClassSVM

from auditor import InputError
from tests.studies import card, check, findings, record_of, study_of

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Cannot compute class", "ignore:X has feature")

random = np.random.default_rng(0)
X = pd.DataFrame(random.normal(size=(600, 3)).astype("float32"), columns=list("abc"))
SIGNAL = (1.5 * X["a"] + X["b"] + random.logistic(size=len(X))).to_numpy()
EVENT, GRADE = 1 * (SIGNAL > 1), np.digitize(SIGNAL, [-1, 1])
COUNT = random.poisson(np.exp(1 + X["a"] / 2)) + 1
STATES, GRADES = np.array(["ill", "well"]), np.array(["high", "low", "mid"])  # sorted, as an encoder has them
TRAIN, TEST = slice(0, 400), slice(400, None)


def xgb(task="Classifier", **settings):
    return getattr(xgboost, f"XGB{task}")(n_estimators=5, max_depth=2, n_jobs=1, **settings)


def lgb(task="Classifier", **settings):
    return getattr(lightgbm, f"LGBM{task}")(
        n_estimators=8, learning_rate=0.3, num_leaves=4, verbose=-1, n_jobs=1, **settings
    )


def cat(task="Classifier", **settings):
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    return getattr(catboost, f"CatBoost{task}")(6, learning_rate=0.5, depth=2, **quiet, **settings)


def saved(model, form, folder):
    """The model itself, or the path of its file."""
    path = str(folder / f"model.{form}")
    if form == "object":
        return model
    if form == "joblib":
        joblib.dump(model, path)
    elif form == "skops":
        skops.io.dump(model, path)
    elif form.endswith("onnx"):
        options = {id(model): {"zipmap": False}} if form == "bare.onnx" else None
        (folder / f"model.{form}").write_bytes(to_onnx(model, X[:1].to_numpy(), options=options).SerializeToString())
    elif form == "cb":
        model.save_model(path, "json")
    else:
        getattr(model, "booster_", model).save_model(path)
    return path


def studied(model, outcomes, task="binary", x=X, about=None, columns=None, train=True, **keys):
    written = card(task, {"features": list(x), **(columns or {})}, **keys)
    written["model"] |= about or {}
    tables = {"test": x.assign(y=outcomes)[TEST]} | ({"train": x.assign(y=outcomes)[TRAIN]} if train else {})
    if isinstance(model, str):
        written["model"]["path"], model = model, None
    return study_of(written, model, trust=True, **tables)


def scored(study):
    return study.test.sample(len(X)).cases


def decisions(study):
    return np.array(study.task.classes)[scored(study).predicted.astype(int)]


LOGISTIC, FOCAL = LogisticRegression(), "Focal:focal_alpha=0.5;focal_gamma=1"
FIRST_COLUMNS = make_column_transformer((StandardScaler(), ["a", "b"]))
# Each with the forms that it is tried in, and the tasks.
CLASSIFIERS = {
    "logistic": (LOGISTIC, "object skops joblib onnx bare.onnx", 2, 3),
    "forest with ties": (RandomForestClassifier(4, random_state=0), "object onnx", 2),
    "neighbours with ties": (KNeighborsClassifier(4), "object", 2, 3),
    "margin": (LinearSVC(), "object onnx", 2),
    "ridge": (RidgeClassifier(), "object onnx", 2, 3),
    "platt": (SVC(probability=True, class_weight="balanced", random_state=0), "object onnx", 2, 3),
    "isotonic": (CalibratedClassifierCV(LinearSVC(), method="isotonic", cv=2), "object onnx bare.onnx", 2, 3),
    "soft vote": (VotingClassifier([("a", LOGISTIC)], voting="soft", flatten_transform=False), "object bare.onnx", 2),
    "hard vote": (VotingClassifier([("a", LOGISTIC)]), "object", 2, 3),
    "one against rest": (OneVsRestClassifier(LOGISTIC), "object bare.onnx", 3),
    "sampler": (make_sampling_pipeline(RandomOverSampler(random_state=0), FIRST_COLUMNS, LOGISTIC), "object joblib", 2),
    "xgboost": (xgb(), "object json ubj", 2, 3),
    "xgboost softmax": (xgb(objective="multi:softmax"), "object json", 3),
    "xgboost hinge": (xgb(objective="binary:hinge"), "object json", 2),
    "xgboost margin": (xgb(objective="binary:logitraw"), "object", 2),
    "lightgbm": (lgb(), "object txt", 2, 3),
    "lightgbm slope": (lgb(sigmoid=0.7), "object txt", 2),
    "lightgbm forest": (lgb(boosting_type="rf", subsample=0.7, subsample_freq=1), "object txt", 2, 3),
    "lightgbm cross-entropy": (lgb(objective="cross_entropy"), "object txt", 2),
    "lightgbm one against all": (lgb(objective="multiclassova"), "object txt", 3),
    "catboost": (cat(), "object cbm cb", 2, 3),
    "catboost focal": (cat(loss_function=FOCAL), "object cbm", 2),
    "catboost one against all": (cat(loss_function="MultiClassOneVsAll"), "cbm", 3),
    "catboost threshold": (cat(), "object cbm", 2),
}
if hasattr(model_selection, "FixedThresholdClassifier"):  # from scikit-learn 1.5
    Fixed, Tuned = model_selection.FixedThresholdClassifier, model_selection.TunedThresholdClassifierCV
    CLASSIFIERS |= {
        "fixed threshold": (Fixed(LOGISTIC, threshold=0.2), "object skops", 2),
        "threshold of the first": (Fixed(LOGISTIC, threshold=0.3, pos_label="ill"), "object", 2),
        "threshold of a margin": (Fixed(LinearSVC(), threshold=0.4), "object", 2),
        "tuned threshold": (Tuned(LOGISTIC, cv=2, thresholds=9, scoring="accuracy"), "object", 2),
        "search": (GridSearchCV(Fixed(LOGISTIC), {"threshold": [0.3, 0.8]}, cv=2), "object", 2),
    }
TRIALS = [
    (name, form, count, positive)
    for name, (_, forms, *counts) in CLASSIFIERS.items()
    for form in forms.split()
    for count in counts
    for positive in (STATES if count == 2 else [None])
]


@cache
def fitted(name, count):
    """The model, the outcomes in words, and its own labels for the test rows in those words."""
    if name == "fixed threshold":
        pytest.importorskip("sklearn", minversion="1.5")
    words = STATES[EVENT] if count == 2 else np.array(["low", "mid", "high"])[GRADE]
    names, codes = np.unique(words, return_inverse=True)
    takes_words = not name.startswith("xgboost")
    model = clone(CLASSIFIERS[name][0]).fit(X[TRAIN], (words if takes_words else codes)[TRAIN])
    if name == "catboost threshold":
        model.set_probability_threshold(0.3)
    own = np.ravel(model.predict(X[TEST]))
    return model, words, own if takes_words else names[own]


@pytest.mark.parametrize(("name", "form", "count", "positive"), TRIALS)
def test_classifiers(tmp_path, name, form, count, positive):
    model, words, own = fitted(name, count)
    task = "binary" if count == 2 else "multiclass"
    source, names = saved(model, form, tmp_path), sorted(set(words))
    study = studied(source, words, task, columns={"positive": positive})
    cases = scored(study)
    probabilities = model.predict_proba(X[TEST]) if hasattr(model, "predict_proba") and "hinge" not in name else None
    if form.endswith("onnx") and probabilities is not None:  # the converter only approximates some models
        own, given = onnxruntime.InferenceSession(source).run(None, {"X": X[TEST].to_numpy()})
        probabilities = pd.DataFrame(given)[names].to_numpy() if isinstance(given, list) else given
    np.testing.assert_array_equal(decisions(study), own)
    if name == "xgboost margin" or (count == 2 and probabilities is None and hasattr(model, "decision_function")):
        margin = model.predict(X[TEST], output_margin=True) if "xgboost" in name else model.decision_function(X[TEST])
        np.testing.assert_allclose(cases.score, margin if positive == names[1] else -margin, atol=1e-4)
    elif probabilities is not None:
        columns = names.index(positive) if positive else [names.index(each) for each in study.task.classes]
        np.testing.assert_allclose(cases.probability, probabilities[:, columns], atol=1e-6)
    else:
        assert not cases.has("score") and not cases.has("probability")


@pytest.mark.parametrize(
    ("model", "forms"),
    [
        (Ridge(), "object skops onnx"),
        (TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp), "object joblib"),
        *(
            (xgb("Regressor", objective=each), "object json")
            for each in ("reg:squarederror", "count:poisson", "reg:gamma")
        ),
        *((lgb("Regressor", objective=each), "object txt") for each in ("l1", "poisson", "tweedie")),
        *((cat("Regressor", loss_function=each), "object cbm") for each in ("MAE", "Poisson", "RMSEWithUncertainty")),
    ],
)
def test_regressors(tmp_path, model, forms):
    own = model.fit(X[TRAIN], COUNT[TRAIN]).predict(X[TEST]).reshape(len(X[TEST]), -1)[:, 0]
    for form in forms.split():
        study = studied(saved(model, form, tmp_path), COUNT, "regression")
        assert study.model.output == "number"
        np.testing.assert_allclose(scored(study).predicted, own, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("positive", ["0", "1"])
@pytest.mark.parametrize("train", [True, False])
def test_a_single_output_is_about_class_one(tmp_path, positive, train):
    sign = 1 if positive == "1" else -1
    logit = sm.Logit(pd.Series(EVENT[TRAIN]), sm.add_constant(X[TRAIN].to_numpy())).fit(disp=False)
    booster, margin = xgb().fit(X[TRAIN], EVENT[TRAIN]), xgb(objective="binary:logitraw").fit(X[TRAIN], EVENT[TRAIN])
    for model, own in [
        (logit, 0.5 + sign * (logit.predict(sm.add_constant(X[TEST].to_numpy())) - 0.5)),
        (saved(booster, "json", tmp_path), booster.predict_proba(X[TEST])[:, int(positive)]),
        (saved(margin, "ubj", tmp_path), sign * margin.predict(X[TEST], output_margin=True)),
    ]:
        np.testing.assert_allclose(
            scored(studied(model, EVENT, columns={"positive": positive}, train=train)).score, own, atol=1e-6
        )


@pytest.mark.parametrize(
    ("left", "undo"),
    [
        ("np.log(y)", np.exp),
        ("np.log1p(y)", np.expm1),
        ("np.log10(1 + y)", lambda x: 10**x - 1),
        ("np.sqrt(Q('y'))", np.square),
        ("I(y / 100)", lambda x: 100 * x),
        ("y", lambda x: x),
    ],
)
def test_a_formulas_transformation_is_undone_once(left, undo):
    results = smf.ols(f"{left} ~ a + b + c", X.assign(y=COUNT)[TRAIN]).fit()
    for about in [{}, *([{"output": "log"}] if undo is np.exp else [])]:
        np.testing.assert_allclose(
            scored(studied(results, COUNT, "regression", about=about)).predicted, undo(results.predict(X[TEST]))
        )


def test_a_formula_is_not_undone_for_an_outcome_that_is_its_left_side():
    results = smf.ols("np.log(visits) ~ a + b + c", X.assign(visits=50 * COUNT)[TRAIN]).fit()
    np.testing.assert_allclose(
        scored(studied(results, np.log(50 * COUNT), "regression")).predicted, results.predict(X[TEST])
    )


@pytest.mark.parametrize("form", ["frame", "array", "formula"])
def test_zero_inflated_models(form):
    counts, main, zeros = (COUNT - 1) * (SIGNAL - X["a"] < 1).to_numpy(), sm.add_constant(X), sm.add_constant(X[["b"]])
    if form == "formula":
        model, main = sm.ZeroInflatedPoisson.from_formula("y ~ a + c", X.assign(y=counts), exog_infl=zeros), X
    else:
        main, zeros = (main, zeros) if form == "frame" else (main.to_numpy(), zeros.to_numpy())
        model = sm.ZeroInflatedPoisson(counts, main, exog_infl=zeros)
    results = model.fit(disp=False, maxiter=200)
    np.testing.assert_allclose(
        scored(studied(results, counts, "regression")).predicted, results.predict(main[TEST], exog_infl=zeros[TEST])
    )


@pytest.mark.parametrize(
    "detector",
    [IsolationForest(n_estimators=10, random_state=0), OneClassSVM(nu=0.1), LocalOutlierFactor(novelty=True)],
)
@pytest.mark.parametrize("classes", [{-1: "fraud", 1: "fine"}, ["fraud", "fine"]])
def test_outlier_detectors(detector, classes):
    words, model = (
        np.where(X["a"].abs() > 1.7, "fraud", "fine"),
        make_pipeline(StandardScaler(), detector).fit(X[TRAIN]),
    )
    with pytest.raises(InputError, match=r"model\.classes"):
        studied(model, words, columns={"positive": "fraud"})
    study = studied(model, words, about={"classes": classes}, columns={"positive": "fraud"})
    np.testing.assert_array_equal(decisions(study) == "fraud", model.predict(X[TEST]) == -1)
    np.testing.assert_allclose(scored(study).score, -model.decision_function(X[TEST]))


def test_a_detectors_stored_labels():
    table = pd.DataFrame({"y": [1, 1, 0, 0], "said": [-1, 1, 1, 1], "score": [-0.2, 0.1, 0.2, 0.3]})
    written = card(columns={"prediction": "said", "score": "score", "score_direction": "lower"})
    written["model"]["classes"] = {-1: 1, 1: 0}
    assert scored(study_of(written, test=table)).predicted.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(("predict", "cut"), [(lambda risk: 1 * (risk > 0.2), 0.2), (lambda risk: risk, 0.5)])
def test_a_wrapper_without_classes_decides_for_itself_if_it_gives_labels(predict, cut):
    class Wrapper:
        def predict_proba(self, frame):
            return expit(logit(frame))

        def predict(self, frame):
            return predict(self.predict_proba(frame))

    np.testing.assert_array_equal(scored(studied(Wrapper(), EVENT)).predicted, expit(logit(X[TEST])) > cut)


@pytest.mark.parametrize("positive", STATES)
def test_a_booster_with_an_objective_of_its_makers_own(tmp_path, positive):
    def logistic(actual, margin):
        return expit(margin) - actual, expit(margin) * expit(-margin)

    model = lgb(objective=logistic).fit(X[TRAIN], STATES[EVENT][TRAIN])
    margin = model.predict(X[TEST], raw_score=True) * (1 if positive == STATES[1] else -1)
    for form in ("object", "txt"):
        study = studied(saved(model, form, tmp_path), STATES[EVENT], columns={"positive": positive})
        np.testing.assert_allclose(scored(study).score, margin)


def logit(frame):
    return (1.5 * frame["a"] + frame["b"] - 1).astype(float)


@pytest.mark.parametrize(
    ("function", "own"),
    [
        (lambda x: expit(logit(x)).sort_values(), expit),
        (lambda x: pd.DataFrame({"ill": expit(logit(x)), "well": expit(-logit(x))}).sort_values("ill"), expit),
        (lambda x: pd.DataFrame({"p_well": expit(-logit(x)), "p_ill": expit(logit(x))}), expit),
        (lambda x: pd.DataFrame({"well": expit(-logit(x))}), expit),
        (lambda x: np.c_[expit(logit(x)), expit(-logit(x))], expit),
        (lambda x: np.c_[x["c"] + logit(x), x["c"]], lambda x: x),
        (lambda x: np.log(softmax(np.c_[0 * logit(x), logit(x)], axis=1)), lambda x: x),
    ],
)
def test_functions(function, own):
    study = studied(function, STATES[1 - EVENT], columns={"positive": "ill"})
    np.testing.assert_allclose(scored(study).score, own(logit(X[TEST])), atol=1e-9)
    np.testing.assert_array_equal(decisions(study) == "ill", logit(X[TEST]) > 0)


@pytest.mark.parametrize("names", [("low", "mid", "high"), ("mid", "high", "low"), ("1", "2", "3"), ("2", "3", "1")])
def test_numbered_classes_are_matched_on_the_training_set_or_refused(tmp_path, names):
    model, words = xgb().fit(X[TRAIN], GRADE[TRAIN]), np.array(names)[GRADE]
    path, own = saved(model, "json", tmp_path), np.array(names)[model.predict(X[TEST])]
    np.testing.assert_array_equal(decisions(studied(path, words, "multiclass")), own)
    declared = studied(path, words, "multiclass", about={"classes": list(names)}, train=False)
    np.testing.assert_array_equal(decisions(declared), own)
    if list(names) == sorted(names):
        np.testing.assert_array_equal(decisions(studied(path, words, "multiclass", train=False)), own)
    else:
        with pytest.raises(InputError, match=rf"model\.classes.*suggest \[{', '.join(names)}\]"):
            studied(path, words, "multiclass", train=False)


def test_a_model_that_is_backwards_on_its_training_set_is_refused(tmp_path):
    model = LogisticRegression().fit(X[TRAIN], EVENT[TRAIN])
    with pytest.raises(InputError, match=r"model\.classes.*backwards.*suggest \[1, 0\]"):
        studied(model, 1 - EVENT)
    with pytest.raises(InputError, match=r"model\.classes.*backwards"):
        studied(model, EVENT, about={"classes": [1, 0]})
    study = studied(model, 1 - EVENT, about={"classes": [1, 0]})
    np.testing.assert_allclose(scored(study).probability, model.predict_proba(X[TEST])[:, 0])


@pytest.mark.parametrize("classes", [["ill", "well", "dead"], ["ill", "fine"], {"0": "ill", "2": "well"}])
def test_classes_that_fit_neither_the_model_nor_the_data_are_refused(classes):
    with pytest.raises(InputError, match=r"model\.classes"):
        studied(fitted("xgboost", 2)[0], STATES[EVENT], about={"classes": classes}, columns={"positive": "ill"})


@pytest.mark.parametrize("positive", [None, "1", "2"])
def test_labels_respell_the_data_and_never_the_model(positive):
    model = LogisticRegression().fit(X[TRAIN], EVENT[TRAIN])
    columns = {"labels": {1: 0, 2: 1}, "positive": positive, "prediction": "said"}
    study = studied(model, EVENT + 1, x=X.assign(said=model.predict(X)), columns=columns | {"features": list(X)})
    rows = study.test.sample(len(X))
    np.testing.assert_array_equal(rows.cases.actual, EVENT[TEST])
    np.testing.assert_allclose(rows.cases.probability, model.predict_proba(X[TEST])[:, 1])
    np.testing.assert_array_equal(
        study.predictor.from_columns(rows.facts, rows.table).predicted, model.predict(X[TEST])
    )


def test_data_coded_from_one_for_a_booster(tmp_path):
    model = xgb().fit(X[TRAIN], GRADE[TRAIN])
    study = studied(saved(model, "json", tmp_path), GRADE + 1, "multiclass", columns={"labels": {1: 0, 2: 1, 3: 2}})
    np.testing.assert_array_equal(
        [scored(study).actual, scored(study).predicted], [GRADE[TEST], model.predict(X[TEST])]
    )


@pytest.mark.parametrize(
    ("task", "outcomes", "labels"), [("binary", EVENT, {1: 0, 2: 1}), ("multiclass", GRADE, {2: 1})]
)
def test_labels_that_erase_a_class_are_refused(task, outcomes, labels):
    with pytest.raises(InputError, match=r"columns\.labels.*erases a class"):
        studied(LogisticRegression().fit(X, outcomes), outcomes, task, columns={"labels": labels})


@pytest.mark.parametrize("listed", ["auto", ["c"], ["b", "c"]])
def test_lightgbm_with_ordered_and_listed_categories(tmp_path, listed):
    steps = pd.Categorical(10 * np.digitize(X["a"], [-1, 0, 1]) + 10, ordered=True)
    x = pd.DataFrame({"n": COUNT % 2, "a": steps, "b": pd.Categorical(np.where(X["b"] > 0, "up", "down")), "c": GRADE})
    model = lgb(min_data_per_group=5).fit(x[TRAIN], EVENT[TRAIN], categorical_feature=listed)
    for form in ("object", "txt"):
        study = studied(saved(model, form, tmp_path), EVENT, x=x.astype({"a": int, "b": "str"}))
        np.testing.assert_allclose(scored(study).probability, model.predict_proba(x[TEST])[:, 1])


@pytest.mark.parametrize("wrap", [make_pipeline, lambda model: CalibratedClassifierCV(model, cv=2)])
def test_catboost_with_boolean_categories_within_another_model(wrap):
    x = X.assign(a=X["a"] > 0)
    model = wrap(cat(cat_features=("a",))).fit(x[TRAIN], EVENT[TRAIN])
    np.testing.assert_allclose(scored(studied(model, EVENT, x=x)).probability, model.predict_proba(x[TEST])[:, 1])


def test_a_baseline_is_read_by_the_same_rules(tmp_path):
    carrier, words, own = fitted("fixed threshold", 2)
    booster = fitted("xgboost", 2)[0]
    baselines = [
        {"name": "carrier", "path": saved(carrier, "skops", tmp_path)},
        {"name": "file", "path": saved(booster, "json", tmp_path)},
    ]
    study = studied(fitted("logistic", 2)[0], words, columns={"positive": "ill"}, baselines=baselines)
    rows = study.test.sample(len(X))
    first, second = (rival(rows.facts, rows.table) for rival in study.rivals.values())
    np.testing.assert_array_equal(first.predicted, own == "ill")
    np.testing.assert_allclose(second.probability, booster.predict_proba(X[TEST])[:, 0], atol=1e-6)
    assert not second.has("predicted")  # it takes the model's selection rate


@pytest.mark.parametrize(
    ("name", "threshold", "severity"),
    [
        ("fixed threshold", None, None),
        ("fixed threshold", 0.2, None),
        ("fixed threshold", 0.5, "medium"),
        ("platt", 0.5, "medium"),
        ("logistic", 0.2, None),
        ("forest with ties", 0.5, None),
    ],
)
def test_decision_mismatch(name, threshold, severity):
    model, words, own = fitted(name, 2)
    written = card(columns={"positive": "well"}, decision={"threshold": threshold})
    record = record_of(written, only=["design", "performance"], model=model, test=X.assign(y=words)[TEST])
    flagged = own == "well" if threshold is None else model.predict_proba(X[TEST])[:, 1] >= threshold
    assert record.measure("selection_rate").value == pytest.approx(flagged.mean())
    assert not record.study.threshold_assumed
    assert [each.severity for each in findings(record, "decision-mismatch")] == ([severity] if severity else [])
    assert check(record, "decision-mismatch").status == ("flagged" if severity else "passed")


@pytest.mark.parametrize(("cut", "severities"), [(0.3, []), (0.5, ["low"]), (0.7, ["medium"])])
def test_stored_decisions_against_the_cards_threshold(cut, severities):
    table = pd.DataFrame({"y": EVENT, "p": expit(logit(X)), "flag": 1 * (expit(logit(X)) >= cut)})
    written = card(columns={"probability": "p", "prediction": "flag"}, decision={"threshold": 0.3})
    assert [
        each.severity for each in findings(record_of(written, only=["design"], test=table), "decision-mismatch")
    ] == severities
