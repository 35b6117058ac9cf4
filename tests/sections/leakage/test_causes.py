"""A fault in the data replaces the advice of its symptoms, but only if it is large enough to cause them."""

import pytest
from scipy.special import expit, logit

from tests.sections.subscribers import FEATURES, audited, sets
from tests.studies import findings


def audited_with_timid_predictions(train, test):
    return audited(train, test.assign(p=expit(logit(test["p"]) / 3)), only=("data", "design", "calibration", "drift"))


@pytest.mark.parametrize(("copies", "cause"), [(300, "duplicate-rows"), (25, None)])
def test_many_copies_explain_miscalibration(copies, cause):
    train, test = sets()
    test.loc[: copies - 1, [*FEATURES, "p", "y"]] = train.loc[: copies - 1, [*FEATURES, "p", "y"]]
    record = audited_with_timid_predictions(train, test)
    assert findings(record, "duplicate-rows") and findings(record, "miscalibration")[0].caused_by == cause


@pytest.mark.parametrize(("move", "cause"), [(2, "covariate-shift"), (0.7, None)])
def test_a_gross_shift_explains_miscalibration(move, cause):
    train, test = sets()
    record = audited_with_timid_predictions(train, test.assign(d=test["d"] + move))
    assert findings(record, "covariate-shift") and findings(record, "miscalibration")[0].caused_by == cause


@pytest.mark.parametrize(("move", "cause"), [(0, "out-of-range-values"), (2, None)])
def test_a_code_for_a_blank_explains_the_shift_of_its_own_column_only(move, cause):
    train, test = sets()
    test = test.assign(d=test["d"].mask(test.index % 3 == 0, -999), c=test["c"] + move)
    record = audited(train, test, only=("data", "drift"))
    assert findings(record, "covariate-shift")[0].caused_by == cause
