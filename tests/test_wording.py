import pytest

from auditor import wording
from auditor.record.base import Interval


@pytest.mark.parametrize(
    ("ends", "text"),
    [
        ((0.7612, 0.7405, 0.7811), "0.76 (0.74 to 0.78)"),
        ((0.7612, 0.7561, 0.7663), "0.761 (0.756 to 0.766)"),
        ((0.5, 0.1234, 0.9), "0.50 (0.12 to 0.90)"),
        ((-1234.5, -1500.2, -1000.1), "−1,234 (−1,500 to −1,000)"),
        ((0.00012, 0.00008, 0.00017), "0.00012 (0.00008 to 0.00017)"),
        ((-0.001, -0.2, 0.2), "0.00 (−0.20 to 0.20)"),
        ((None, None, None), "not estimable"),
    ],
)
def test_an_estimate_has_the_digits_that_its_interval_supports(ends, text):
    assert wording.estimate(Interval(value=ends[0], low=ends[1], high=ends[2])) == text


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (0.0001, "under 0.1%"), (0.004, "0.4%"), (0.414, "41%"), (0.996, "99.6%"), (1, "100%")],
)
def test_a_share_is_never_rounded_to_none_or_all(share, text):
    assert wording.percent(share) == text


@pytest.mark.parametrize(
    ("ends", "text"), [((0.76, 0.74, 0.78), "76% (74% to 78%)"), ((0.163, 0.161, 0.1644), "16.3% (16.1% to 16.4%)")]
)
def test_the_ends_of_a_share_never_read_alike(ends, text):
    assert wording.percent_estimate(Interval(value=ends[0], low=ends[1], high=ends[2])) == text


def test_counts_and_lists():
    assert (wording.about(8912), wording.counted(1, "row"), wording.counted(2000, "row")) == (
        "9,000",
        "1 row",
        "2,000 rows",
    )
    assert [wording.listed("abcde"[:count], most=3) for count in (1, 3, 5)] == ["a", "a, b and c", "a, b and 3 more"]


def test_limits_dates_and_groups_are_written_in_words():
    limits = [wording.between(*ends) for ends in ((0, None), (None, 0.9), (0.8, 1.25))]
    assert limits == ["at least 0", "at most 0.9", "0.8 to 1.25"]
    assert wording.period(("2026-01-01", "2026-06-30")).split() == ["1", "January", "to", "30", "June", "2026"]
    assert [wording.period(ends) for ends in (("3", "9"), ("3", "3"))] == ["periods 3 to 9", "period 3"]
    assert wording.group({"admitted_from": "care_home"}) == "admitted from “care_home”"
    assert wording.number(0.001, 2, signed=True) == "0.00"
