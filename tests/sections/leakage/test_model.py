import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn.base
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    PolynomialFeatures,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier

from auditor.analysis.reference_models import linear_pipeline
from auditor.probes.encoding import Feature
from auditor.record.base import Interval
from auditor.sections.validation.overfitting import overfitting
from tests.sections.leakage.subscribers import FEATURES, NUMBERS, audited, fitted, pipeline, serious, sets, severities
from tests.studies import card, check, findings, record_of


def forest():
    return RandomForestClassifier(30, random_state=0)


@pytest.mark.parametrize("step", [StandardScaler(), MinMaxScaler(), RobustScaler(), SimpleImputer(strategy="median")])
@pytest.mark.parametrize(("rows", "status"), [(600, "passed"), (1200, "flagged"), (400, "inconclusive")])
def test_fitted_values_show_which_rows_a_step_saw(step, rows, status):
    train, test = sets(600)
    model = pipeline(None, sklearn.base.clone(step))
    prepare = model[0].fit(pd.concat([train, test]).head(rows)[FEATURES])
    model[-1].fit(prepare.transform(train[FEATURES]), train["y"])
    assert check(audited(train, test, model=model), "preprocessing-leakage").status == status


@pytest.mark.parametrize("kind", [StandardScaler, MinMaxScaler])
@pytest.mark.parametrize("rows", [600, 1200])
def test_features_that_were_scaled_before_the_split_are_found(kind, rows):
    train, test = sets(600)
    scaler = kind().fit(pd.concat([train, test])[NUMBERS].head(rows))
    for table in (train, test):
        table[NUMBERS] = scaler.transform(table[NUMBERS])
    telling = (train[NUMBERS].min() > 0) | (train[NUMBERS].max() < 1 - 1e-9) | (kind is StandardScaler)
    found = findings(audited(train, test), "preprocessing-leakage")
    assert [each.columns for each in found] == ([list(telling.index[telling])] if rows > len(train) else [])


def test_a_forest_is_sound_unless_it_saw_the_test_rows():
    train, test = sets()
    model = fitted(train, forest())
    record = audited(train, test, model=model)
    assert not serious(record)
    trained = roc_auc_score(train["y"], model.predict_proba(train[FEATURES])[:, 1])
    assert record.measure("roc_auc", dataset="train").value == pytest.approx(trained)
    model = fitted(pd.concat([train, test]), forest())
    assert severities(audited(train, test, model=model), "trained-on-test") == ["high"]
    train, test = (table.assign(p=model.predict_proba(table[FEATURES])[:, 1]) for table in (train, test))
    assert severities(audited(train, test), "trained-on-test") == ["medium"]


def curved():
    return [table.assign(y=table["a"] * table["b"] + table["c"] ** 2 + table["d"] / 10) for table in sets(800)]


def test_an_honest_model_that_is_far_ahead_of_the_references_is_cleared_by_its_copy():
    train, test = curved()
    model = make_pipeline(PolynomialFeatures(2), LinearRegression()).fit(train[NUMBERS[:3]], train["y"])
    record = audited(train, test, model=model, task="regression")
    assert (record.sections.design.memory.rival, serious(record)) == ("refitted", [])


def test_a_straight_line_through_curves_is_underfitted():
    train, test = curved()
    record = audited(train, test, model=fitted(train, LinearRegression()), task="regression")
    assert (severities(record, "underfitting"), severities(record, "overfitting")) == (["low"], [])


def test_an_unpruned_tree_is_overfitted_and_a_pruned_one_is_not():
    train, test = sets()
    for leaf, expected in ((1, ["overfitting"]), (60, [])):
        model = fitted(train, DecisionTreeClassifier(min_samples_leaf=leaf, random_state=0))
        assert serious(audited(train, test, model=model)) == expected


@pytest.mark.parametrize(
    ("key", "store", "expected"),
    [
        ("probability", lambda p: p.round(2), []),
        ("probability", lambda p: p.astype("float32"), []),
        ("probability", lambda p: p**1.2, ["high"]),
        ("score", lambda p: (600 + 50 * np.log(p / (1 - p))).round(), []),
        ("score", lambda p: np.roll(p, 1), ["high"]),
        ("prediction", lambda p: 1 * (p > 0.3), []),
        ("prediction", lambda p: 1 * (np.roll(p, 1) > 0.3), ["high"]),
    ],
)
def test_stored_predictions_are_reconciled_with_the_model(key, store, expected):
    train, test = sets(400)
    model = fitted(train)
    test["kept"] = store(model.predict_proba(test[FEATURES])[:, 1])
    assert severities(audited(None, test, {key: "kept"}, model=model), "scores-not-reproduced") == expected


@pytest.mark.parametrize(
    ("model", "title"),
    [
        (lambda x: expit(x["a"] + np.random.default_rng().normal(0, 0.1, len(x))), "different predictions"),
        (lambda x: expit(x["a"] - x["a"].mean()), "other rows"),
        (lambda x: expit(x["a"]), None),
    ],
)
def test_a_row_must_always_get_the_same_prediction(model, title):
    found = findings(audited(None, sets(300)[1], {"features": ["a"]}, model=model), "not-deterministic")
    assert [title in each.title for each in found] == [True] * bool(title)


def test_a_model_from_another_version_of_scikit_learn_is_a_finding(tmp_path, monkeypatch):
    train, test = sets(200)
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.2.0")
        joblib.dump(fitted(train), tmp_path / "model.joblib")
    study = card() | {"model": {"name": "Old", "path": tmp_path / "model.joblib"}}
    (finding,) = findings(record_of(study, only=["design"], test=test, trust_model=True), "library-mismatch")
    assert finding.severity == "medium"
    assert "1.2.0" in finding.title
    assert sklearn.__version__ in finding.title


@pytest.mark.parametrize(
    "step",
    [
        StandardScaler(with_mean=False),
        MaxAbsScaler(),
        QuantileTransformer(n_quantiles=50),
        KNNImputer(),
        TargetEncoder(),
        SelectKBest(k=2),
    ],
)
@pytest.mark.parametrize(("rows", "status"), [(300, "passed"), (600, "flagged"), (200, "inconclusive")])
def test_other_steps_are_fitted_again_to_see_which_rows_they_saw(step, rows, status):
    train, test = (table.round(dict.fromkeys(NUMBERS, 1)) for table in sets(300))
    seen = pd.concat([train, test]).head(rows).sample(frac=1, random_state=0)
    model = pipeline(None, sklearn.base.clone(step))
    model[-1].fit(model[0].fit(seen[FEATURES], seen["y"]).transform(train[FEATURES]), train["y"])
    assert check(audited(train, test, model=model), "preprocessing-leakage").status == status


@pytest.mark.parametrize(("high", "expected"), [(0.49, ["medium"]), (0.7, [])])
def test_overconfidence_is_harm_only_when_its_whole_interval_shows_it(high, expected):
    train, test = sets(600)
    record = audited(train, test, model=fitted(train, DecisionTreeClassifier(random_state=0)))
    slope = Interval(value=0.45, low=0.2, high=high)
    found = record.sections.design.fit.model_copy(update={"slope": slope, "reference": None})
    assert [each.severity for each in overfitting.judge(found, record, 0.05)] == expected


def test_a_test_set_that_is_harder_for_any_model_shows_no_overfitting():
    train, test = sets()
    test[NUMBERS] += np.random.default_rng(0).normal(0, 2, (len(test), len(NUMBERS)))
    assert check(audited(train, test, model=fitted(train)), "overfitting").status == "inconclusive"


def test_the_linear_reference_takes_huge_values():
    x = np.array([[1e300], [-1e300], [0], [np.nan]])
    model = linear_pipeline([Feature("a", edges=np.zeros(1))], classify=False).fit(x, [1, -1, 0, 0])
    assert model.predict(x) == pytest.approx([1, -1, 0, 0], abs=1e-3)
