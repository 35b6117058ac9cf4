import numpy as np
import pytest
from scipy.stats import chi2_contingency, entropy, wasserstein_distance

from auditor.stats.cases import Cases
from auditor.stats.contrasts import psi, psi_test, wasserstein
from auditor.stats.metric import ROWS
from auditor.stats.resampling import Resampler, splitmix64
from auditor.stats.sums import tally_cases


def tallied(counts, seed):
    bins = np.repeat(np.arange(len(counts)), counts)
    resampler = Resampler.of((seed, 0), None, 1, 0, 0.95)
    cases = Cases(resampler.bucket_of(splitmix64(np.arange(len(bins)), seed)))
    return tally_cases(cases, bins, len(counts), resampler, [ROWS])


def test_psi_is_the_sum_of_the_two_divergences():
    p, q = np.random.default_rng(0).dirichlet(np.full(6, 5), 2)
    assert psi(p, q) == pytest.approx(entropy(p, q) + entropy(q, p))


def test_on_independent_rows_the_test_is_pearsons():
    before, after = [500, 500, 500, 500], [540, 470, 520, 470]
    found = psi_test(tallied(before, 1), tallied(after, 2))
    assert found.p_value == pytest.approx(chi2_contingency([before, after]).pvalue, abs=0.04)
    assert found.by_chance == pytest.approx(3 * 2 / 2000, rel=0.15)


@pytest.mark.parametrize(("move", "scale"), [(0.5, 1), (0, 2), (-3, 0.5)])
def test_the_binned_distance_is_scipys(move, scale):
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=5000), rng.normal(move, scale, 3000)
    edges = np.quantile(first, np.arange(1, 10) / 10)
    binned = (
        np.array([np.bincount(np.searchsorted(edges, values), values**power, 10) for power in (0, 1)])
        for values in (first, second)
    )
    assert wasserstein(edges, *binned) == pytest.approx(wasserstein_distance(first, second), rel=0.01)
