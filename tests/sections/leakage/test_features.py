import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import LinearRegression

from auditor.study.identifiers import is_counter
from tests.sections.subscribers import FEATURES, NUMBERS, audited, fitted, serious, sets, severities
from tests.studies import check, findings

LEAKS = {
    "alone": lambda y, rng: y + rng.normal(0, 0.25, len(y)),
    "blank": lambda y, rng: np.where(rng.random(len(y)) < np.where(y, 0.95, 0.03), np.nan, rng.normal(size=len(y))),
    "category": lambda y, rng: np.where(y * rng.random(len(y)) > 0.6, "gone", rng.choice(["new", "old"], len(y))),
}


def with_feature(values, **options):
    train, test = sets()
    rng = np.random.default_rng(0)
    for table in (train, test):
        table["extra"] = values(table["y"].to_numpy(), rng)
    return audited(train, test, {"features": [*FEATURES, "extra"]}, **options)


@pytest.mark.parametrize("how", LEAKS)
def test_a_feature_that_gives_the_outcome_away_is_found(how):
    record = with_feature(LEAKS[how])
    (leak,) = record.sections.design.giveaways.giveaways
    assert (leak.columns, leak.how, severities(record, "target-leakage")) == (["extra"], how, ["high"])


def test_an_amount_that_only_one_outcome_has_is_found():
    record = with_feature(lambda y, rng: y * (rng.random(len(y)) < 0.5) * rng.exponential(size=len(y)))
    assert record.sections.design.giveaways.giveaways[0].condition == "differs from its usual value"


def test_a_strong_feature_is_no_leak():
    assert not findings(with_feature(lambda y, rng: y + rng.normal(0, 0.5, len(y))), "target-leakage")


@pytest.mark.parametrize(("load", "task"), [(load_breast_cancer, "binary"), (load_iris, "multiclass")])
def test_an_easy_task_is_no_leak(load, task):
    rows = load(as_frame=True).frame.rename(columns={"target": "y"})
    model = fitted(rows[::2], features=list(rows.columns[:-1]))
    assert serious(audited(rows[::2], rows[1::2], model=model, task=task)) in ([], ["small-test-set"])


def test_the_terms_of_a_difference_are_named():
    train, test = sets()
    for table in (train, test):
        table["y"] = table["a"] + table["d"]
        table["gross"] = 50 * table["b"] + table["y"]
        table["costs"] = 50 * table["b"]
    model = fitted(train, LinearRegression(), ["c", "gross", "costs", "tier"])
    (finding,) = findings(audited(train, test, model=model, task="regression"), "target-leakage")
    assert finding.columns == ["gross", "costs"]


def test_a_very_good_linear_model_is_no_leak():
    train, test = sets()
    for table in (train, test):
        table["y"] = 3 * table["a"] - 2 * table["b"] + table["c"] + table["d"] / 10
    assert not serious(audited(train, test, model=fitted(train, LinearRegression(), NUMBERS[:3]), task="regression"))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (lambda y, rng: rng.permutation(10 * len(y))[: len(y)], ["medium"]),
        (lambda y, rng: [f"K{each:x}" for each in rng.integers(2**40, size=len(y))], ["medium"]),
        (lambda y, rng: [f"INV {each:07}" for each in rng.integers(10**7, size=len(y))], ["medium"]),
        (lambda y, rng: rng.lognormal(11, 0.6, len(y)).round(), []),
        (lambda y, rng: [f"note {each}" for each in range(len(y))], []),
    ],
    ids=["numbers handed out", "codes", "spaced codes", "incomes", "free text"],
)
def test_identifiers_are_told_from_measurements(values, expected):
    assert severities(with_feature(values), "identifier-feature") == expected


def test_whole_measurements_are_never_taken_for_a_counter():
    rng = np.random.default_rng(0)
    sizes = [(rows, spread) for rows in (30, 100, 1000) for spread in (10, 100, 1e3, 1e4, 1e5) for _ in range(100)]
    assert not any(is_counter(rng.normal(0, spread, rows).round()) for rows, spread in sizes)


def test_a_late_feature_is_known_only_from_the_card():
    record = audited(*sets(), {"known_after_prediction": ["a", "day"]})
    late = record.sections.design.late
    assert findings(record, "late-feature")[0].columns == ["a"]
    assert late.reference_without.high < late.reference_with.value
    assert check(audited(*sets(200)), "late-feature").status == "not_assessed"
    assert check(audited(*sets(200), {"known_after_prediction": []}), "late-feature").status == "passed"


def test_a_date_after_the_prediction_is_pointed_out():
    train, test = (table.assign(closed=table["day"] + np.timedelta64(9, "D")) for table in sets(300))
    assert severities(audited(train, test, {"time": "day", "features": ["a", "closed"]}), "late-feature") == ["low"]


def test_two_leaks_do_not_vouch_for_each_other():
    train, test = sets()
    rng = np.random.default_rng(0)
    for table in (train, test):
        table["state"] = LEAKS["category"](table["y"].to_numpy(), rng)
        table["refund"] = table["y"] + rng.normal(0, 0.31, len(table))
    record = audited(train, test, {"features": [*FEATURES, "state", "refund"]})
    assert severities(record, "target-leakage") == ["high", "high"]


def test_a_category_at_the_far_end_of_an_honest_signal_is_no_leak():
    record = with_feature(lambda y, rng: np.where(y + rng.normal(0, 0.75, len(y)) > 1.6, "top", "rest"))
    assert not findings(record, "target-leakage")


@pytest.mark.parametrize(("mistakes", "expected"), [(0.05, ["high"]), (0.2, [])])
def test_a_copy_of_the_outcome_with_few_mistakes_is_found(mistakes, expected):
    record = with_feature(lambda y, rng: y ^ (rng.random(len(y)) < mistakes))
    assert severities(record, "target-leakage") == expected


@pytest.mark.parametrize(
    ("task", "values", "expected"),
    [
        ("regression", lambda y, noise: y + 0.25 * noise, ["alone"]),
        ("regression", lambda y, noise: y + 0.5 * noise, []),
        ("regression", lambda y, noise: np.where(y > 0.5, np.nan, noise), ["blank"]),
        ("regression", lambda y, noise: np.where(y + 2 * noise > 1, np.nan, noise), []),
        ("multiclass", lambda y, noise: np.where((y == 0) ^ (noise > 1.9), np.nan, 1), ["blank"]),
    ],
)
def test_leaks_of_a_number_or_of_one_class_are_found(task, values, expected):
    train, test = sets()
    rng = np.random.default_rng(0)
    for table in (train, test):
        table["y"] = rng.normal(size=len(table)) if task == "regression" else rng.integers(0, 5, len(table))
        table["p"], table["extra"] = table["y"].to_numpy()[::-1], values(table["y"], rng.normal(size=len(table)))
    record = audited(train, test, {"features": [*FEATURES, "extra"]}, task=task)
    assert [each.how for each in record.sections.design.giveaways.giveaways] == expected


def test_numbers_that_name_a_row_or_an_entity_are_identifiers():
    train, test = sets()
    rng = np.random.default_rng(0)
    for start, table in ((0, train), (1000, test)):
        table["who"] = table["member"] = start + rng.integers(0, 300, len(table))
        table["height"] = rng.normal(170, 10, 1300).round()[table["who"]]
        table["code"] = rng.integers(10**7, 10**8, len(table))
        table["views_no"] = rng.lognormal(15, 1, len(table)).round()
        table["seconds"] = rng.integers(16 * 10**8, 17 * 10**8, len(table))
    columns = {"entity": "who", "features": ["a", "member", "height", "code", "views_no", "seconds"]}
    assert findings(audited(train, test, columns), "identifier-feature")[0].columns == ["member", "code"]
    assert severities(audited(train, test, {"features": ["a", "views_no"]}), "identifier-feature") == ["low"]


@pytest.mark.parametrize(("by_kind", "expected"), [(True, []), (False, ["high"])])
def test_blanks_that_another_feature_explains_are_no_leak(by_kind, expected):
    train, test = sets()
    for table in (train, test):
        table["y"] = table["p"] = table["a"] + 3 * (table["tier"] == "gold")
        table["extra"] = table["b"].mask(table["tier"] == "gold" if by_kind else table["y"] > 1)
    record = audited(train, test, {"features": ["tier", "extra"]}, task="regression")
    assert severities(record, "target-leakage") == expected


def test_a_date_in_another_time_zone_is_no_later():
    train, test = sets(300)
    for table in (train, test):
        hours_later = table["day"] + np.timedelta64(13, "h")
        table["logged"] = hours_later.dt.tz_localize("UTC").dt.tz_convert("Pacific/Auckland")
    assert not audited(train, test, {"time": "day", "features": ["a", "logged"]}).sections.design.late.later_dates
