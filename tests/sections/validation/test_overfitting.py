import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from auditor.record.base import Interval
from auditor.sections.validation.overfitting import overfitting
from tests.sections.subscribers import NUMBERS, audited, curved, fitted, serious, sets, severities
from tests.studies import check


def test_a_straight_line_through_curves_is_underfitted():
    train, test = curved()
    record = audited(train, test, model=fitted(train, LinearRegression()), task="regression")
    assert (severities(record, "underfitting"), severities(record, "overfitting")) == (["low"], [])


def test_an_unpruned_tree_is_overfitted_and_a_pruned_one_is_not():
    train, test = sets()
    for leaf, expected in ((1, ["overfitting"]), (60, [])):
        model = fitted(train, DecisionTreeClassifier(min_samples_leaf=leaf, random_state=0))
        assert serious(audited(train, test, model=model)) == expected


@pytest.mark.parametrize(("high", "expected"), [(0.49, ["medium"]), (0.7, [])])
def test_overconfidence_is_harm_only_when_its_whole_interval_shows_it(high, expected):
    train, test = sets(600)
    record = audited(train, test, model=fitted(train, DecisionTreeClassifier(random_state=0)))
    slope = Interval(value=0.45, low=0.2, high=high)
    found = record.sections.design.fit.model_copy(update={"slope": slope, "reference": None})
    assert [each.severity for each in overfitting.judge(found, record, 0.05)] == expected


def test_a_test_set_that_is_harder_for_any_model_shows_no_overfitting():
    train, test = sets()
    test[NUMBERS] += np.random.default_rng(0).normal(0, 2, (len(test), len(NUMBERS)))
    assert check(audited(train, test, model=fitted(train)), "overfitting").status == "inconclusive"
