"""Labels and scores as they arrive, each with its right outcome."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from auditor import InputError
from tests.studies import card, findings, record_of, scored

TABLE = scored(400)
AUC = roc_auc_score(TABLE["y"], TABLE["p"])


def values(record):
    return {row.key: row.value for row in record.measures}


@pytest.mark.parametrize("positive", ["sick", "well"])
@pytest.mark.parametrize("kind", [LogisticRegression, LinearSVC])
def test_the_positive_class_is_taken_by_name(kind, positive):
    table = TABLE.assign(y=np.where(TABLE["y"], "sick", "well"))
    model = kind().fit(table[["p"]], table["y"])
    for rows in (table.sort_values("y"), table.sort_values("y", ascending=False)):
        record = record_of(card(columns={"positive": positive}), model=model, test=rows)
        assert record.measure("roc_auc").value == pytest.approx(AUC)
        assert record.measure("selection_rate").value == pytest.approx((model.predict(rows[["p"]]) == positive).mean())


@pytest.mark.parametrize(
    ("negative", "positive", "stated"),
    [(1, 2, 2), (-1, 1, "1"), (False, True, None), ("no", "Yes", None), (0.0, 1.0, None), ("0.0", "1", 1.0)],
)
def test_any_spelling_of_two_classes_gives_the_same_numbers(negative, positive, stated):
    table = TABLE.assign(y=[positive if each else negative for each in TABLE["y"]])
    record = record_of(card(columns={"probability": "p", "positive": stated}), test=table)
    assert values(record) == values(record_of(card(columns={"probability": "p"}), test=TABLE))


def test_letter_case_does_not_make_a_third_class():
    table = pd.DataFrame({"y": ["Yes", "yes", "NO", "no"], "p": [0.9, 0.8, 0.1, 0.2]})
    assert record_of(card(columns={"probability": "p"}), test=table).measure("prevalence").value == 0.5


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), ("sick", "well")])
def test_a_positive_class_that_is_not_obvious_must_be_named(labels):
    with pytest.raises(InputError, match=r"columns\.positive"):
        record_of(card(columns={"probability": "p"}), test=TABLE.assign(y=np.array(labels)[TABLE["y"]]))


def test_backward_scores_are_reported_and_never_flipped():
    table = TABLE.assign(points=-TABLE["p"])
    record = record_of(card(columns={"score": "points"}), test=table)
    assert record.measure("roc_auc").value == pytest.approx(1 - AUC)
    assert "score_direction" in findings(record, "no-better-than-baseline")[0].advice


def test_a_low_score_can_mean_positive():
    table = TABLE.assign(points=(800 - 500 * TABLE["p"]))
    asked = card(columns={"score": "points", "score_direction": "lower"}, decision={"threshold": 600})
    record = record_of(asked, test=table)
    assert record.measure("roc_auc").value == pytest.approx(AUC)
    assert record.measure("selection_rate").value == pytest.approx((table["points"] <= 600).mean())


@pytest.mark.parametrize("knows", ["model", "train"])
def test_an_unknown_label_is_refused_with_both_spellings_until_it_is_mapped(knows):
    train = TABLE.assign(y=np.where(TABLE["y"], ">50K", "<=50K"))
    inputs = {"test": train.assign(y=train["y"] + ".")}
    inputs[knows] = train if knows == "train" else LogisticRegression().fit(train[["p"]], train["y"])
    columns = {"probability": "p", "positive": ">50K"}
    with pytest.raises(InputError, match=r"'>50K\.'.*'>50K'.*columns\.labels"):
        record_of(card(columns=columns), **inputs)
    record = record_of(card(columns=columns | {"labels": {">50K.": ">50K", "<=50K.": "<=50K"}}), **inputs)
    assert record.measure("roc_auc").value == pytest.approx(AUC)


def test_a_class_that_the_test_set_lacks_has_no_recall():
    rng = np.random.default_rng(0)
    train = pd.DataFrame({"x": rng.normal(size=300), "y": rng.choice(["a", "b", "c"], 300)})
    model = LogisticRegression().fit(train[["x"]], train["y"])
    record = record_of(card("multiclass"), model=model, test=train[train["y"] != "b"])
    assert record.study.classes == ["a", "b", "c"]
    absent, *present = (record.measure("recall", group={"y": name}) for name in "bac")
    assert absent.value is None and "no positive cases" in absent.reason
    assert record.measure("recall").value == pytest.approx(np.mean([row.value for row in present]))


def test_class_probabilities_are_taken_by_name_and_must_add_up():
    table = pd.DataFrame({"y": list("zzab"), "z": [0.8, 0.6, 0.1, 0.2], "a": [0.1, 0.2, 0.8, 0.5]})
    named = {"probability": {"z": "z", "a": "a", "b": "b"}}
    record = record_of(card("multiclass", named), test=table.assign(b=1 - table["z"] - table["a"]))
    assert record.measure("accuracy").value == 0.75
    with pytest.raises(InputError, match="do not add up to 1"):
        record_of(card("multiclass", named), test=table.assign(b=0.9))


@pytest.mark.parametrize(
    ("columns", "measured", "unmeasured"),
    [({"prediction": "flag"}, "recall", "roc_auc"), ({"score": "p"}, "roc_auc", "brier"), ({"score": "p"}, "ks", "f1")],
)
def test_what_can_be_measured_is(columns, measured, unmeasured):
    record = record_of(card(columns=columns), test=TABLE.assign(flag=1 * (TABLE["p"] > 0.4)))
    assert record.measure(measured).value > 0.3 and record.measure(unmeasured) is None
    assert "Give" in next(
        row.reason for row in record.sections.performance.overall.unmeasured if row.metric == unmeasured
    )


def test_a_probability_may_overshoot_by_rounding_only():
    def audit(first):
        return record_of(card(columns={"probability": "p"}), test=pd.DataFrame({"y": [1, 0], "p": [first, 0.0]}))

    assert audit(1 + 7e-16).measure("brier").value == 0
    with pytest.raises(InputError, match=r"row 1, column 'p': 1\.3 is no probability") as refusal:
        audit(1.3)
    assert "percent" not in str(refusal.value)
    with pytest.raises(InputError, match="percentages"):
        audit(85)


def test_a_threshold_off_the_scale_of_probabilities_is_refused():
    with pytest.raises(InputError, match=r"decision\.threshold"):
        record_of(card(columns={"probability": "p"}, decision={"threshold": 20}), test=TABLE)


def test_values_may_be_columns():
    table = pd.DataFrame({"y": [1, 1, 0, 0], "flag": [1, 0, 1, 0], "gain": [40, 8, None, None]})
    asked = card(columns={"prediction": "flag"}, decision={"value": {"tp": "gain", "fp": -12, "fn": -4}})
    assert record_of(asked, test=table).measure("expected_value").value == (40 - 4 - 12) / 4
