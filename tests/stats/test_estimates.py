import numpy as np
import pytest
from scipy.special import expit
from statsmodels.stats.contingency_tables import mcnemar as their_mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from auditor.stats.estimates import Estimates, correlation, difference
from auditor.stats.metrics import binary, regression
from auditor.stats.significance import delong, holm, mcnemar
from tests.stats.engine import fold_over, measured, resampled


def outcomes(events, rows):
    return 1.0 * (np.arange(rows) < events)


@pytest.mark.parametrize(("events", "rows"), [(0, 5), (5, 5), (1, 1), (4, 10), (3, 5000), (0, 20_000)])
def test_a_share_of_independent_rows_gets_wilsons_interval(events, rows):
    found = measured(binary.prevalence, actual=outcomes(events, rows))
    assert (found.low[0], found.high[0]) == pytest.approx(proportion_confint(events, rows, method="wilson"), abs=1e-9)


def test_a_perfect_auc_still_has_an_interval():
    found = measured(binary.roc_auc, actual=outcomes(5, 12), score=-np.arange(12.0))
    assert found.value[0] == pytest.approx(1)
    assert 0.4 < found.low[0] < 0.7


def test_a_perfect_auc_is_not_correlated_with_another():
    actual, noise = outcomes(13, 47), np.random.default_rng(0).normal(size=47)
    perfect, other = (measured(binary.roc_auc, actual=actual, score=lift * actual + noise) for lift in (20, 1))
    assert correlation(perfect.draws[1:], other.draws[1:]) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("first", "second", "rows"), [(4, 6, 10), (400, 600, 1000), (0, 3, 5)])
def test_the_gap_between_two_groups_gets_newcombes_interval(first, second, rows):
    actual, group = np.r_[outcomes(first, rows), outcomes(second, rows)], np.repeat([0, 1], rows)
    shares = measured(binary.prevalence, actual=actual, group=group)
    gap = difference(shares[0], shares[1])
    expected = confint_proportions_2indep(first, rows, second, rows, method="newcomb")
    assert (gap.low[0], gap.high[0]) == pytest.approx(expected, abs=0.03 * (expected[1] - expected[0]))
    assert (gap.p_value()[0] < 0.05) == (expected[1] < 0)


@pytest.mark.parametrize("patients", [15, 300])
def test_intervals_cover_when_patients_repeat(patients):
    rng, held = np.random.default_rng(2), []
    patient = np.arange(patients * 8) // 8
    for run in range(300):
        actual = 1.0 * (rng.random(len(patient)) < expit(rng.normal(0, 2, patients))[patient])
        found = measured(binary.prevalence, actual=actual, units=patient, seed=run)
        held.append(found.low[0] <= 0.5 <= found.high[0])
    assert 0.92 <= np.mean(held) <= 0.985


def test_delong_equals_the_calculation_over_all_pairs():
    rng = np.random.default_rng(3)
    actual = outcomes(40, 130)
    ours, theirs = ((actual * lift + rng.normal(size=130)).round(1) for lift in (1.2, 0.6))

    def wins(score):
        return (np.sign(score[actual == 1, None] - score[actual == 0]) + 1) / 2

    gain = wins(ours) - wins(theirs)
    error = np.sqrt(gain.mean(axis=1).var(ddof=1) / 40 + gain.mean(axis=0).var(ddof=1) / 90)
    _, cases = resampled(actual=actual, score=ours, extra={"rival": theirs})
    found = delong(fold_over(cases, parts=3), 0.95)
    assert (found.value[0], found.error[0]) == pytest.approx((gain.mean(), error))


@pytest.mark.parametrize(("first", "second"), [(3, 12), (50, 50), (0, 4), (700, 600)])
def test_mcnemar_equals_statsmodels(first, second):
    assert mcnemar(first, second) == pytest.approx(their_mcnemar([[0, first], [second, 0]], exact=True).pvalue)


def test_holm_equals_statsmodels_and_passes_over_blanks():
    p_values = np.random.default_rng(4).random(12) ** 4
    corrected = holm(np.r_[np.nan, p_values])
    assert np.isnan(corrected[0])
    assert corrected[1:] == pytest.approx(multipletests(p_values, method="holm")[1])


def test_paired_differences_cover_with_few_skewed_units_and_vanish_for_equal_predictions():
    rng, held = np.random.default_rng(5), []
    for run in range(400):
        size = rng.lognormal(0, 0.7, 25)
        errors = [size * (scale + rng.normal(0, 0.1, 25)) for scale in (1.0, 0.9)]
        first, second = (measured(regression.mae, actual=each, predicted=np.zeros(25), seed=run) for each in errors)
        gap = difference(first, second)
        held.append(gap.low[0] <= 0.1 * np.exp(0.7**2 / 2) <= gap.high[0])
    assert 0.91 <= np.mean(held) <= 0.98
    thirds = measured(regression.mae, actual=errors[0], predicted=np.zeros(25), weight=np.full(25, 1 / 3), seed=run)
    same = difference(first, thirds)
    assert (same.low[0], same.high[0], same.p_value()[0]) == pytest.approx((0, 0, 1), abs=1e-12)


def test_the_same_ranking_in_many_groups_differs_by_nothing():
    rng, copies = np.random.default_rng(6), 100
    cases = {"actual": outcomes(300, 3000), "score": rng.normal(size=3000), "weight": rng.uniform(0.1, 9, 3000)}
    stacked = {name: np.tile(values, copies) for name, values in (cases | {"units": np.arange(3000)}).items()}
    aucs = measured(binary.roc_auc, group=np.arange(copies).repeat(3000), **stacked)
    change = difference(aucs, aucs[0])
    assert not change.value.any()
    assert (change.p_value() == 1).all()


def test_a_real_difference_survives_an_almost_infinite_interval():
    def ratio(value, high):
        return Estimates(np.array([[value], [0.5], [3.0]]), np.array([0.1]), np.array([high]), np.array([1.0]), 0.95)

    assert difference(ratio(1.25, 1e13), ratio(1.0, 2.0)).value[0] == 0.25
