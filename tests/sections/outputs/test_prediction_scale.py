"""Predictions on another scale, or made without what the model was trained with. The data is simulated."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from auditor import InputError
from auditor.analysis.learner import learner_of
from auditor.report.phrases import readings
from auditor.sections.outputs.prediction_scale import is_off_scale, transform_of
from tests.studies import card, check, findings, record_of, study_of

random = np.random.default_rng(0)
X = pd.DataFrame(random.normal(size=(1600, 2)), columns=["a", "b"])
LOG_PRICE = 11 + 0.4 * X["a"] + 0.3 * X["b"]
PRICE = np.exp(LOG_PRICE + 0.2 * random.normal(size=len(X)))
YEARS = random.uniform(0.05, 1, len(X))
CLAIMS = random.poisson(YEARS * np.exp(0.5 * X["a"] + 1))
TRAIN, TEST = slice(0, 1000), slice(1000, None)
SMALL = {"n_estimators": 20, "learning_rate": 0.3, "max_depth": 2, "n_jobs": 1}


def written(output=None, task="regression", columns=None, **keys):
    result = card(task, columns, **keys)
    result["model"]["output"] = output
    return result


def raised(table, model=None, **keys):
    record = record_of(written(**keys), only=["design"], model=model, train=table[TRAIN], test=table[TEST])
    assert check(record, "prediction-scale").status in ("passed", "flagged")
    return next(iter(findings(record, "prediction-scale")), None)


@pytest.mark.parametrize(("name", "outcome"), [("log", PRICE), ("log10", PRICE), ("log1p", 7 * CLAIMS)])
def test_a_logarithm_is_named_and_mended_by_the_key(name, outcome):
    table, model = X.assign(y=outcome), Ridge().fit(X[TRAIN], getattr(np, name)(outcome[TRAIN]))
    finding = raised(table, model)
    assert finding.severity == "high" and f"`model.output: {name}`" in finding.advice
    assert raised(table, model, output=name) is None
    stored = {"columns": {"prediction": "said"}}
    assert f"`model.output: {name}`" in raised(table.assign(said=model.predict(X)), **stored).advice


def test_the_training_set_shows_the_logarithm_of_small_counts():
    visits = np.random.default_rng(2).negative_binomial(1, 1 / (1 + 4 * np.exp(0.2 * X["a"])))
    assert "log1p" in raised(X.assign(y=visits), Ridge().fit(X[TRAIN], np.log1p(visits[TRAIN]))).advice
    assert raised(X.assign(y=visits), Ridge().fit(X[TRAIN], 0.4 * visits[TRAIN])) is None


def test_a_wrong_scale_in_the_card():
    table = X.assign(y=PRICE)
    assert "`model.output: log10`" in raised(table, Ridge().fit(X, np.log10(PRICE)), output="log").advice
    assert "Leave out" in raised(X.assign(y=LOG_PRICE), Ridge().fit(X, LOG_PRICE), output="log").advice
    with pytest.raises(InputError, match=r"model\.output.*too large"):
        raised(table, Ridge().fit(X, PRICE), output="log")


@pytest.mark.parametrize("stored_as", [np.asarray, np.exp])
def test_the_scale_holds_for_stored_predictions_intervals_and_changed_rows(stored_as):
    model = Ridge().fit(X, np.log(PRICE))
    raw = model.predict(X)
    table = X.assign(y=PRICE, said=stored_as(raw), low=stored_as(raw - 0.3), high=stored_as(raw + 0.3))
    study = study_of(written("log", columns={"prediction": "said", "lower": "low", "upper": "high"}), model, test=table)
    rows = study.test.sample(len(X))
    np.testing.assert_allclose([rows.cases.lower, rows.cases.upper], np.exp([raw - 0.3, raw + 0.3]))
    np.testing.assert_allclose(study.predictor.from_columns(rows.facts, rows.table).predicted, np.exp(raw))
    changed = X.assign(a=0.0)
    np.testing.assert_allclose(study.predict(rows.facts, changed).predicted, np.exp(model.predict(changed)))


def test_copies_are_fitted_on_the_models_scale_and_the_dossier_says_what_it_is():
    table, model = X.assign(y=PRICE), Ridge().fit(X[TRAIN], np.log(PRICE[TRAIN]))
    study = study_of(written("log"), model, train=table[TRAIN], test=table[TEST])
    learner, rows = learner_of(study), study.test.sample(len(X))
    copy = learner.fit(X[TRAIN], PRICE[TRAIN].to_numpy(), None)
    np.testing.assert_allclose(learner.predict(copy, rows.facts, rows.frame).predicted, rows.cases.predicted)
    record = record_of(written("log"), model=model, test=table[TEST])
    assert record.measure("r2").value == pytest.approx(r2_score(PRICE[TEST], np.exp(model.predict(X[TEST]))))
    assert readings(record.study) == "Read as amounts on the scale of log(y), and converted back."


def test_other_units():
    table = pd.DataFrame({"y": PRICE, "said": np.exp(LOG_PRICE) / 1000})
    assert "another scale" in raised(table, columns={"prediction": "said"}).title


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_missing_exposure_is_found_with_its_column(library):
    if library == "xgboost":
        model, offset = xgboost.XGBRegressor(objective="count:poisson", **SMALL), "base_margin"
    else:
        model, offset = lightgbm.LGBMRegressor(objective="poisson", verbose=-1, **SMALL), "init_score"
    table = X.assign(y=CLAIMS, years=YEARS)
    finding = raised(table, model.fit(X[TRAIN], CLAIMS[TRAIN], **{offset: np.log(YEARS[TRAIN])}))
    assert finding.columns == ["years"] and "offset" in finding.message and "`columns.prediction`" in finding.advice
    assert raised(table, model.fit(X[TRAIN], CLAIMS[TRAIN])) is None  # it is poorer for ignoring the years, no more


def test_a_missing_base_margin_that_is_added():
    start = random.normal(20, 3, len(X))
    table = X.assign(y=start + X["a"] + random.normal(size=len(X)), start=start)
    model = lightgbm.LGBMRegressor(verbose=-1, **SMALL).fit(X[TRAIN], table["y"][TRAIN], init_score=start[TRAIN])
    assert raised(table, model).columns == ["start"]


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_a_code_for_missing_that_the_file_does_not_keep(task):
    is_gap = random.random(len(X)) < 0.25
    amount = np.where(is_gap, 2, 1 - X["a"].abs()) + 0.3 * X["b"] + 0.5 * random.normal(size=len(X))
    outcome, coded = amount if task == "regression" else 1 * (amount > 0.5), X.assign(a=X["a"].mask(is_gap, -999))
    learner = xgboost.XGBRegressor if task == "regression" else xgboost.XGBClassifier
    model = learner(missing=-999, **SMALL).fit(coded[TRAIN], outcome[TRAIN])
    assert raised(coded.assign(y=outcome), model, task=task) is None
    finding = raised(coded.assign(y=outcome), model.get_booster(), task=task)
    assert finding.columns == ["a"] and "a blank where it is given -999" in finding.title
    filled = learner(**SMALL).fit(coded[TRAIN], outcome[TRAIN])
    assert raised(coded.assign(y=outcome), filled, task=task) is None
    assert (
        "-999 where it is given a blank"
        in raised(coded.replace(-999, np.nan).assign(y=outcome), filled, task=task).title
    )


def test_a_model_that_is_weighted_to_the_rare_class_needs_no_code():
    x, outcome = X.assign(a=X["a"].mask(random.random(len(X)) < 0.4)), 1 * (X["a"] + random.logistic(size=len(X)) > 2.5)
    model = HistGradientBoostingClassifier(class_weight="balanced", max_iter=10, max_depth=2).fit(
        x[TRAIN], outcome[TRAIN]
    )
    assert raised(x.assign(y=outcome), model, task="binary") is None


def test_poor_and_biased_predictions_are_seldom_taken_for_another_scale():
    rng, alarms = np.random.default_rng(1), []
    for level in (0.5, 1, 3, 20, 1e5):
        for strength in (0.1, 0.4, 1):
            mean = level * np.exp(strength * rng.normal(size=500))
            for actual in (1.0 * rng.poisson(mean), mean * rng.lognormal(-0.125, 0.5, 500)):
                poor = [
                    rng.permutation(mean),
                    np.full(500, np.median(actual)),
                    mean + 2 * actual.std() * rng.normal(size=500),
                ]
                biased = [*(mean * k for k in (0.3, 0.5, 0.7, 1.5, 3)), *(mean + k * actual.std() for k in (-1, 1, 2))]
                alarms += [
                    bool(transform_of(actual, each, each)) or is_off_scale(actual, each) for each in poor + biased
                ]
    assert np.mean(alarms) < 0.01
