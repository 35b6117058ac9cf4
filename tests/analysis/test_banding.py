import numpy as np
import pytest

from auditor.analysis.banding import band_starts


@pytest.mark.parametrize("seed", range(20))
def test_no_band_is_too_small_however_values_tie(seed):
    rng = np.random.default_rng(seed)
    values = rng.zipf(1.5 + seed / 10, 300) * rng.choice([1.0, -1.0])
    sizes = np.bincount(np.searchsorted(band_starts(values, 10, 12), values, side="right"))
    assert sizes.min() >= 12
    assert len(sizes) > 1
