import numpy as np
import pytest

from auditor.stats.binning import bin_of


@pytest.mark.parametrize("edges", [0, 1, 40, 300])
def test_bins_equal_numpys(edges):
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(size=70_000).round(2), np.nan, np.inf, -np.inf]
    cuts = np.sort(rng.normal(size=edges).round(2))
    assert (bin_of(values, cuts) == np.searchsorted(cuts, values, side="right")).all()
