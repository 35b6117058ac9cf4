import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.sections.drift.customers import FEATURES, column, customers, drift_of, with_outcomes
from tests.studies import card, check, findings, record_of


def test_psi_and_distances_equal_their_textbook_values():
    train, test = customers(seed=1), customers(seed=2, spend=0.6)
    test.loc[:599, "plan"] = "max"
    record = drift_of(train=train, test=test)

    edges = [-np.inf, *np.quantile(train["spend"], np.arange(1, 10) / 10, method="higher"), np.inf]
    p, q = (np.histogram(table["spend"], edges)[0] / len(table) for table in (train, test))
    spend = column(record, "spend")
    assert spend.psi.value == pytest.approx(((q - p) * np.log(q / p)).sum(), rel=0.01)
    assert spend.distance == pytest.approx(
        wasserstein_distance(train["spend"], test["spend"]) / train["spend"].std(), rel=0.01
    )
    assert spend.after == pytest.approx(test["spend"].mean())
    moved = test["plan"].value_counts(normalize=True) - train["plan"].value_counts(normalize=True)
    assert column(record, "plan").distance == pytest.approx(moved.abs().sum() / 2)
    assert column(record, "plan").level == "max"


@pytest.mark.parametrize("seed", range(4))
def test_a_shift_of_six_tenths_of_a_deviation_is_found(seed):
    record = drift_of(train=customers(seed=seed), test=customers(seed=seed + 50, spend=0.6))
    (found,) = findings(record, "covariate-shift")
    assert (found.severity, found.columns) == ("medium", ["spend"])


def test_the_same_values_in_another_order_have_not_changed_shape():
    train = customers(seed=1)
    for seed in range(4):
        assert not column(drift_of(train=train, test=train.sample(frac=1, random_state=seed)), "spend").reshaped


def test_a_sure_but_trivial_shift_passes_unless_the_card_lowers_the_limit():
    tables = {"train": customers(20_000, 1), "test": customers(20_000, 2, spend=0.15)}
    record = drift_of(**tables)
    assert column(record, "spend").is_significant
    assert check(record, "covariate-shift").status == "passed"
    assert findings(drift_of(keys={"limits": {"covariate-shift": 0.01}}, **tables), "covariate-shift")


@pytest.mark.parametrize("rows", [30, 100, 600])
def test_small_samples_and_many_levels_raise_nothing(rows):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        train, test = (
            customers(size, seed + size).assign(plan=rng.integers(0, 150, size).astype(str)) for size in (1000, rows)
        )
        record = drift_of(train=train, test=test)
        assert not record.findings
        assert rows > 30 or check(record, "covariate-shift").status == "inconclusive"


def test_few_entities_with_many_rows_raise_nothing():
    def visits(seed):
        people = customers(20, seed).assign(person=[f"{seed}-{each}" for each in range(20)])
        return people.loc[people.index.repeat(100)]

    for seed in range(5):
        record = drift_of({"entity": "person"}, train=visits(seed), test=visits(seed + 9))
        assert column(record, "spend").psi.value > 0.25
        assert not record.findings


def test_weights_count_as_repeated_rows():
    train, test = customers(seed=1), customers(seed=2).assign(w=lambda t: 1 + 3 * (t["plan"] == "max"))
    weighted = drift_of({"weight": "w"}, train=train.assign(w=1), test=test)
    repeated = drift_of(train=train, test=test.loc[test.index.repeat(test["w"])])
    assert column(weighted, "plan").psi.value == pytest.approx(column(repeated, "plan").psi.value)


def test_new_blanks_are_reported_and_no_row_is_dropped():
    test = customers(seed=2)
    record = drift_of(train=customers(seed=1), test=test.assign(visits=test["visits"].mask(test.index % 5 < 2)))
    (found,) = findings(record, "covariate-shift")
    assert "“visits” went from 0% to 40% blank" in found.message
    assert record.study.sets["test"].rows == len(test)


def test_a_new_category_is_named_only_if_enough_people_have_it():
    test = customers(seed=2)
    test.loc[:89, "plan"], test.loc[90, "plan"] = "trial", "one of a kind"
    record = drift_of(train=customers(seed=1), test=test)
    new = column(record, "plan").new
    assert (new.count, new.examples, new.share) == (2, ["trial"], pytest.approx(91 / 3000))
    assert findings(record, "covariate-shift")
    assert "one of a kind" not in record.model_dump_json()


def test_a_constant_that_starts_to_vary_is_a_shift():
    record = drift_of(train=customers(seed=1).assign(visits=0), test=customers(seed=2))
    assert findings(record, "covariate-shift")[0].columns == ["visits"]


def test_clocks_and_identifiers_are_no_news():
    def stamped(table, first):
        return table.assign(
            ticket=first + np.arange(len(table)),
            code=[f"X{first + each}" for each in range(len(table))],
            age_of_shop=(table["seen"] - pd.Timestamp("2020-01-01")).dt.days / 365,
            order_month=table["seen"].dt.month_name(),
            opened=table["seen"].dt.strftime("%d/%m/%Y"),
            Year=table["seen"].dt.year,
        )

    added = ["ticket", "code", "age_of_shop", "order_month", "opened", "Year", "seen"]
    train, test = stamped(customers(seed=1, start="2023-01-01"), 0), stamped(customers(seed=2, days=60), 5000)
    record = drift_of({"features": [*FEATURES, *added], "time": "seen"}, train=train, test=test)
    assert list(record.sections.drift.inputs[0].left_out) == added
    assert check(record, "covariate-shift").status == "passed"
    assert record.sections.drift.separation[0].auc.low < 0.5


def test_the_classifier_sees_a_shift_that_lies_in_no_single_column():
    def tied(seed, sign):
        table = customers(seed=seed)
        return table.assign(visits=sign * table["spend"] + np.random.default_rng(seed + 9).normal(size=len(table)))

    record = drift_of(train=tied(1, 1), test=tied(2, -1))
    assert not findings(record, "covariate-shift")
    assert record.sections.drift.separation[0].auc.low > 0.75


def test_inputs_are_compared_even_if_the_model_refuses_them():
    train, later = customers(seed=1), customers(seed=3)
    later.loc[:899, "plan"] = "trial"
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["plan"])), LogisticRegression())
    model.fit(train[["plan"]], train["y"])
    record = record_of(card(), only=["drift"], model=model, test=customers(seed=2), monitoring=later)
    assert findings(record, "covariate-shift")[0].columns == ["plan"]
    assert any("fails on rows" in each.reason for each in record.omissions)


def test_without_features_only_the_predictions_and_the_outcome_are_judged():
    later = customers(seed=3, spend=0.8)
    record = record_of(card(columns={"probability": "p"}), only=["drift"], test=customers(), monitoring=later)
    assert check(record, "covariate-shift").status == "not_assessed"
    assert {each.code for each in record.findings} == {"prediction-shift", "prevalence-shift"}


def test_a_fall_in_prevalence_is_found_with_its_shares():
    train, test = customers(seed=1), customers(seed=2)
    test = test[(test["y"] == 0) | (test.index % 2 == 0)]
    record = drift_of(train=train, test=test)
    (shift,) = record.sections.drift.outcomes
    assert (shift.before.value, shift.after.value) == pytest.approx((train["y"].mean(), test["y"].mean()))
    assert "less common" in findings(record, "prevalence-shift")[0].title


def test_the_class_that_moved_is_named():
    def graded(seed, shares):
        table = customers(seed=seed)
        return table.assign(y=np.random.default_rng(seed).choice(list("abc"), len(table), p=shares), p=lambda t: t["y"])

    record = drift_of(task="multiclass", train=graded(1, [0.45, 0.45, 0.1]), test=graded(2, [0.4, 0.4, 0.2]))
    assert "“c” is more common" in findings(record, "prevalence-shift")[0].title


def test_a_moved_mean_is_measured_in_deviations():
    train, test = (
        customers(seed=seed).assign(y=lambda t, by=by: 10 * t["spend"] + by) for seed, by in [(1, 0), (2, 5)]
    )
    record = drift_of(task="regression", train=train, test=test)
    assert record.sections.drift.outcomes[0].size == pytest.approx(0.5, abs=0.08)
    assert findings(record, "prevalence-shift")[0].severity == "low"


def test_odd_columns_raise_nothing():
    def odd(seed):
        table = with_outcomes(customers(200, seed))
        return table.assign(
            empty=np.nan, one=1, wild=table["spend"].mask(table.index % 7 == 0, np.inf), on=table["y"] > 0
        )

    names = ["empty", "one", "wild", "on", "plan"]
    record = drift_of({"features": names}, train=odd(1), test=odd(2), monitoring=odd(3).assign(plan=None))
    assert column(record, "empty").psi.value == column(record, "one").psi.value == 0
    assert [each.columns for each in findings(record, "covariate-shift")] == [["plan"]]


@pytest.mark.parametrize("written", ["%Y/%m/%d", "%Y.%m.%d %H:%M", "%m/%d/%y"])
def test_dates_are_left_out_however_they_are_written(written):
    tables = {"train": customers(600, 1, "2023-01-01", 20), "test": customers(600, 2, days=20)}
    tables = {role: table.assign(opened=table["seen"].dt.strftime(written)) for role, table in tables.items()}
    assert drift_of({"features": ["spend", "opened"]}, **tables).sections.drift.inputs[0].left_out == {
        "opened": "clock"
    }


@pytest.mark.parametrize(("columns", "known"), [({"entity": "person"}, 20), ({"weight": "w"}, 2)])
def test_the_mean_of_a_few_people_is_not_shown(columns, known):
    train, test = (customers(seed=seed).assign(person=lambda t: t.index // 20, w=1) for seed in (1, 2))
    test.loc[known:, "spend"], test.loc[: known - 1, "w"] = np.nan, 50
    spend = column(drift_of(columns, train=train, test=test), "spend")
    assert (spend.after, spend.distance) == (None, None)
