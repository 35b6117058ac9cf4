import numpy as np
import pandas as pd
import pytest

from auditor.errors import InputError
from auditor.inputs.files import adopt_table
from auditor.inputs.values import UnreadableDate, as_labels, as_numbers, as_times, label_of, parse_dates


def table(values):
    return adopt_table(pd.DataFrame({"c": values}), "t")


def test_numbers_from_text_with_blanks():
    np.testing.assert_array_equal(as_numbers(table([" 1.5", "NA", "?", None, "", "01"]), "c"), [1.5, *[np.nan] * 4, 1])


@pytest.mark.parametrize("kind", ["str", "category"])
def test_text_among_numbers_is_refused_with_its_place(kind):
    with pytest.raises(InputError, match="t, row 2, column 'c': 'high' is not a number"):
        as_numbers(table(pd.Series(["1", "high"], dtype=kind)), "c")


@pytest.mark.parametrize(
    "format",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%Y%m%d", "%d %b %Y", "%d-%b-%y"),
        *("%B %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%dT%H:%M:%SZ"),
    ],
)
def test_one_format_a_column(format):
    times = pd.to_datetime(["2018-09-01 15:30", "2018-09-13 09:05", None, "2018-05-02 00:00"])
    expected = times if "%M" in format else times.normalize()
    assert as_times(table(times.strftime(format)), "c").tolist() == expected.tolist()


@pytest.mark.parametrize("text", ["2018Q3", "Q3 2018", "2018-07", "Jul 2018", "07/2018", 20180701, 20180701.0])
def test_quarters_months_and_packed_dates(text):
    assert as_times(table([text]), "c")[0] == pd.Timestamp("2018-07-01")


def test_iso_weeks():
    assert as_times(table(["2020-W01"]), "c")[0] == pd.Timestamp("2019-12-30")


def test_only_ambiguous_dates_ask_for_the_format():
    dates = table(["01/01/2018", "01/09/2018"])
    with pytest.raises(InputError, match=r"row 2.*'01/09/2018'.*columns.time_format.*%d/%m/%Y.*%m/%d/%Y"):
        as_times(dates, "c")
    assert as_times(dates, "c", "%m/%d/%Y")[1] == pd.Timestamp("2018-01-09")


@pytest.mark.parametrize(
    ("values", "format"),
    [
        (["13/09/2018", "14/09/2018", "09/15/2018"], None),
        (["2018-01-01", "2018-01-02", "2018-02-30"], None),
        (["2018-01-01", "2018-01-02", "today"], None),
        (["01/02/2018", "01/02/2018", "2018-01-02"], "%d/%m/%Y"),
    ],
)
def test_a_date_unlike_the_others_is_refused_with_its_place(values, format):
    with pytest.raises(InputError, match=f"row 3, column 'c': '{values[2]}'"):
        as_times(table(values), "c", format)


@pytest.mark.parametrize("text", ["01.09.2018 10:30", "1/9/2018 3:30:00 PM", "01/09/18 3:30pm"])
def test_the_formats_on_offer_read_the_column(text):
    texts = pd.Series([text])
    with pytest.raises(UnreadableDate) as raised:
        parse_dates(texts, None)
    assert [parse_dates(texts, format)[0].month for format in raised.value.formats] == [9, 1]


def test_zones_are_compared_in_utc():
    end, start = as_times(table(["2024-01-01T23:30-05:00", "2024-01-02T02:00Z"]), "c")
    assert end - start == pd.Timedelta(hours=2.5)
    assert as_times(table(pd.to_datetime(["2024-01-01T23:30-05:00"])), "c")[0] == end


@pytest.mark.parametrize("values", [[2018, 2019], ["2018", "2019"]])
def test_plain_numbers_are_periods(values):
    assert as_times(table(values), "c").tolist() == [2018.0, 2019.0]


@pytest.mark.parametrize(
    ("values", "labels", "levels"),
    [
        ([10.0, 2.0, np.nan, 0.5], ["10", "2", None, "0.5"], ["0.5", "2", "10"]),
        (["10", " 2", "2.0", " "], ["10", "2", "2", None], ["2", "10"]),
        ([10.0, -0.0, np.nan], ["10", "0", None], ["0", "10"]),
        ([True, False], ["true", "false"], ["false", "true"]),
        (
            ["TRUE", "Yes", "yes", "01", "1.10"],
            ["true", "Yes", "yes", "01", "1.10"],
            ["01", "1.10", "Yes", "true", "yes"],
        ),
        (np.array([0.1], np.float32), ["0.1"], ["0.1"]),
        (pd.Categorical(["b", "a"], ["z", "b", "a"]), ["b", "a"], ["a", "b"]),
        (pd.Categorical(["high", "low"], ["low", "mid", "high"], ordered=True), ["high", "low"], ["low", "high"]),
        (np.array([1, "1", 1.0, None], object), ["1", "1", "1", None], ["1"]),
        ([np.nan], [None], []),
    ],
)
def test_labels(values, labels, levels):
    found = as_labels(pd.Series(values))
    assert [None if pd.isna(label) else label for label in found] == labels
    assert list(found.categories) == levels
    assert [label_of(value) or None for value in values] == labels
