"""A table of counts is audited as the table written out case by case."""

import numpy as np
import pandas as pd
import pytest

from auditor.errors import InputError
from auditor.inputs import partitions
from tests.studies import card, check, record_of, scored, study_of

COLUMNS = {"probability": "p", "sensitive": ["ward"]}


def counted(rows=3000, seed=0):
    cases = scored(rows, seed).assign(p=lambda t: t["p"].round(1).clip(0.02, 0.98), ward=["a", "b"] * (rows // 2))
    cases.loc[:5, "ward"] = "tiny"
    return cases.groupby(["ward", "p", "y"]).size().rename("n").reset_index()


def one_row_each(table):
    return table.loc[table.index.repeat(table["n"])].drop(columns="n").reset_index(drop=True)


@pytest.mark.parametrize(("task", "stored"), [("binary", "probability"), ("regression", "prediction")])
def test_every_result_is_that_of_the_cases_written_out(task, stored):
    table, only = counted(), ["performance", "calibration", "subgroups"]
    table.loc[len(table)] = ["nobody", 0.5, 1, 0]
    columns = {stored: "p", "sensitive": ["ward"]}
    short = record_of(card(task, columns | {"count": "n"}), only, test=table)
    long = record_of(card(task, columns), only, test=one_row_each(table))
    assert short.study.sets["test"].rows == 3000
    assert (short.measures, short.sections, short.findings) == (long.measures, long.sections, long.findings)
    assert short.measure(short.study.headline, group={"ward": "tiny"}) is None


@pytest.mark.parametrize("id_column", [None, "id"])
def test_many_cases_are_written_out_in_partitions(monkeypatch, id_column):
    table, study = counted().rename_axis("id").reset_index(), card(columns=COLUMNS | {"count": "n", "id": id_column})
    whole = record_of(study, test=table)
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 1000)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 700)
    parted = record_of(study, test=table)
    assert (parted.study.sets["test"].partitions, parted.study.sets["test"].rows) == (5, 3000)
    for name in ("roc_auc", "brier"):
        ours, theirs = parted.measure(name), whole.measure(name)
        assert (ours.value, ours.low, ours.high) == pytest.approx((theirs.value, theirs.low, theirs.high))


def test_patterns_that_two_tables_of_counts_share_are_no_copies():
    rng = np.random.default_rng(0)
    patterns = scored(300).assign(x=rng.normal(size=300))
    train, test = (patterns.assign(n=rng.poisson(3, 300)) for _ in range(2))
    study = card(columns={"probability": "p", "count": "n", "features": ["x"]})
    assert check(record_of(study, ["design"], train=train, test=test), "duplicate-rows").status == "not_assessed"


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([2, -1], "row 2, column 'n': a count is blank or negative"),
        ([2, None], "row 2, column 'n': a count is blank or negative"),
        ([2.5, 1], "row 1, column 'n': a count must be a whole number"),
        ([0, 0], "add up to 0"),
        ([1, 1e30], "at most 1,000,000,000 cases"),
    ],
)
def test_what_is_no_count_is_refused(counts, message):
    table = pd.DataFrame({"y": [0, 1], "p": [0.2, 0.7], "n": counts})
    with pytest.raises(InputError, match=message):
        study_of(card(columns={"probability": "p", "count": "n"}), test=table)


def test_a_repeated_id_is_still_refused():
    table = pd.DataFrame({"y": [0, 1], "p": [0.2, 0.7], "n": [3, 4], "id": [7, 7]})
    with pytest.raises(InputError, match="id is repeated"):
        study_of(card(columns={"probability": "p", "count": "n", "id": "id"}), test=table)
