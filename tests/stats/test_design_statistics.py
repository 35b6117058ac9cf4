from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from auditor.sections.validation import small_test_set
from auditor.stats import association, significance
from auditor.stats.association import auc_range
from auditor.stats.rounding import FULL, Precision, precision_of


def test_sample_sizes_are_those_of_rileys_example():
    assert small_test_set.size_for_observed_expected(0.1, 0.2) == pytest.approx(3470, rel=0.005)
    assert small_test_set.size_for_auc(0.1, 0.8, 0.1) == pytest.approx(840, rel=0.01)


def test_the_size_for_a_slope_gives_an_interval_of_that_width():
    rng = np.random.default_rng(0)
    rows = round(small_test_set.size_for_slope(rng.normal(-1, 1.2, 50_000), np.ones(50_000), 0.5))
    samples = rng.normal(-1, 1.2, (200, rows))
    slopes = [LogisticRegression(C=1e9).fit(x[:, None], rng.random(rows) < expit(x)).coef_[0, 0] for x in samples]
    assert 2 * 1.96 * np.std(slopes) == pytest.approx(0.5, rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_the_range_of_the_auc_is_that_over_every_filling(seed):
    rng = np.random.default_rng(seed)
    score, seen = rng.integers(6, size=14), [0, 1, *rng.integers(2, size=6)]
    every = [roc_auc_score([*seen, *filling], score) for filling in product((0, 1), repeat=6)]
    assert auc_range(score, np.array([*seen, *[np.nan] * 6]), np.ones(14)) == pytest.approx((min(every), max(every)))


def test_the_permutation_test_keeps_its_level_when_entities_repeat():
    rng, by_entity, by_row = np.random.default_rng(0), [], []
    for _ in range(200):
        units = np.repeat(np.arange(40), rng.integers(3, 20, 40))
        x, y = rng.normal(size=(2, 40))[:, units] + rng.normal(0, 0.3, (2, len(units)))
        for results, each in ((by_entity, units), (by_row, np.arange(len(units)))):
            results.append(
                significance.permutation_p_value(x, y, significance.permutation_blocks(each, rng), np.multiply, 39, rng)
                <= 0.05
            )
    assert np.mean(by_entity) < 0.09
    assert np.mean(by_row) > 0.2


def test_the_auc_of_bins_equals_scikit_learns():
    rng = np.random.default_rng(0)
    bins = rng.integers(5, size=4000)
    y = 1 * (rng.random(4000) < (bins + 1) / 7)
    counts = np.bincount(2 * bins + y).reshape(5, 2)
    assert association.cross_validated_auc(np.array([counts, counts])) == pytest.approx(roc_auc_score(y, bins))
    assert association.holdout_auc(counts, counts[::-1]) == pytest.approx([1 - roc_auc_score(y, bins)] * 2)
    assert association.auc(bins, y == 1) == pytest.approx(roc_auc_score(y, bins))


@pytest.mark.parametrize("scale", [0.05, 1, 300])
def test_the_precision_of_written_numbers_is_found(scale):
    values = np.random.default_rng(0).normal(0, scale, 1000)
    assert precision_of(values) == precision_of(values.astype("float32").astype(float)) == FULL
    assert precision_of(values, values.round(2)) == Precision(2)
    assert precision_of(np.array([float(f"{value:.3g}") for value in values])).digits == 3
