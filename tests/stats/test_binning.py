import numpy as np
import pandas as pd
import pytest

from auditor.stats.binning import band_starts, bin_of, crosstab, weighted_quantile


@pytest.mark.parametrize("edges", [0, 1, 40, 300])
def test_bins_equal_numpys(edges):
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(size=70_000).round(2), np.nan, np.inf, -np.inf]
    cuts = np.sort(rng.normal(size=edges).round(2))
    assert (bin_of(values, cuts) == np.searchsorted(cuts, values, side="right")).all()


def test_a_crosstab_equals_that_of_pandas_whatever_type_the_codes_have():
    rng = np.random.default_rng(0)
    first, second, weights = rng.integers(0, 200, 9000), rng.integers(0, 3, 9000), rng.random(9000)
    expected = pd.crosstab(first, second, weights, aggfunc="sum").to_numpy()
    assert crosstab((first.astype(np.uint8), 1.0 * second), (200, 3), weights) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_no_band_is_too_small_however_values_tie(seed):
    rng = np.random.default_rng(seed)
    values = rng.zipf(1.5 + seed / 10, 300) * rng.choice([1.0, -1.0])
    sizes = np.bincount(np.searchsorted(band_starts(values, 10, 12), values, side="right"))
    assert sizes.min() >= 12
    assert len(sizes) > 1


def test_a_weighted_quantile_is_that_of_the_repeated_values():
    rng = np.random.default_rng(0)
    values, weights, levels = rng.normal(size=40), rng.integers(0, 5, 40), [0.1, 0.25, 0.5, 0.9]
    expected = np.quantile(np.repeat(values, weights), levels, method="inverted_cdf")
    np.testing.assert_array_equal(weighted_quantile(values, weights, levels), expected)
