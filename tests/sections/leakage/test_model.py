import pandas as pd
import pytest
import sklearn.base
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

import auditor
from tests.sections.subscribers import FEATURES, NUMBERS, audited, curved, fitted, pipeline, serious, sets, severities
from tests.studies import card, check, findings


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


def test_an_honest_model_that_is_far_ahead_of_the_references_is_cleared_by_its_copy():
    train, test = curved()
    model = make_pipeline(PolynomialFeatures(2), LinearRegression()).fit(train[NUMBERS[:3]], train["y"])
    record = audited(train, test, model=model, task="regression")
    assert (record.sections.design.memory.rival, serious(record)) == ("refitted", [])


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


def test_a_finding_says_when_a_failed_refit_left_it_medium(monkeypatch):
    train, test = sets()
    model = fitted(pd.concat([train, test]), forest())
    monkeypatch.setattr(RandomForestClassifier, "fit", lambda *_: 1 / 0)
    (finding,) = findings(audited(train, test, model=model), "trained-on-test")
    assert finding.severity == "medium" and "could not be fitted again" in finding.message


def test_an_unexpected_error_in_refitting_a_step_is_not_taken_for_a_mismatch(monkeypatch):
    train, test = sets(200)
    model = pipeline(None, MaxAbsScaler()).fit(train[FEATURES], train["y"])
    monkeypatch.setattr(MaxAbsScaler, "fit", lambda *_: 1 / 0)
    record = auditor.audit(card("binary", {}), only=["design"], model=model, train=train, test=test).record
    assert check(record, "preprocessing-leakage").status == "error"
