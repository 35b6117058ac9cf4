import numpy as np
import pytest

from auditor.stats.fold import Fold
from auditor.stats.metric import ROWS, Total
from auditor.stats.metrics import binary, regression
from auditor.stats.resampling import MANY_GROUPS
from auditor.stats.tallying import tally
from tests.stats.engine import fold_over, measured, resampled, sums_of


def test_the_rest_of_a_group_is_all_the_others():
    rng = np.random.default_rng(0)
    actual, predicted, group = 1.0 * rng.integers(0, 2, 600), 1.0 * rng.integers(0, 2, 600), rng.integers(0, 3, 600)
    rest = sums_of([binary.recall], actual=actual, predicted=predicted, group=group).rest().measure(binary.recall)
    assert rest.value == pytest.approx([predicted[(group != each) & (actual == 1)].mean() for each in range(3)])


def test_very_many_groups_get_the_same_values_and_first_replicates():
    rng, groups = np.random.default_rng(1), MANY_GROUPS + 50
    cases = {"actual": rng.normal(size=5000), "predicted": rng.normal(size=5000)}
    group = rng.permutation(5000) % groups
    many, few = (measured(regression.mae, group=each, **cases) for each in (group, np.minimum(group, 2)))
    assert many.draws[:, :2] == pytest.approx(few.draws[: len(many.draws), :2])


def test_the_sums_of_two_sets_add_up_to_those_of_both():
    rng = np.random.default_rng(2)
    actual, weight, group = 1.0 * rng.integers(0, 2, 400), rng.uniform(1, 3, 400), np.arange(400) % 2
    first, second = (
        sums_of([binary.prevalence], actual=actual[half], weight=weight[half], group=group[half])
        for half in (slice(100), slice(100, None))
    )
    both = first + second
    expected = [np.average(actual[each::2], weights=weight[each::2]) for each in (0, 1)]
    assert both.mean(binary.EVENTS) == pytest.approx(expected)
    assert both.only(slice(1, 2)).rows.tolist() == [200]


def test_equal_terms_have_equal_sums_wherever_they_stand():
    terms = [Total(lambda cases: cases.actual) for _ in range(37)]
    sums = sums_of(terms, actual=np.random.default_rng(3).normal(size=5000))
    assert len({sums[term][0, 0] for term in terms}) == 1


@pytest.mark.parametrize(
    ("wanted", "passes"), [([ROWS, binary.brier], 1), ([binary.brier, binary.roc_auc, binary.ece], 2)]
)
def test_a_table_is_read_once_and_once_more_for_its_fitted_terms(wanted, passes):
    risk, visits = np.linspace(0.1, 0.9, 100), []
    resampler, cases = resampled(actual=np.arange(100.0) % 2, score=risk, probability=risk)
    tally(Fold(lambda count: visits.append(count) or fold_over(cases)(count)), resampler, wanted)
    assert len(visits) == passes
