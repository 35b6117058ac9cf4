import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from tests.studies import card, check, findings, record_of, scored

CODE = "no-better-than-baseline"


def with_rival(noise, rows=2000):
    table = scored(rows)
    return table.assign(rule=table["p"] + np.random.default_rng(1).normal(0, noise, rows))


def audit(table, columns=None, **baseline):
    rival = {"name": "rule", "score": "rule"} | baseline
    return record_of(card(columns=columns or {"probability": "p"}, baselines=[rival]), test=table)


def comparison(record, metric, against="rule"):
    return next(row for row in record.comparisons if (row.against, row.metric) == (against, metric))


def test_a_model_that_beats_its_baselines_passes():
    record = audit(with_rival(0.3), threshold=0.5)
    assert check(record, CODE).status == "passed"
    assert [comparison(record, metric).test for metric in ("roc_auc", "accuracy", "f1")] == [
        "delong",
        "mcnemar",
        "bootstrap",
    ]


@pytest.mark.parametrize("role", ["entity", "weight"])
def test_classical_tests_are_not_used_on_dependent_or_weighted_rows(role):
    record = audit(with_rival(0.3).assign(extra=1 + np.arange(2000) // 4), {"probability": "p", role: "extra"})
    assert {row.test for row in record.comparisons} == {"bootstrap"}


def test_resampling_agrees_with_delong():
    table = with_rival(0.1).assign(one=1)
    exact, resampled = (
        comparison(audit(table, {"probability": "p"} | more), "roc_auc") for more in ({}, {"weight": "one"})
    )
    assert resampled.high - resampled.low == pytest.approx(exact.high - exact.low, rel=0.12)


def test_an_equal_baseline_is_a_medium_finding_and_a_better_one_high():
    table = with_rival(0.3)
    assert [f.severity for f in findings(audit(table.assign(rule=table["p"])), CODE)] == ["medium"]
    assert [f.severity for f in findings(audit(table, {"score": "rule"}, score="p"), CODE)] == ["high"]


def test_a_coarse_baseline_is_compared_at_exactly_the_models_selection_rate():
    table = with_rival(0.2)
    record = audit(table.assign(rule=(table["rule"] * 3).round()))
    assert record.measure("selection_rate", subject="rule").value == pytest.approx((table["p"] >= 0.5).mean())


def test_a_baseline_of_decisions_is_judged_by_balanced_accuracy():
    table = scored()
    record = audit(table.assign(rule=table["y"]), score=None, prediction="rule")
    assert "balanced accuracy" in findings(record, CODE)[0].message


def test_built_in_baselines_learn_from_the_training_set():
    train, test = pd.DataFrame({"x": [0.0, 1, 2], "y": [1.0, 2, 3]}), pd.DataFrame({"x": [3.0, 4], "y": [4.0, 6]})
    record = record_of(
        card("regression"), model=LinearRegression().fit(train[["x"]], train["y"]), train=train, test=test
    )
    assert record.measure("mae", subject="mean").value == 3


def test_a_model_that_selects_nobody_is_reported():
    record = record_of(card(columns={"probability": "p"}, decision={"threshold": 1}), test=scored())
    assert [f.severity for f in findings(record, "selects-nobody")] == ["medium"]
    assert record.measure("precision").value is None
