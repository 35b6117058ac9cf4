from operator import neg

import pytest

from auditor.record.base import Interval, side_of
from auditor.sections.decisions.amounts import for_many


def interval(value, low, high):
    return Interval(value=value, low=low, high=high)


@pytest.mark.parametrize(("low", "high", "side"), [(1.1, 2, 1), (1, 2, 0), (0, 1, 0), (0, 0.9, -1), (None, None, 0)])
def test_an_interval_is_on_one_side_only_if_all_of_it_is(low, high, side):
    assert side_of(interval(1, low, high), 1) == side


def test_a_negated_interval_keeps_its_ends_in_order():
    assert interval(2, 1, 4).mapped(neg) == interval(-2, -4, -1)


def test_an_amount_for_many_keeps_the_digits_that_its_interval_supports():
    assert for_many(interval(1.2345, 0.9123, 1.5678)) == interval(1230, 910, 1570)
    assert for_many(interval(0.0123, 0.01, 0.015)) == interval(12.3, 10, 15)
    assert for_many(interval(2, 2, 2)) == Interval(value=2000)
