import numpy as np
import pytest

from auditor.stats.decision_rules import best_offset, best_threshold, crossings


@pytest.mark.parametrize("seed", range(10))
def test_the_best_cut_and_shift_equal_a_search(seed):
    rng = np.random.default_rng(seed)
    score, gain, over, under = rng.random(60).round(1), rng.normal(size=60), rng.random(60), rng.random(60)
    assert gain[score >= best_threshold(score, gain)].sum() == pytest.approx(
        max(gain[score >= t].sum() for t in [*score, 2])
    )

    def cost(shift):
        return np.maximum(under * (gain - shift), over * (shift - gain)).sum()

    assert cost(best_offset(gain, over, under)) == pytest.approx(min(map(cost, gain)))


def test_the_nearest_crossing_on_each_side_is_found():
    assert crossings(np.array([3.0, 2, 0, 1, 2]), np.array([0.0, -1, 3, 0, 0.1]), 0) == [(-1, 1), (1, 2)]
