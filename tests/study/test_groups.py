import numpy as np
import pandas as pd
import pytest

from auditor.study.levels import MISSING, RARE, Bands
from auditor.study.privacy import Disclosure
from tests.studies import card, scored, study_of


def grouping(values, columns=None, **keys):
    test = scored(len(values)).assign(g=values, person=np.arange(len(values)) // 50)
    return study_of(card(columns={"probability": "p", **(columns or {})}, **keys), test=test).grouping("g")


def sized(**sizes):
    return np.repeat(list(sizes), list(sizes.values()))


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"a": 3, "b": 40, "c": 900}, ["SHIELDING", "SHOWN", "TOO_SMALL"]),
        ({"a": 3, "b": 600, "c": 900}, ["ROUNDED", "SHOWN", "TOO_SMALL"]),
        ({"a": 3, "b": 4, "c": 50, "d": 60}, ["SHIELDING", "SHOWN", "TOO_SMALL"]),
        ({"a": 6, "b": 7, "c": 50}, ["SHOWN", "SHOWN"]),
        ({"a": 4}, ["SHOWN"]),
    ],
)
def test_who_is_withheld(sizes, expected):
    """The rare labels come last, as one group."""
    assert [Disclosure(each).name for each in grouping(sized(**sizes)).disclosure] == expected


def test_people_are_counted_and_many_rows_of_few_are_not_pooled():
    found = grouping(sized(a=200, b=1000, c=2000), {"entity": "person"})
    assert list(found.disclosure) == [Disclosure.SHIELDING, Disclosure.SHOWN, Disclosure.TOO_SMALL]


def test_values_that_name_people_are_not_groups():
    found = grouping([*(f"name {each}" for each in range(60)), *["none given"] * 139, None])
    assert [group["g"] for group in found.groups] == ["none given", RARE, MISSING]
    assert list(found.rows) == [139, 60, 1]
    assert grouping([f"name {each}" for each in range(6)]).groups == [{"g": RARE}]


def test_numbers_are_banded_and_the_card_may_say_where():
    ages = np.arange(1000) % 70 + 18
    assert grouping(ages).size == 4
    found = grouping(ages, fairness={"bands": {"g": [75, 50]}})
    assert [group["g"] for group in found.groups] == ["under 50", "50 to 74", "75 and over"]
    assert found.rows[0] == (ages < 50).sum()


def test_dates_become_periods():
    found = grouping(pd.date_range("2024-01-01", periods=366))
    assert [group["g"] for group in found.groups] == ["2024Q1", "2024Q2", "2024Q3", "2024Q4"]


@pytest.mark.parametrize("seed", range(10))
def test_every_known_value_has_one_band(seed):
    rng = np.random.default_rng(seed)
    values = np.append(rng.lognormal(rng.normal(0, 5), 2, 300) * (rng.random(300) < 0.6), [np.inf, -np.inf, np.nan])
    bands = Bands.of(values)
    codes = bands.codes(values)
    assert len(set(bands.labels)) == len(bands.starts) + 1 > 1
    assert list(codes[-3:]) == [len(bands.starts), 0, -1]


def test_spellings_of_one_label_are_one_group():
    found = grouping(["ZÜRICH", "Zu\u0308rich", "Zürich."] + ["Zürich"] * 20 + ["Bern"] * 30)
    assert {group["g"]: rows for group, rows in zip(found.groups, found.rows, strict=True)} == {
        "Bern": 30,
        "Zürich": 23,
    }
