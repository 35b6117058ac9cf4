from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from auditor.errors import InputError
from auditor.inputs.files import adopt_table

PLAIN = pd.DataFrame({"n": [1, 2, 3], "x": [0.5, np.nan, np.inf], "s": ["a", np.nan, "NA"], "b": [True, False, True]})
FORMS = {
    "nullable": PLAIN.astype({"n": "Int64", "x": "Float64", "s": "string", "b": "boolean"}),
    "arrow types": pa.table(PLAIN).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": PLAIN.astype(object),
    "repeated index": PLAIN.set_axis(["r", "r", "q"]),
    "arrow": pa.table(PLAIN),
    "polars": pl.from_pandas(PLAIN),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_holding_a_table_gives_the_same_frame_and_digest(form):
    table = adopt_table(FORMS[form], "the test table")
    pd.testing.assert_frame_equal(table.frame, PLAIN)
    assert table.digest == adopt_table(PLAIN, "").digest


def test_the_callers_frame_is_not_changed():
    mine = PLAIN.set_axis([5, 6, 7])
    before = mine.copy()
    table = adopt_table(mine, "t", expected=["N"])
    table.frame.loc[0, "N"] = 99
    assert table.with_columns({"x": mine["n"]}).frame["x"].tolist() == [1, 2, 3]
    assert table.frame["x"][0] == 0.5
    pd.testing.assert_frame_equal(mine, before)


def test_the_digest_sees_values_names_and_order():
    frames = [PLAIN, PLAIN[::-1], PLAIN.assign(s=["a", "", "NA"]), PLAIN.assign(n=[1, 2, 4]), PLAIN.add_prefix("_")]
    frames += [PLAIN.assign(s=pd.Categorical(list(levels))) for levels in ("aab", "aac")]
    assert len({adopt_table(frame, "t").digest for frame in frames}) == len(frames)


def test_rarer_types():
    frame = pd.DataFrame(
        {
            "id": pd.array([2**60 + 1, None], "Int64"),
            "count": pd.array([1, None], "Int64"),
            "price": [Decimal("0.1"), None],
            "day": [date(2024, 1, 31), None],
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "zoned": pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo"),
            "mixed": [1, "a"],
            "grade": pd.Categorical(["low", "low"], ["low", "high"], ordered=True),
            0: [None, None],
        },
        index=pd.Index(["p", "q"], name="patient"),
    )
    adopted = adopt_table(frame, "t").frame
    times = [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-01-01"), frame["zoned"].iloc[0]]
    assert adopted.iloc[0, :-1].tolist() == ["p", str(2**60 + 1), 1.0, 0.1, *times, "1", "low"]
    assert adopted["grade"].dtype == frame["grade"].dtype
    assert adopted["0"].dtype == float


def test_polars_categories_and_dates():
    frame = pl.DataFrame({"c": pl.Series(["b", "a"], dtype=pl.Categorical), "d": [date(2024, 1, 31), None]})
    assert adopt_table(frame, "t").frame.iloc[0].tolist() == ["b", pd.Timestamp("2024-01-31")]


@pytest.mark.parametrize(("data", "message"), [(np.eye(2), "is a ndarray"), (PLAIN[:0], "has no rows")])
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        adopt_table(data, "the test table")
