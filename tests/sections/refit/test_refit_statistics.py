import numpy as np
import pytest
from scipy import stats

from auditor.sections.refit.methods import bias_and_variance, corrected_t, point_632


def test_without_overlap_the_corrected_test_is_the_paired_one():
    differences = np.random.default_rng(0).normal(0.3, 1, 10)
    mean, reach, p_value = corrected_t(differences, 0, 0.9)
    plain = stats.ttest_1samp(differences, 0)
    assert p_value == pytest.approx(plain.pvalue)
    assert (mean - reach, mean + reach) == pytest.approx(tuple(plain.confidence_interval(0.9)))


def test_the_corrected_test_holds_its_level_where_folds_are_correlated():
    """Nadeau and Bengio take the correlation to be the held-out share, here a fifth."""
    rng = np.random.default_rng(1)
    folds = np.sqrt(0.2) * rng.normal(size=(4000, 1)) + np.sqrt(0.8) * rng.normal(size=(4000, 15))
    assert np.mean([corrected_t(each, 0.25, 0.95)[2] < 0.05 for each in folds]) == pytest.approx(0.05, abs=0.012)
    assert np.mean(stats.ttest_1samp(folds, 0, axis=1).pvalue < 0.05) > 0.25


def test_equal_models_do_not_differ():
    assert corrected_t(np.zeros(5), 0.25, 0.95) == (0, 0, 1)


def test_the_632_estimate_of_a_nearest_neighbour_on_noise():
    assert point_632(apparent=0, out_of_bag=0.5) == pytest.approx(0.316)


def test_known_bias_and_variance_are_recovered():
    rng = np.random.default_rng(2)
    case = rng.integers(5000, size=15_000)
    errors = rng.choice([-2, 2], 5000)[case] + rng.normal(0, 3, len(case))
    assert bias_and_variance(case, errors, np.ones(5000)) == pytest.approx((4, 9), abs=0.3)
