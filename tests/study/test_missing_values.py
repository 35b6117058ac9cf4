"""NA, dashes and numbers for dates, whose meaning depends on the column's role."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from auditor.errors import InputError
from auditor.init.write import read_excerpt
from tests.studies import card, scored, study_of

ROWS = 60


@pytest.fixture
def load(tmp_path):
    def load(table, task="binary", model=None, name="t.csv", **columns):
        (table.to_csv if name.endswith("csv") else table.to_excel)(tmp_path / name, index=False)
        named = columns if model or "prediction" in columns else {"probability": "p", **columns}
        return study_of(card(task, named, data={"test": str(tmp_path / name)}), model).test

    return load


def cycling(*values):
    return np.resize(np.array(values, object), ROWS)


def blanks(dataset, column):
    return int(dataset.as_read.sample(ROWS).frame[column].isna().sum())


ROLES = {
    "y": {"task": "multiclass", "prediction": "said"},
    "said": {"task": "multiclass", "prediction": "said"},
    "patient": {"entity": "patient"},
    "race": {"sensitive": ["race"]},
}


def with_mark(column, mark):
    labels = dict.fromkeys(["y", "said"], cycling("a", "b", "c")) if column in ("y", "said") else {}
    return scored(ROWS).assign(**labels | {column: cycling("a", "b", "c", mark)})


@pytest.mark.parametrize("mark", ["NA", "NULL"])
@pytest.mark.parametrize("column", ROLES)
def test_a_mark_in_doubt_is_asked_about_and_the_card_answers(load, column, mark):
    table = with_mark(column, mark)
    with pytest.raises(InputError, match=f"line 5, column '{column}': '{mark}' could be a missing value"):
        load(table, **ROLES[column])
    assert blanks(load(table, **ROLES[column], missing={column: [mark]}), column) == 15
    assert blanks(load(table, **ROLES[column], missing={column: []}), column) == 0


@pytest.mark.parametrize(("mark", "name"), [("NA", "t.csv"), ("NULL", "t.xlsx"), ("?", "t.csv")])
@pytest.mark.parametrize("column", ROLES)
def test_a_mark_that_also_stands_among_numbers_is_missing(load, column, mark, name):
    table = with_mark(column, mark).assign(age=cycling(30, 41, mark))
    assert blanks(load(table, name=name, **ROLES[column]), column) == 15


@pytest.mark.parametrize(
    ("values", "missing"),
    [(("a", r"\N"), 30), (("1001", "NULL"), 30), (("Gold", "None"), 0), (("EU", "NA"), 0)],
    ids=["database", "numbered", "category", "region"],
)
def test_some_columns_leave_no_doubt(load, values, missing):
    table = scored(ROWS).assign(who=cycling(*values))
    assert blanks(load(table, entity="who"), "who") == blanks(load(table, segments=["who"]), "who") == missing


@pytest.mark.parametrize(("classes", "missing"), [(("a", "b", "c"), 15), (("a", "b", "c", "NA"), 0)])
def test_the_models_classes_settle_an_outcome(load, classes, missing):
    table = with_mark("y", "NA")
    model = LogisticRegression().fit(table[["p"]], cycling(*classes))
    assert blanks(load(table, "multiclass", model), "y") == missing


def test_init_does_not_take_a_mark_for_a_class(tmp_path):
    with_mark("y", "NA").to_csv(tmp_path / "t.csv", index=False)
    assert read_excerpt(tmp_path / "t.csv", [], None, None).frame["y"].nunique() == 3


def test_the_card_may_name_a_number_as_missing():
    table = scored(ROWS).assign(y=cycling(0, 1, -9).astype(int))
    assert len(study_of(card(columns={"probability": "p", "missing": {"y": [-9]}}), test=table).test) == 40


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_bare_dash_in_an_amount_is_asked_about_unless_zero_is_written_as_0(load, name):
    table, roles = scored(ROWS).assign(y=cycling(5, 7, "-")), {"task": "regression", "prediction": "p", "name": name}
    with pytest.raises(InputError, match="4, column 'y': '-' could be zero or a missing value"):
        load(table, **roles)
    assert len(load(table, **roles, missing={"y": ["-"]})) == 40
    assert len(load(table.assign(y=cycling(5, 0, "-")), **roles)) == 40


DAYS = pd.date_range("2024-01-01", periods=ROWS)
NUMBERS = {  # of 1 January 2024, and of a day
    "excel": (45292, 1),
    "unix": (1704067200, 86400),
    "unix_ms": (1704067200000, 86400000),
    "unix_days": (19723, 1),
    "sas": (23376, 1),
    "sas_seconds": (2019686400, 86400),
}


@pytest.mark.parametrize("clock", NUMBERS)
def test_numbers_are_dates_when_a_horizon_is_declared(clock):
    def load(**columns):
        validation = {"horizon_days": 10, "as_of": "2024-02-29"}
        return study_of(card(columns={"probability": "p", "time": "t", **columns}, validation=validation), test=table)

    first, day = NUMBERS[clock]
    table = scored(ROWS).assign(t=first + day * np.arange(ROWS))
    if is_ambiguous := clock in ("unix_days", "sas", "sas_seconds"):
        with pytest.raises(InputError, match=rf"row 60, column 't'.*time_format.* {clock} \(if that is 2024-02-29\)"):
            load()
    study = load(time_format=clock) if is_ambiguous else load()
    np.testing.assert_array_equal(study.test.sample(ROWS).time, DAYS[:50])
