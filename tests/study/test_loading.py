import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LinearRegression, LogisticRegression

import auditor
from auditor import InputError
from tests.studies import card, record_of, scored, study_of

STORED = {"probability": "p"}


def written(folder, content, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "card.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return folder / "card.yaml"


def test_blank_outcomes_and_predictions_are_excluded_and_counted():
    table = pd.DataFrame({"y": [1, 0, 1, None, 0, 1], "p": [0.9, 0.2, 0.6, 0.5, 0.4, None]})
    record = record_of(card(columns=STORED), test=table)
    assert (record.measure("prevalence").value, record.measure("prevalence").n) == (0.5, 4)
    assert [(row.reason, row.rows) for row in record.study.sets["test"].excluded] == [
        ("The outcome is blank", 1),
        ("The prediction is blank", 1),
    ]


def test_outcomes_that_are_not_ripe_are_excluded():
    table = scored(10).assign(seen=pd.date_range("2026-01-01", periods=10))
    asked = card(columns=STORED | {"time": "seen"}, validation={"horizon_days": 30, "as_of": "2026-02-05"})
    assert record_of(asked, test=table).study.sets["test"].period == ("2026-01-01", "2026-01-06")


@pytest.mark.parametrize("outcomes", ["blank", "absent", "only in training", "pending"])
def test_a_test_set_without_outcomes_gets_what_needs_none(outcomes):
    table = scored(200)
    inputs = {"test": table.assign(y=np.nan) if outcomes == "blank" else table.drop(columns="y")}
    if outcomes in ("only in training", "pending"):
        inputs["test"]["note"] = 1
    if outcomes == "only in training":
        inputs["train"] = table
    record = record_of(card(columns=STORED | {"outcomes_pending": outcomes == "pending"}), only=None, **inputs)
    assert record.measure("selection_rate").value == (table["p"] >= 0.5).mean()
    assert record.study.headline is None and record.measure("recall") is None


def test_all_mistakes_come_at_once_with_their_lines(tmp_path):
    content = card(columns={"target": "outcmoe", "probability": "risc"}, data={"test": "test.csv"}, treshold=3)
    content["requirements"] = [{"metric": "recal", "min": 0.5}]
    with pytest.raises(InputError) as refusal:
        auditor.audit(written(tmp_path, content, test=scored(20).rename(columns={"y": "outcome", "p": "risk"})))
    message = str(refusal.value)
    assert len(refusal.value.problems) == 4 and message.count("card.yaml, line") == 4
    assert all(f"Did you mean '{word}'" in message for word in ("outcome", "risk", "recall"))


def test_predictions_in_another_file_are_joined_on_id(tmp_path):
    table = scored(100).assign(id=[f"00{each}" for each in range(100)])
    content = card(columns=STORED | {"id": "id"}, data={"test": {"path": "test.csv", "predictions": "scores.csv"}})
    cases, scores = table[["id", "y"]], table[["id", "p"]].sample(frac=1, random_state=0)
    joined = record_of(written(tmp_path, content, test=cases, scores=scores))
    assert joined.measure("brier").value == pytest.approx(((table["y"] - table["p"]) ** 2).mean())
    with pytest.raises(InputError, match=r"3 rows of test\.csv and 0 of scores\.csv"):
        record_of(written(tmp_path, content, test=cases, scores=scores[3:]))
    with pytest.raises(InputError, match=r"scores\.csv, line 102.*repeated.*1 more row"):
        record_of(written(tmp_path, content, test=cases, scores=pd.concat([scores, scores[:2]])))


def test_one_table_is_split_by_a_column(tmp_path):
    table = scored(90).assign(part=np.repeat(["Train", "2025", "2026"], 30))
    split = {"path": "all.csv", "column": "part", "test": [2025, 2026]}
    record = record_of(written(tmp_path, card(columns=STORED, data={"split": split}), all=table))
    assert {role: facts.rows for role, facts in record.study.sets.items()} == {"train": 30, "test": 60}
    with pytest.raises(InputError, match=r"line 62.*'2026' marks no set"):
        record_of(written(tmp_path, card(columns=STORED, data={"split": split | {"test": 2025}}), all=table))


def test_a_missing_feature_is_named():
    table = scored(50).assign(weight_kg=70.0)
    model = LogisticRegression().fit(table[["p", "weight_kg"]], table["y"])
    with pytest.raises(InputError, match=r"'weight_kg' is missing\. Did you mean 'weight'"):
        record_of(card(), model=model, test=table.rename(columns={"weight_kg": "weight"}))


def test_a_model_that_gives_nan_leaves_rows_out_and_is_refused_if_it_gives_nothing_else():
    table, given = pd.DataFrame({"x": [1.0, 2, None], "y": [1.0, 2, 3]}), card("regression", {"features": ["x"]})
    test = record_of(given, model=lambda frame: frame["x"] * 2, test=table).study.sets["test"]
    assert (test.rows, test.rows_read) == (2, 3)
    with pytest.raises(InputError, match=r"row 1: the model gives no prediction.*blanks in “x”"):
        record_of(given, model=lambda frame: frame["x"] * float("nan"), test=table)


def test_the_index_and_the_types_of_a_frame_change_nothing():
    table = scored(300)
    other = table.astype({"y": "Int64", "p": "double[pyarrow]"}).set_axis(["a", "b", "c"] * 100)
    before = other.copy()
    assert record_of(card(columns=STORED), test=other).measures == record_of(card(columns=STORED), test=table).measures
    pd.testing.assert_frame_equal(other, before)


def test_named_cases_pair_in_any_order_and_other_cases_do_not():
    def pairing(table, **evaluation):
        return record_of(card(columns=STORED | {"id": "id"}, evaluation=evaluation), test=table).provenance.pairing

    table = scored(1500).assign(id=np.arange(1500))
    retyped = table.assign(id=table["id"].astype(str), p=0.5).sample(frac=1, random_state=0)
    assert pairing(table) == pairing(retyped)
    assert (
        len({pairing(table), pairing(table[1:]), pairing(table.assign(y=1 - table["y"])), pairing(table, seed=1)}) == 4
    )


def test_samples_are_random_and_keep_the_classes_in_proportion():
    table = scored(20_000).sort_values(["y", "p"])
    table = pd.concat([table[table["y"] == 0], table[table["y"] == 1][::20]])
    test = study_of(card(columns=STORED), test=table).test
    plain, enriched = test.sample(2000).cases, test.enriched_sample(2000).cases
    assert plain.actual.mean() == pytest.approx(table["y"].mean(), abs=0.001)
    assert plain.probability.mean() == pytest.approx(table["p"].mean(), abs=0.015)
    assert enriched.actual.sum() == table["y"].sum()
    assert np.average(enriched.actual, weights=enriched.weight) == pytest.approx(table["y"].mean())


def test_the_record_holds_no_folder(tmp_path):
    content = card("regression", data={"test": str(tmp_path / "test.csv")})
    model = LinearRegression().fit(scored(50)[["p"]], scored(50)["y"])
    record = record_of(written(tmp_path, content, test=scored(50)), model=model)
    assert record.card.data.test.path == "test.csv" and tmp_path.name not in record.model_dump_json()
