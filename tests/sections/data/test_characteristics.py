"""The table of who was tested, against pandas and the published formulas."""

import numpy as np
import pandas as pd
import pytest

from auditor.inputs import partitions
from auditor.sections.data.tables import who_was_tested
from auditor.stats.balance import standardised_difference_of_shares
from tests.studies import card, findings, record_of, scored

COLUMNS = {"probability": "p", "sensitive": ["sex"], "segments": ["area"], "features": ["age", "cost"]}


def patients(seed, older=0, rows=600):
    rng = np.random.default_rng(seed)
    return scored(rows, seed).assign(
        sex=rng.choice(["f", "m"], rows),
        area=rng.choice(["east", "north", "west"], rows, p=[0.2 + older / 50, 0.3, 0.5 - older / 50]),
        age=np.where(rng.random(rows) < 0.1, np.nan, rng.normal(50 + older, 10, rows)),
        cost=rng.lognormal(5, 1, rows),
        w=rng.uniform(0.5, 3, rows),
    )


def described(record):
    return {each.name: each for each in record.sections.data.characteristics}


def test_it_agrees_with_pandas():
    train, test = patients(1, older=5), patients(2)
    record = record_of(card(columns=COLUMNS), only=["data"], train=train, test=test)
    found = described(record)
    age, area = found["age"].sets["train"], found["area"].sets["train"]
    assert [age.mean, age.sd, age.blank] == pytest.approx(
        [train["age"].mean(), train["age"].std(), train["age"].isna().sum()], rel=1e-5
    )
    assert age.quartiles == pytest.approx(train["age"].quantile([0.25, 0.5, 0.75]).tolist(), rel=1e-3)
    pooled = np.sqrt((train["age"].var() + test["age"].var()) / 2)
    assert age.difference == pytest.approx((train["age"].mean() - test["age"].mean()) / pooled, rel=1e-5)
    assert dict(zip(found["area"].levels, area.counts, strict=True)) == train["area"].value_counts().to_dict()
    first, second = (pd.get_dummies(each["area"], drop_first=True, dtype=float) for each in (train, test))
    gap, covariance = first.mean() - second.mean(), (first.cov(ddof=0) + second.cov(ddof=0)) / 2
    assert area.difference == pytest.approx(np.sqrt(gap @ np.linalg.solve(covariance, gap)), rel=1e-5)
    assert found["y"].sets["test"].counts[1] == test["y"].sum()
    assert {"age, mean (SD)", "cost, median (quartiles)"} <= {row.title for row in who_was_tested(record).rows}


def test_two_levels_give_austins_formula():
    found = standardised_difference_of_shares(np.array([0.7, 0.3]), np.array([0.6, 0.4]))
    assert found == pytest.approx(0.1 / np.sqrt((0.21 + 0.24) / 2))


def test_a_single_weighted_set_in_partitions(tmp_path, monkeypatch):
    test = patients(2)
    test.to_parquet(tmp_path / "test.parquet", row_group_size=200)
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 300)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 200)
    data = {"test": {"path": str(tmp_path / "test.parquet")}}
    record = record_of(card(columns=COLUMNS | {"weight": "w"}, data=data), only=["data"], jobs=1)
    assert record.study.sets["test"].partitions > 1
    cost, sex = (described(record)[name].sets["test"] for name in ("cost", "sex"))
    assert cost.mean == pytest.approx(np.average(test["cost"], weights=test["w"]), rel=1e-5)
    assert cost.sd**2 == pytest.approx(np.cov(test["cost"], aweights=test["w"]), rel=1e-4)
    assert sex.shares[0] == pytest.approx(np.average(test["sex"] == "f", weights=test["w"]), rel=1e-5)
    assert len(who_was_tested(record).columns) == 2


def test_a_few_people_are_neither_shown_nor_left_as_a_remainder():
    train, test = patients(1), patients(2)
    train.loc[:49, "area"], test.loc[:2, "area"] = "isle", "isle"
    test["cost"] = np.where(test.index < 3, test["cost"], 0)
    found = described(record_of(card(columns=COLUMNS), only=["data"], train=train, test=test))
    assert found["area"].levels == ["north", "west", "(other values)"]
    assert min(found["area"].sets["test"].counts) >= 10
    assert found["cost"].sets["test"].mean is None


def test_findings_and_tables_use_the_dictionarys_labels():
    train, test = patients(1, older=12, rows=2000), patients(2, rows=2000)
    test["y"] = test["y"].mask(test["cost"] > 300, 1 * (test["p"] < 0.3))
    data = {"test": {"dictionary": {"age": "Age at entry", "cost": "Cost of stay"}}}
    record = record_of(card(columns=COLUMNS, data=data), only=["data", "drift", "errors"], train=train, test=test)
    assert "“age at entry” has shifted" in findings(record, "covariate-shift")[0].title
    weak = findings(record, "weak-slice")[0]
    assert "where cost of stay is" in weak.title
    assert weak.about.startswith("cost is")
    assert "age at entry, mean (SD)" in [row.title for row in who_was_tested(record).rows]
