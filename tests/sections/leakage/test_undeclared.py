"""Leaks that the card does not declare: an entity, a date, and features chosen on all rows. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from auditor.sections.leakage.chapter import kinds_of_leakage
from auditor.sections.leakage.preprocessing_leakage import selected_with_test
from tests.sections.subscribers import severities
from tests.studies import card, findings, record_of, study_of


def audited(rows, features, model, **keys):
    train, test = rows[rows.index % 3 > 0], rows[rows.index % 3 == 0]
    test = test.assign(p=model.fit(train[features], train["y"]).predict(test[features]))
    described = card("regression", {"prediction": "p", "features": features}, **keys)
    return record_of(described, only=["design"], train=train, test=test)


def panel(entity_effect):
    rng = np.random.default_rng(0)
    owner = np.arange(900) // 6
    a, b, level = rng.normal(size=(3, 150))[:, owner]
    y = a + entity_effect * level + rng.normal(0, 0.5, 900)
    return pd.DataFrame({"k": owner, "a": a + rng.normal(0, 0.01, 900), "b": b + rng.normal(0, 0.01, 900), "y": y})


def test_an_entity_is_graded_by_what_it_is_worth_whatever_its_name():
    record = audited(panel(1), ["a", "b"], KNeighborsRegressor(3))
    assert severities(record, "undeclared-entity") == ["high"]
    on_new_entities = record.sections.design.undeclared_entities.suspects[0].cost.quick.second
    assert on_new_entities.value == pytest.approx(np.hypot(1, 0.5), rel=0.25)


@pytest.mark.parametrize(
    ("effect", "model", "keys"),
    [
        (0, KNeighborsRegressor(3), {}),
        (1, KNeighborsRegressor(3), {"deployment": {"new_entities": False}}),
    ],
)
def test_an_entity_that_flatters_nothing_is_no_fault(effect, model, keys):
    assert not severities(audited(panel(effect), ["a", "b"], model, **keys), "undeclared-entity")


def test_a_model_that_cannot_recognise_entities_is_not_charged_with_the_forests_loss():
    record = audited(panel(1), ["a", "b"], LinearRegression())
    assert "high" not in severities(record, "undeclared-entity")


@pytest.mark.parametrize(("wanders", "expected"), [(True, ["high"]), (False, ["low"])])
def test_a_date_is_graded_by_what_it_is_worth(wanders, expected):
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(900, 3))
    rows = pd.DataFrame(steps.cumsum(axis=0) if wanders else steps, columns=["a", "b", "y"])
    rows = rows.assign(y=rows["y"] + rows["a"], k=pd.date_range("2020-01-01", periods=900))
    assert severities(audited(rows, ["a", "b"], KNeighborsRegressor(3)), "undeclared-time") == expected


@pytest.mark.parametrize("name", ["day", "born", "k"])
def test_a_time_is_told_by_its_values_in_any_order(name):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(900, 3)).cumsum(axis=0), columns=["a", "b", "y"])
    rows = rows.assign(**{name: np.arange(900)}).sample(frac=1, random_state=0).reset_index(drop=True)
    asked = audited(rows, ["a", "b"], KNeighborsRegressor(3)).questions
    assert [each.columns for each in asked if each.code == "undeclared-time"] == [[name]]
    rows[name] = pd.Timestamp(2020, 1, 1) + pd.to_timedelta(rows[name], "D")
    assert severities(audited(rows, ["a", "b"], KNeighborsRegressor(3)), "undeclared-time") == ["high"]


def test_a_date_of_birth_is_no_fault_whatever_its_name():
    rng = np.random.default_rng(0)
    age = rng.uniform(18, 80, 900)
    rows = pd.DataFrame({"a": age, "y": ((age - 50) / 15) ** 2 + rng.normal(size=900)})
    rows["date"] = pd.Timestamp(2020, 1, 1) - pd.to_timedelta((365 * age).round(), "D")
    assert severities(audited(rows, ["a"], KNeighborsRegressor(20)), "undeclared-time") in ([], ["low"])


def markers(seed, chosen_on):
    """Return the 30 best of 3,000 columns of noise, by their correlation with the outcome on some rows."""
    rng = np.random.default_rng(seed)
    noise, y = pd.DataFrame(rng.normal(size=(450, 3000))).add_prefix("m"), pd.Series(rng.normal(size=450))
    seen = noise.index if chosen_on == "all" else noise.index[noise.index % 3 > 0]
    best = list(((y[seen] - y[seen].mean()) @ noise.loc[seen]).abs().nlargest(30).index)
    return noise[best].assign(y=y), best


def test_features_chosen_on_all_rows_are_asked_about_until_the_card_answers():
    rows, best = markers(0, "all")
    record = audited(rows, best, LinearRegression())
    (asked,) = [each for each in record.questions if each.code == "preprocessing-leakage"]
    assert asked.answered_by == "validation.features_selected_on" and len(asked.columns) > 20
    assert "open question" in next(each.note for each in kinds_of_leakage(record, []) if "selected" in each.name)
    answered = audited(rows, best, LinearRegression(), validation={"features_selected_on": "train"})
    assert not [each for each in answered.questions if each.code == "preprocessing-leakage"]


def test_overfitting_points_to_the_selection_first():
    rows, best = markers(0, "all")
    train, test = rows[rows.index % 3 > 0], rows[rows.index % 3 == 0]
    tree = DecisionTreeRegressor(random_state=0).fit(train[best], train["y"])
    record = record_of(card("regression", {}), only=["design"], model=tree, train=train, test=test)
    assert "chosen on all rows" in findings(record, "overfitting")[0].advice


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["chosen on training rows", "equal effects", "near copies"])
def test_honest_features_do_not_look_selected(kind, seed):
    rows, best = markers(seed, "train")
    rng = np.random.default_rng(seed)
    if kind != "chosen on training rows":
        noise = rng.normal(size=(450, 30)) if kind == "equal effects" else rng.normal(size=(450, 1))
        rows[best] = 0.15 * rows[["y"]].to_numpy() + noise + rng.normal(0, 0.05, (450, 30))
    train, test = rows[rows.index % 3 > 0], rows[rows.index % 3 == 0].assign(p=0.0)
    study = study_of(card("regression", {"prediction": "p", "features": best}), None, train=train, test=test)
    assert selected_with_test(study) is None


def test_a_dozen_named_entities_are_enough():
    rng = np.random.default_rng(0)
    town = np.arange(900) // 75
    a, b, y = rng.normal(size=(3, 12))[:, town] + rng.normal(0, 0.05, (3, 900))
    rows = pd.DataFrame({"k": [f"town {each}" for each in town], "a": a, "b": b, "y": y})
    assert severities(audited(rows, ["a", "b"], KNeighborsRegressor(3)), "undeclared-entity") == ["high"]


def test_a_size_that_fixes_only_other_forms_of_itself_is_no_entity():
    rng = np.random.default_rng(0)
    area = rng.integers(100, 300, 900)
    rows = pd.DataFrame({"area": area, "width": area**0.5, "inverse": 1 / area, "y": rng.normal(size=900)})
    assert not findings(audited(rows, ["area", "width", "inverse"], LinearRegression()), "undeclared-entity")
