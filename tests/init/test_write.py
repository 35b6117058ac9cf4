"""Starter cards for simulated studies whose roles are known. Each card is read back, and most are run."""

import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

import auditor
from auditor.card.declarations import Declarations
from auditor.card.read import read_card
from auditor.errors import InputError
from auditor.init import write_card

ROWS = 300
CARD = Path("cards/card.yaml")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    x = rng.normal(size=ROWS)
    return pd.DataFrame(
        {
            "visitID": [f"V-{number}" for number in rng.permutation(ROWS)],
            "Patient number": rng.integers(100, size=ROWS),
            "seen": pd.date_range("2024-01-01", periods=ROWS).strftime("%d/%m/%Y"),
            "smoker": rng.choice(["yes", "no"], ROWS),
            "relapse": np.where(rng.random(ROWS) < expit(2 * x - 1), "yes", "no"),
            "insured": rng.choice(["yes", "no"], ROWS),
            "x": x,
            "Age": rng.integers(18, 90, ROWS),
            "account_age": rng.integers(9, size=ROWS),
        }
    )


def start(test, train=None, model=None, **options):
    """The card that is written, and the summary."""
    test.to_csv("test.csv", index=False, header="header" not in options)
    if train is not None:
        train.to_csv("train.csv", index=False, header="header" not in options)
        options["train"] = Path("train.csv")
    if model is not None and not isinstance(model, str):
        (model,) = joblib.dump(model, "model.joblib")
    summary = write_card(CARD, test=Path("test.csv"), model=model, trust=True, **options)
    file = read_card(CARD)
    assert file.mistakes == []
    return file.card, summary


def measured(metric):
    measures = auditor.audit(CARD, trust_model=True, only=["performance"]).measures
    return measures.query("metric == @metric and subject == 'model' and dataset == 'test' and group.str.len() == 0")[
        "value"
    ].iloc[0]


def test_the_model_picks_its_target_among_columns_with_the_same_labels(people):
    model = LogisticRegression().fit(people[["x", "Age"]], people["relapse"])
    card, summary = start(people, model=model)
    columns = card.columns
    assert (card.task, columns.target, columns.positive) == ("binary", "relapse", "yes")
    assert (columns.id, columns.entity, columns.time) == ("visitID", "Patient number", "seen")
    assert (columns.sensitive, card.model.path, card.data.test.path) == (["Age"], "../model.joblib", "../test.csv")
    assert "target: relapse  # guess: " in CARD.read_text()
    assert summary.endswith("--trust-model")
    expected = roc_auc_score(people["relapse"], model.decision_function(people[["x", "Age"]]))
    assert measured("roc_auc") == pytest.approx(expected)


@pytest.mark.parametrize("coded_as_one", ["ill", "not ill"])
def test_numbered_classes_are_decoded(people, coded_as_one):
    people["relapse"] = people["relapse"].map({"yes": "ill", "no": "not ill"})
    model = LogisticRegression().fit(people[["x"]], (people["relapse"] == coded_as_one).astype(int))
    card, _ = start(people[["relapse", "x"]], model=model)
    assert (card.columns.positive, card.model.classes[1]) == ("ill", coded_as_one)
    assert measured("roc_auc") == pytest.approx(roc_auc_score(people["relapse"] == "ill", people["x"]))


def test_three_numbered_classes_are_decoded(people):
    table = pd.DataFrame(
        {"x": people["x"], "size": pd.cut(people["x"], 3, labels=["small", "big", "huge"]).astype(str)}
    )
    codes = pd.factorize(table["size"], sort=True)[0]
    model = LogisticRegression().fit(table[["x"]], codes)
    assert start(table, model=model)[0].task == "multiclass"
    assert measured("accuracy") == pytest.approx(model.score(table[["x"]], codes))


def test_a_booster_that_does_not_name_its_classes(people):
    import xgboost

    codes = np.digitize(people["x"], [-0.5, 0.5])
    settings = {"objective": "multi:softprob", "num_class": 3, "nthread": 1}
    xgboost.train(settings, xgboost.DMatrix(people[["x"]], codes), 3).save_model("booster.json")
    card, _ = start(people.assign(band=np.array(["a", "b", "c"])[codes]), model="booster.json")
    assert (card.task, card.columns.target) == ("multiclass", "band")
    assert measured("accuracy") > 0.95


def test_few_whole_numbers_with_fractional_predictions_are_amounts(people):
    card, _ = start(pd.DataFrame({"stars": people["x"].round().clip(-2, 2) + 3, "predicted": people["x"] + 3}))
    assert (card.task, card.columns.prediction) == ("regression", "predicted")


def test_other_spellings_are_left_to_a_person(people):
    train = people[["x"]].assign(income=people["relapse"].map({"yes": ">50K", "no": "<=50K"}))
    model = LogisticRegression().fit(train[["x"]], train["income"])
    _, summary = start(train.assign(income=train["income"] + "."), train, model, header=["x", "income"])
    assert "'>50K.'" in summary
    with pytest.raises(InputError, match=r"columns\.labels"):
        measured("roc_auc")
    CARD.write_text(CARD.read_text().replace("# labels:", "labels:"))
    assert measured("roc_auc") > 0.8


def test_a_total_is_told_from_its_parts(people):
    table = people[["x"]].assign(small=people["Age"] / 9, large=50 + 9 * people["x"] + people["account_age"] * 9)
    table.insert(1, "total", table["small"] + table["large"])
    card, _ = start(table, model=LinearRegression().fit(table[["x"]], table["total"]))
    assert (card.task, card.columns.target) == ("regression", "total")


def test_a_model_without_names_gets_the_remaining_columns(people):
    table = people[["visitID", "x", "Age", "relapse"]]
    card, _ = start(table, model=LogisticRegression().fit(table[["x", "Age"]].to_numpy(), table["relapse"]))
    assert card.columns.features == ["x", "Age"]
    assert measured("roc_auc") > 0.8


def test_too_many_columns_for_a_model_without_names(people):
    model = LogisticRegression().fit(people[["x"]].to_numpy(), people["relapse"])
    card, summary = start(people, model=model, target="relapse")
    assert (card.columns.target, card.columns.features) == ("relapse", None)
    assert "does not name its 1 inputs" in summary


def test_a_function_is_found_from_the_cards_folder(people):
    Path("scoring.py").write_text("def risk(rows):\n    return rows['x']\n")
    card, _ = start(people[["x", "relapse"]], model="scoring:risk")
    assert (card.model.name, card.model.path) == ("scoring", "../scoring:risk")
    assert measured("roc_auc") > 0.8


@pytest.mark.parametrize(
    ("name", "key", "make"),
    [
        ("relapse_probability", "probability", expit),
        ("riskScore", "score", lambda x: (100 * x).round()),
        ("y_pred", "prediction", lambda x: np.where(x > 0.5, "yes", "no")),
    ],
)
def test_stored_predictions(people, name, key, make):
    card, _ = start(people.assign(**{name: make(people["x"])}))
    assert (card.columns.target, getattr(card.columns, key), card.columns.stored) == ("relapse", name, [name])
    assert measured("balanced_accuracy" if key == "prediction" else "roc_auc") > 0.7


def test_a_probability_for_each_class(people):
    card, _ = start(
        pd.DataFrame({"label": people["relapse"], "p_no": expit(-people["x"]), "p_yes": expit(people["x"])})
    )
    assert card.columns.probability == {"no": "p_no", "yes": "p_yes"}
    assert measured("roc_auc") > 0.8


def test_without_model_or_predictions_it_says_what_to_add(people):
    card, summary = start(people, target="relapse")
    assert card.columns.stored == []
    assert "There is nothing to audit yet" in summary
    assert "# probability: COLUMN" in CARD.read_text()


def test_outcomes_that_only_the_training_set_has(people):
    train = people[["x", "relapse"]]
    card, _ = start(train[["x"]], train, LogisticRegression().fit(train[["x"]], train["relapse"]))
    assert (card.columns.target, card.columns.positive) == ("relapse", "yes")
    assert 0 < measured("selection_rate") < 1


def test_ambiguous_dates_are_settled_by_the_other_table(people):
    people = people.assign(risk=expit(people["x"]))
    card, _ = start(people[31:43], people[:31], target="relapse")
    assert (card.columns.time, card.columns.time_format) == ("seen", "%d/%m/%Y")


def test_a_few_dates_are_not_taken_for_classes(people):
    table = people[["seen", "relapse"]].assign(
        seen=np.resize(people["seen"][:30], ROWS), risk=expit(people["Age"] / 99)
    )
    assert start(table)[0].columns.target == "relapse"


def test_dates_that_nothing_settles_are_not_guessed(people):
    card, summary = start(people[:12].assign(risk=expit(people["x"])), target="relapse")
    assert card.columns.time is None
    assert "day first or month first" in summary


def test_a_date_that_is_written_as_missing(people):
    people.loc[[3, 200], "seen"] = "n/a"
    assert start(people, target="relapse")[0].columns.time == "seen"


def test_codes_and_long_text_are_no_dates(people):
    table = people[["relapse"]].assign(order=[f"2024-{n:05}" for n in range(ROWS)], note="seen on 12 May 2024. " * 9)
    columns = start(table, target="relapse")[0].columns
    assert (columns.time, columns.id) == (None, "order")


def test_a_large_parquet_set_is_read_in_part(people, monkeypatch):
    monkeypatch.setattr("auditor.init.write.MAX_CELLS", 200)
    table = people[["relapse"]].assign(risk=expit(people["x"])).sort_values("relapse", ignore_index=True)
    table.to_parquet("test.parquet", row_group_size=30)
    summary = write_card(CARD, test=Path("test.parquet"))
    card = read_card(CARD).card
    assert "rest on 90 of the 300 rows of test.parquet" in summary
    assert (card.task, card.columns.positive, card.columns.probability) == ("binary", "yes", "risk")


def weekly_sales(stores):
    """The history, and the last four weeks."""
    weeks = pd.date_range("2024-01-01", periods=60, freq="7D")
    sales = pd.MultiIndex.from_product([stores, weeks], names=["store", "week"]).to_frame(index=False)
    sales["units"] = np.random.default_rng(0).poisson(50, len(sales))
    return sales[sales["week"] < weeks[-4]], sales[sales["week"] >= weeks[-4]]


def test_a_forecast_whose_history_is_read_in_part(monkeypatch):
    monkeypatch.setattr("auditor.init.write.MAX_CELLS", 1000)
    past, coming = weekly_sales(range(40))
    past.to_parquet("train.parquet", row_group_size=100)
    coming.assign(forecast=50.5).to_parquet("test.parquet")
    write_card(CARD, test=Path("test.parquet"), train=Path("train.parquet"))
    card = read_card(CARD).card
    assert (card.task, card.columns.series) == ("forecast", "store")


def test_a_forecast():
    past, coming = weekly_sales(["north", "south"])
    card, _ = start(coming.assign(lo_95=35, forecast=50.5, hi_95=65), past)
    columns = card.columns
    assert (card.task, columns.target, columns.series, columns.time) == ("forecast", "units", "store", "week")
    assert (columns.prediction, columns.lower, columns.upper) == ("forecast", "lo_95", "hi_95")
    assert card.evaluation.season == 52
    assert measured("mae") == pytest.approx((coming["units"] - 50.5).abs().mean())


def test_a_ranking():
    run = pd.DataFrame({"qid": [1, 1, 2, 2], "doc": list("abab"), "score": [2.5, 1, 3, 4], "relevance": [1, 0, 2, 0]})
    card, _ = start(run)
    assert (card.task, card.columns.query, card.columns.score) == ("ranking", "qid", "score")
    assert measured("mrr") == pytest.approx(0.75)


@pytest.mark.parametrize("name", ["null", "a: b", "#1, [x]", "女性", 'say "hi" \\', "two\nlines", "a\u2028b", "1.10"])
def test_odd_names_survive(people, name):
    card, _ = start(pd.DataFrame({name: people["relapse"], "risk": expit(people["x"]), f"{name} 2": 1}), target=name)
    assert card.columns.target == name


def test_every_offered_line_is_valid_once_it_is_used(people):
    start(people, target="relapse")
    CARD.write_text(re.sub(r"(?m)^( *)# (?=[a-z_]+: )", r"\1", CARD.read_text()))
    file = read_card(CARD)
    assert (file.mistakes, file.card.decision.threshold) == ([], 0.5)
    assert all(f"\n{key}:" in CARD.read_text() for key in Declarations.model_fields)


def test_a_card_is_never_overwritten(people):
    start(people)
    before = CARD.read_text()
    with pytest.raises(InputError, match="never overwritten"):
        start(people, target="smoker")
    assert CARD.read_text() == before


def test_refusals_write_nothing(people):
    with pytest.raises(InputError, match="Did you mean 'relapse'"):
        start(people, target="relaps")
    with pytest.raises(InputError, match="Name it with --target"):
        start(people[["visitID"]])
    people[["smoker", "x", "Age"]].to_csv("bare.csv", header=False, index=False)
    with pytest.raises(InputError, match="seems to have no header"):
        write_card(CARD, test=Path("bare.csv"))
    assert not CARD.exists()


def test_a_formula_names_its_own_outcome_beside_a_column_of_its_logarithm(people):
    formulas = pytest.importorskip("statsmodels.formula.api")
    logged = 6 + people["x"] / 2 + np.random.default_rng(1).normal(0, 0.2, ROWS)
    table = people[["x"]].assign(wage=np.exp(logged), lwage=logged)
    model = formulas.ols("np.log(wage) ~ x", table).fit()
    card, _ = start(table, model=model)
    assert card.columns.target == "wage"
    assert measured("mae") == pytest.approx((table["wage"] - np.exp(model.fittedvalues)).abs().mean())


def test_an_indicator_of_one_protected_group_is_sensitive(people):
    flags = dict.fromkeys(["black", "female", "is_hispanic", "black_friday", "white_cells"], people["Age"] % 2)
    card, _ = start(
        people[["x", "relapse"]].assign(**flags), model=LogisticRegression().fit(people[["x"]], people["relapse"])
    )
    assert list(card.columns.sensitive) == ["black", "female", "is_hispanic"]
