"""Stored predictions in the layouts that other tools write, each against scikit-learn on the plain numbers."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import accuracy_score, brier_score_loss, log_loss, roc_auc_score

import auditor
from auditor import InputError
from tests.studies import card, findings, record_of, scored

TABLE = scored(600)
BRIER = brier_score_loss(TABLE["y"], TABLE["p"])
PAIRS = np.column_stack([1 - TABLE["p"], TABLE["p"]])
NAMES = np.array(["owl", "cat", "dog"])
TRIPLES = softmax(2 * np.random.default_rng(0).normal(size=(600, 3)), axis=1)
KINDS = (TRIPLES.cumsum(axis=1) < np.random.default_rng(1).random((600, 1))).sum(axis=1)
WRITERS = {
    "Python": lambda row: str(row.tolist()),
    "NumPy": str,
    "NumPy scalars": lambda row: str(list(row)),
    "Spark": lambda row: json.dumps(row.tolist(), separators=(",", ":")),
    "PySpark": lambda row: f"DenseVector({row.tolist()})",
    "Spark's struct": lambda row: json.dumps({"type": 1, "size": None, "indices": None, "values": row.tolist()}),
    "Spark's struct as text": lambda row: f"{{1, null, null, {row.tolist()}}}",
    "Postgres": lambda row: f"{{{row[0]},{row[1]}}}",
    "R": lambda row: f"c({row[0]}, {row[1]})",
}


def from_file(path, **keys):
    return record_of(card(columns={"probability": "p"}, data={"test": str(path)}, **keys))


def with_confidence(threshold=0.5):
    said = TABLE["p"] >= threshold
    return TABLE.assign(said=said.astype(int), p=TABLE["p"].where(said, 1 - TABLE["p"]))


@pytest.mark.parametrize("writer", WRITERS)
def test_a_list_of_probabilities_as_text(writer, tmp_path):
    TABLE.assign(p=list(map(WRITERS[writer], PAIRS))).to_csv(tmp_path / "test.csv", index=False)
    assert from_file(tmp_path / "test.csv").measure("brier").value == pytest.approx(BRIER)


@pytest.mark.parametrize("name", ["test.parquet", "test.jsonl"])
@pytest.mark.parametrize("is_struct", [False, True])
def test_a_list_or_a_spark_vector_keeps_its_digits_and_its_blanks(name, is_struct, tmp_path):
    cells = [{"type": 1, "size": None, "indices": None, "values": row} if is_struct else row for row in PAIRS.tolist()]
    table, path = TABLE.assign(p=[None, *cells[1:]]), tmp_path / name
    if path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_json(path, orient="records", lines=True, double_precision=15)
    record = from_file(path)
    assert record.measure("brier").value == pytest.approx(brier_score_loss(TABLE["y"][1:], TABLE["p"][1:]), rel=1e-12)
    assert [row.rows for row in record.study.sets["test"].excluded] == [1]


@pytest.mark.parametrize("positive", ["ill", "well"])
def test_a_list_is_in_the_order_of_the_sorted_classes(positive):
    table = TABLE.assign(y=np.where(TABLE["y"], "ill", "well"), p=PAIRS[:, ::-1].tolist())
    record = record_of(card(columns={"probability": "p", "positive": positive}), test=table)
    assert record.measure("brier").value == pytest.approx(BRIER)
    assert "“ill” and “well”, in that order" in record.study.column_notes[0]


@pytest.mark.parametrize("names", [NAMES, np.array([2, 0, 1])])
def test_another_order_is_asked_for_and_then_used(names):
    table = pd.DataFrame({"y": names[KINDS], "p": TRIPLES.tolist()})
    asked = card("multiclass", {"probability": "p"})
    with pytest.raises(InputError, match=rf"model\.classes.*suggests \[{', '.join(map(str, names))}\]"):
        record_of(asked, test=table)
    asked["model"]["classes"] = names.tolist()
    assert record_of(asked, test=table).measure("log_loss").value == pytest.approx(log_loss(KINDS, TRIPLES))


def test_a_list_with_a_class_that_no_case_has():
    kept = KINDS < 2
    table, asked = pd.DataFrame({"y": KINDS, "p": TRIPLES.tolist()})[kept], card("multiclass", {"probability": "p"})
    with pytest.raises(InputError, match=r"model\.classes.*3 probabilities.*2 classes"):
        record_of(asked, test=table)
    asked["model"]["classes"] = [0, 1, 2]
    expected = log_loss(KINDS[kept], TRIPLES[kept], labels=[0, 1, 2])
    assert record_of(asked, test=table).measure("log_loss").value == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_numbered_classes_of_a_useless_model_keep_their_places(seed):
    table = pd.DataFrame({"y": np.random.default_rng(seed).permutation(KINDS), "p": TRIPLES.tolist()})
    record = record_of(card("multiclass", {"probability": "p"}), test=table)
    assert record.measure("log_loss").value == pytest.approx(log_loss(table["y"], TRIPLES))


@pytest.mark.parametrize(
    ("cell", "words"), [("[0.2, 0.3, 0.5]", "no list of 2"), ("[a, b]", "no list of 2"), ("[-1.2, 1.2]", "add up to 1")]
)
def test_a_wrong_list_is_refused_with_its_row(cell, words):
    table = TABLE.assign(p=[*map(str, PAIRS.tolist()[:-1]), cell])
    with pytest.raises(InputError, match=f"row 600, column 'p'.*{words}"):
        record_of(card(columns={"probability": "p"}), test=table)


@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.7])
@pytest.mark.parametrize("key", ["probability", "score"])
def test_the_confidence_of_the_predicted_label_becomes_the_positive_classes(threshold, key):
    table = with_confidence(threshold).round(4)
    record = record_of(card(columns={key: "p", "prediction": "said"}), test=table)
    assert record.measure("roc_auc").value == pytest.approx(roc_auc_score(TABLE["y"], TABLE["p"]), abs=1e-4)
    assert record.measure("accuracy").value == pytest.approx(accuracy_score(table["y"], table["said"]))
    assert "probability of the label in “said”" in record.study.column_notes[0]


def test_the_confidence_of_a_model_that_never_says_positive():
    table = with_confidence().query("said == 0")
    record = record_of(card(columns={"probability": "p", "prediction": "said"}), test=table)
    assert record.measure("brier").value == pytest.approx(brier_score_loss(table["y"], 1 - table["p"]))


def test_a_confidence_without_its_label_is_refused_unless_the_card_insists():
    table = with_confidence()
    with pytest.raises(InputError, match="confidence of the label in 'said'"):
        record_of(card(columns={"probability": "p"}), test=table)
    record = record_of(card(columns={"probability": {"1": "p"}}), test=table)
    assert record.measure("brier").value == pytest.approx(brier_score_loss(table["y"], table["p"]))


@pytest.mark.parametrize("rule", ["p > 0.7", "p > 1", "p > 0.6 + 0.2 * (index % 2)"])
@pytest.mark.parametrize("is_named", [False, True])
def test_probabilities_that_are_all_high_are_read_as_written(rule, is_named):
    table = scored(6000).query("p > 0.5")
    table["said"] = table.eval(rule).astype(int)
    record = record_of(card(columns={"probability": "p", "prediction": "said" if is_named else None}), test=table)
    assert record.measure("brier").value == pytest.approx(brier_score_loss(table["y"], table["p"]))


def test_a_confidence_among_three_classes_leaves_the_labels_to_audit():
    table = pd.DataFrame({"y": NAMES[KINDS], "said": NAMES[TRIPLES.argmax(axis=1)], "p": TRIPLES.max(axis=1)})
    record = record_of(card("multiclass", {"probability": "p", "prediction": "said"}), test=table)
    assert record.measure("accuracy").value == pytest.approx(accuracy_score(table["y"], table["said"]))
    assert record.study.outputs == ["prediction"]


@pytest.fixture
def intervals():
    rng = np.random.default_rng(0)
    said = rng.normal(size=500)
    return pd.DataFrame({"y": said + rng.normal(size=500), "said": said, "low": said - 2, "high": said + 2})


OF_INTERVALS = card(
    "regression", {"prediction": "said", "lower": "low", "upper": "high"}, calibration={"interval_level": 0.95}
)


def test_blank_and_crossed_intervals_miss_and_infinite_ones_cover(intervals, tmp_path):
    intervals.loc[:5, "y"] = 0.0
    intervals.loc[:5, "low"] = [1, np.nan, -1, -np.inf, -np.inf, -1]
    intervals.loc[:5, "high"] = [-1, 1, np.nan, np.inf, np.inf, np.inf]
    intervals.to_csv(tmp_path / "test.csv", index=False)
    audit = auditor.audit(OF_INTERVALS | {"data": {"test": str(tmp_path / "test.csv")}}, only=["calibration"])
    found, rest = audit.record.sections.calibration.stated_intervals, intervals[6:]
    assert (found.crossed, found.blank, found.infinite) == (1, 2, 3)
    assert found.coverage.value == pytest.approx((3 + rest["y"].between(rest["low"], rest["high"]).sum()) / 500)
    assert found.width.value == pytest.approx(4)
    audit.save(tmp_path / "out", formats=["html"])
    page = (tmp_path / "out" / "dossier.html").read_text()
    assert all(words in page for words in ("2 intervals are blank", "1 interval starts above", "3 intervals have an"))


def test_many_blank_intervals_are_a_finding(intervals):
    intervals.loc[:99, ["low", "high"]] = np.nan
    (finding,) = findings(record_of(OF_INTERVALS, only=["calibration"], test=intervals), "interval-undercoverage")
    assert "Another 100 had a blank or crossed interval" in finding.message


def test_swapped_ends_are_the_cards_mistake(intervals):
    with pytest.raises(InputError, match="Swap `lower` and `upper`"):
        record_of(OF_INTERVALS, test=intervals.rename(columns={"low": "high", "high": "low"}))
