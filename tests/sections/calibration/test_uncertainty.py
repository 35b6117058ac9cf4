import numpy as np
import pandas as pd
import pytest
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LinearRegression, LogisticRegression

from auditor.report.documents import render
from tests.studies import card, check, findings, record_of, scored

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # MAPIE drops them


def three_sets(features, y):
    table = pd.DataFrame(features).add_prefix("x").assign(y=y)
    return table[:500], table[500:999], table[999:]


def conformal(card, **inputs):
    return record_of(card, only=["calibration"], **inputs).sections.calibration.conformal


@pytest.mark.parametrize(("task", "classes"), [("binary", 2), ("multiclass", 4)])
def test_sets_equal_mapie(task, classes):
    train, validation, test = three_sets(
        *make_classification(2500, 6, n_informative=4, n_classes=classes, random_state=0)
    )
    model = LogisticRegression().fit(train.drop(columns="y"), train["y"])
    theirs = SplitConformalClassifier(model, 0.9).conformalize(validation.drop(columns="y"), validation["y"])
    sets = theirs.predict_set(test.drop(columns="y"))[1][:, :, 0]
    held = pd.Series(sets[np.arange(len(test)), test["y"]], test.index)
    ours = conformal(card(task), model=model, validation=validation, test=test)
    assert (ours.overall.coverage.value, ours.overall.size) == pytest.approx((held.mean(), sets.sum(axis=1).mean()))
    assert [row.coverage.value for row in ours.by_class] == pytest.approx(held.groupby(test["y"]).mean().tolist())


def test_weights_too_uneven_for_any_margin_are_said_to_be():
    test = pd.DataFrame({"y": np.arange(200.0), "p": np.arange(200.0) + np.sin(np.arange(200)), "w": 1.0})
    validation = test.assign(w=[1000, *[1] * 199])
    declared = card("regression", {"prediction": "p", "weight": "w"})
    page = render(record_of(declared, only=["calibration"], validation=validation, test=test), ["html"])
    assert not page.problems and b"No margin can be given" in page.files["dossier.html"]


def test_intervals_equal_mapie():
    train, validation, test = three_sets(*make_regression(2500, 4, noise=10, random_state=0))
    model = LinearRegression().fit(train.drop(columns="y"), train["y"])
    theirs = SplitConformalRegressor(model, 0.9).conformalize(validation.drop(columns="y"), validation["y"])
    low, high = theirs.predict_interval(test.drop(columns="y"))[1][:, :, 0].T
    ours = conformal(card("regression"), model=model, validation=validation, test=test).overall
    assert (ours.size, ours.coverage.value) == pytest.approx(((high - low).mean(), test["y"].between(low, high).mean()))


def noisy(seed, rows=400):
    rng = np.random.default_rng(seed)
    group = rng.choice(["calm", "wild"], rows)
    return pd.DataFrame({"y": rng.normal(size=rows) * np.where(group == "wild", 3, 1), "p": 0.0, "group": group})


def test_intervals_cover_at_their_level():
    given = card("regression", {"prediction": "p"}, calibration={"coverage": 0.8})
    found = [conformal(given, test=noisy(seed)) for seed in range(40)]
    assert np.mean([each.overall.coverage.value for each in found]) == pytest.approx(0.8, abs=0.015)
    assert {each.calibration_rows + each.overall.n for each in found} == {400}


def test_the_group_that_is_held_least_comes_first_and_small_ones_never():
    test = noisy(0, 4000)
    test.loc[:11, "group"] = "rare"
    test.loc[12:99, "group"] = "few"
    groups = conformal(card("regression", {"prediction": "p", "sensitive": "group"}), test=test).by_group
    assert [row.group["group"] for row in groups] == ["wild", "calm"]


@pytest.mark.parametrize(("tuned_on", "source"), [("train", "validation"), ("validation", "half")])
def test_a_validation_set_that_served_for_tuning_is_not_used(tuned_on, source):
    given = card(columns={"probability": "p"}, validation={"tuned_on": tuned_on})
    assert conformal(given, validation=scored(seed=1), test=scored()).calibrated_on == source


@pytest.mark.parametrize(
    ("rows", "reach", "level", "status"),
    [
        (3000, 1.96, 0.95, "passed"),
        (3000, 1.4, 0.95, "flagged"),
        (40, 1.8, 0.95, "inconclusive"),
        (3000, 1.4, None, "not_assessed"),
    ],
)
def test_the_models_own_intervals(rows, reach, level, status):
    test = pd.DataFrame({"y": np.random.default_rng(0).normal(size=rows), "p": 0.0, "low": -reach, "high": reach})
    given = card(
        "regression", {"prediction": "p", "lower": "low", "upper": "high"}, calibration={"interval_level": level}
    )
    record = record_of(given, only=["calibration"], test=test)
    assert check(record, "interval-undercoverage").status == status
    assert record.measure("interval_coverage").value == pytest.approx((test["y"].abs() <= reach).mean())
    assert all("95% intervals hold only 84%" in each.title for each in findings(record, "interval-undercoverage"))
