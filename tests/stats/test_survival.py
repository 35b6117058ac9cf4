"""Censoring weights and concordance, against scikit-survival, brute force and simulation."""

import numpy as np
import pytest
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator

from auditor.stats.survival import CensoringCurves, Covariate, censoring_splits, concordant_and_comparable, strata_of


def tied(seed, rows):
    rng = np.random.default_rng(seed)
    return rng, rng.integers(1, 12, rows) * 1.0, rng.random(rows) < 0.6, rng.integers(0, 9, rows) / 8


@pytest.mark.parametrize("rows", [1, 2, 7, 64, 301])
def test_pairs_are_counted_as_by_brute_force(rows):
    rng, time, is_event, score = tied(rows, rows)
    group, weight = rng.integers(0, 3, rows), rng.random(rows)
    is_first = (time[:, None] < time) | ((time[:, None] == time) & ~is_event)
    comparable = is_first & is_event[:, None] & (group[:, None] == group)
    concordant = comparable * (np.sign(score[:, None] - score) + 1) / 2
    found = concordant_and_comparable(group, time, is_event, score, weight)
    for ours, pairs in zip(found, (concordant, 1.0 * comparable), strict=True):
        assert ours == pytest.approx((pairs + pairs.T) @ weight)


def test_concordance_is_harrells():
    _, time, is_event, score = tied(0, 500)
    concordant, comparable = concordant_and_comparable(np.zeros(500, int), time, is_event, score, np.ones(500))
    assert concordant.sum() / comparable.sum() == pytest.approx(concordance_index_censored(is_event, time, score)[0])


def test_weights_give_the_kaplan_meier_estimate_despite_ties():
    _, time, is_event, _ = tied(1, 400)
    stratum = np.zeros(400, int)
    weight = is_event / CensoringCurves.of(time, ~is_event, np.ones(400), stratum, 1).before(time, stratum)
    times, surviving = kaplan_meier_estimator(is_event, time)
    assert [np.mean(weight * (time <= each)) for each in times] == pytest.approx(1 - surviving)


def splits_of(seed, ratio):
    """Censoring is `ratio` times as quick in two of six groups. The groups' risks differ in any case."""
    rng = np.random.default_rng(seed)
    group, noise = rng.integers(0, 6, 1500), rng.integers(0, 200, 1500)
    event, censoring = rng.exponential(4 + 3 * group), rng.exponential(np.where(np.isin(group, [1, 4]), 10 / ratio, 10))
    time = np.minimum(event, censoring).clip(max=5)
    covariates = [Covariate(noise, 200, True, False), Covariate(group, 6, False, True)]
    return group, censoring_splits(time, censoring == time, 5, covariates)


def test_strata_follow_a_difference_in_censoring():
    group, splits = splits_of(0, 3)
    stratum = strata_of(splits, {1: group}, len(group))
    assert np.array_equal(stratum, np.isin(group, [1, 4]))


def test_equal_censoring_is_seldom_split():
    assert sum(bool(splits_of(seed, 1)[1]) for seed in range(200)) <= 4
