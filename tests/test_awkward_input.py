"""Whole audits of awkward input: each is right and complete, or refused with its place."""

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import auditor
from auditor import InputError
from auditor.card.read import read_card
from auditor.report.documents import render
from tests.studies import card, findings, record_of, scored

COLUMNS = {"probability": "p", "features": ["x"], "sensitive": ["g"], "time": "seen_on"}
DAYS = pd.date_range("2024-01-01", periods=200)


def table(seed=0, **changes):
    rng = np.random.default_rng(seed)
    return (
        scored(200, seed).assign(x=rng.normal(size=200), g=rng.choice(["a", "b"], 200), seen_on=DAYS).assign(**changes)
    )


def refusal(columns=None, task="binary", tables=None, **keys):
    with pytest.raises(InputError) as caught:
        auditor.audit(card(task, COLUMNS | (columns or {}), **keys), only=["data"], **(tables or {"test": table()}))
    return str(caught.value)


@pytest.mark.parametrize(
    "changes",
    [
        {"p": 0.3},
        {"x": np.nan, "g": None},
        {"x": np.inf},
        {"key": b"\xff"},
        {"seen_on": DAYS.tz_localize("Asia/Tokyo")},
    ],
    ids=lambda changes: " and ".join(changes),
)
def test_an_odd_column_stops_nothing(changes):
    test = table(**changes)
    record = record_of(card(columns=COLUMNS), only=None, train=table(1), test=test, monitoring=table(2, g="c"))
    assert record.measure("roc_auc").value == pytest.approx(roc_auc_score(test["y"], test["p"]))
    assert not render(record, ["html"]).problems


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_handful_of_rows(rows):
    test = table().head(rows)
    record = record_of(card(columns=COLUMNS), only=None, test=test)
    assert record.measure("brier").value == pytest.approx(((test["y"] - test["p"]) ** 2).mean())
    assert not render(record, ["html"]).problems


@pytest.mark.parametrize("first", [45292, 1_704_067_200, 1_704_067_200_000])
def test_day_numbers_and_unix_times_are_dates(first):
    test = table(seen_on=first + np.arange(200) * (1 if first < 1e5 else first // 19723))
    record = record_of(card(columns=COLUMNS), test=test)
    assert record.study.sets["test"].period == ("2024-01-01", "2024-07-18")


def test_a_word_among_a_features_numbers_is_reported():
    test = table(x=lambda rows: rows["x"].astype(str).mask(rows.index == 3, "about 4"))
    (found,) = findings(record_of(card(columns=COLUMNS), only=["data"], test=test), "unusable-column")
    assert "x has words among its numbers in 1 test row" in found.message


def test_settings_that_have_no_meaning_are_refused():
    assert "(fairness.reference.g): 'c' is no group of 'g'" in refusal(fairness={"reference": {"g": "c"}})
    assert "(fairness.bands.g): 'g' does not hold numbers" in refusal(fairness={"bands": {"g": [1]}})
    assert "'y' is the outcome" in refusal({"segments": ["y"]})
    assert "holds dates here" in refusal(tables={"train": table(seen_on=7), "test": table()})
    amounts = {"probability": None, "prediction": "p"}
    assert "no meaning for a regression" in refusal(amounts, "regression", fairness={"criterion": "equal_opportunity"})
    assert "(baselines[0].score)" in refusal(amounts, "regression", baselines=[{"name": "old", "score": "x"}])


def test_what_cannot_be_scored_is_refused_at_once():
    model = LogisticRegression().fit(table()[["x"]], table()["y"])
    assert "50 is no probability" in refusal(tables={"model": model, "test": table(p=50)})
    unscorable = {"model": model, "test": table(), "validation": table(x=np.inf)}
    assert "the validation table: The model raised" in refusal(tables=unscorable)


@pytest.mark.parametrize("values", [np.arange(200), DAYS], ids=["numbers", "dates"])
def test_a_group_column_may_be_text_in_another_set(values):
    train = table(1, g=values.astype(str)).replace({"g": {"0": "unknown", "2024-01-01": "unknown"}})
    record = record_of(card(columns=COLUMNS), only=["subgroups"], train=train, test=table(g=values))
    assert sum(each.rows for each in record.sections.subgroups.representation.shares if each.dataset == "train") == 199


def test_unknown_keys_and_mistyped_columns_come_together():
    message = refusal({"sensitive": ["gg"], "wieght": "x"}, purpos="None.")
    assert all(hint in message for hint in ("Did you mean 'g'", "Did you mean 'weight'", "Did you mean 'purpose'"))


def test_a_colour_needs_no_quotes(tmp_path):
    (tmp_path / "card.yaml").write_text(yaml.safe_dump(card()) + "document:\n  colour: #00594c\n")
    assert read_card(tmp_path / "card.yaml").card.document.colour == "#00594c"


def test_a_card_of_too_many_values_is_refused(tmp_path):
    (tmp_path / "card.yaml").write_text("- 1\n" * 200_000)
    with pytest.raises(InputError, match="limit of 25,000 keys and values"):
        read_card(tmp_path / "card.yaml")
