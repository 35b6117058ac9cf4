import numpy as np
import pytest
from scipy.stats import beta
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss

from auditor.stats.calibration import brier_decomposition, conformal_quantile, jeffreys, local_linear_smooth
from auditor.stats.distribution import Distribution


def test_smoothing_keeps_a_straight_line():
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(30) ** 3)
    assert local_linear_smooth(x, rng.uniform(1, 2, 30), 2 - 3 * x, 0.1) == pytest.approx(2 - 3 * x)


def test_the_parts_of_the_brier_score_equal_those_from_scikit_learn():
    rng = np.random.default_rng(0)
    p, weight = rng.random(500).round(2), rng.uniform(1, 3, 500)
    y = 1.0 * (rng.random(500) < p**2)
    forecasts = p, IsotonicRegression().fit(p, y, weight).predict(p), np.full(500, np.average(y, weights=weight))
    given, recalibrated, constant = (brier_score_loss(y, each, sample_weight=weight) for each in forecasts)
    parts = brier_decomposition(Distribution.of(p, y, weight, np.zeros(500, int), 1))
    assert parts == pytest.approx((given - recalibrated, constant - recalibrated, constant))


def test_the_jeffreys_test_is_the_posterior_below_the_prediction():
    assert jeffreys(np.array(12 / 400), np.array(400), np.array(0.02)) == pytest.approx(beta.cdf(0.02, 12.5, 388.5))


@pytest.mark.parametrize(("count", "rank"), [(9, 9), (19, 18), (99, 90), (100, 91), (8, np.inf)])
def test_the_conformal_quantile_allows_for_the_new_case(count, rank):
    assert conformal_quantile(np.arange(count, 0, -1.0), np.full(count, 0.3), 0.9) == rank
