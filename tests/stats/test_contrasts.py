import numpy as np
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from auditor.stats.contrasts import conservative_p_value, ratio
from auditor.stats.estimates import EffectiveSize, difference, estimate
from auditor.stats.metric import UNIT


def shares(hits, count, seed):
    hits = np.atleast_1d(hits)
    rng = np.random.default_rng(seed)
    draws = np.vstack([hits / count, rng.beta(hits + 1e-9, count - hits + 1e-9, (1000, len(hits)))])
    support = EffectiveSize(*(np.full(len(hits), each) for each in (count, count, True)))
    return estimate(draws, support, 0.95, UNIT, is_share=True)


def test_a_ratio_has_about_the_score_interval():
    found = ratio(shares(40, 100, 0), shares(120, 200, 1))
    assert found.value[0] == pytest.approx(2 / 3)
    expected = confint_proportions_2indep(40, 100, 120, 200, compare="ratio", method="score")
    assert (found.low[0], found.high[0]) == pytest.approx(expected, abs=0.015)


def test_the_interval_of_a_ratio_covers_with_few_cases():
    rng = np.random.default_rng(0)
    found = ratio(shares(rng.binomial(25, 0.1, 1000), 25, 1), shares(rng.binomial(60, 0.4, 1000), 60, 2))
    assert 0.93 < np.mean((found.low <= 0.25) & (found.high >= 0.25)) < 0.985


def test_none_of_five_has_a_width_and_divides_nothing():
    none, some = shares(0, 5, 0), shares(50, 100, 1)
    assert (ratio(none, some).value[0], ratio(none, some).low[0]) == (0, 0)
    assert ratio(none, some).high[0] > 0.8
    assert np.isnan(ratio(some, none).value[0])


@pytest.mark.parametrize(("hits", "rate", "exact"), [(4, 0.01, 4.3e-5), (0, 0.3, 8.0e-4)])
def test_a_p_value_is_not_below_the_binomial_tail(hits, rate, exact):
    gap = difference(shares(hits, 20, 0), shares(int(rate * 100_000), 100_000, 1))
    assert exact < conservative_p_value(gap, np.sqrt(rate * (1 - rate) / 20))[0] < 0.1
