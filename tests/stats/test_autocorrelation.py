from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from auditor.stats.metrics.regression import mean_error
from auditor.stats.resampling import autocorrelation_inflation
from auditor.stats.sums import tally
from tests.stats.engine import fold_over, resampled

PERIODS, BLOCKS = 120, 12
TIME = np.arange(PERIODS)


def errors(rng, persistence):
    return lfilter([1], [1, -persistence], rng.normal(size=2 * PERIODS))[PERIODS:]


@pytest.mark.parametrize("persistence", [0, 0.5, 0.8])
def test_intervals_from_blocks_cover_when_errors_persist(persistence):
    rng, held = np.random.default_rng(0), []
    for run in range(500):
        actual = errors(rng, persistence)
        resampler, cases = resampled(TIME * BLOCKS // PERIODS, run, actual=actual, predicted=np.zeros(PERIODS))
        widened = replace(resampler, widening=autocorrelation_inflation(TIME, actual, BLOCKS))
        found = tally(fold_over(cases), widened, [mean_error]).measure(mean_error)
        held.append(found.low[0] <= 0 <= found.high[0])
    assert 0.92 <= np.mean(held) <= 0.97


def test_errors_that_do_not_persist_seldom_widen_anything():
    rng = np.random.default_rng(1)
    assert np.mean([autocorrelation_inflation(TIME, errors(rng, 0), BLOCKS) == 1 for _ in range(300)]) > 0.95
    assert autocorrelation_inflation(TIME, np.zeros(PERIODS), BLOCKS) == 1
