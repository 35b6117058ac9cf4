import numpy as np
import pytest

from auditor.stats.merging import MapReduce
from auditor.stats.metric import ROWS, Total
from auditor.stats.metrics import binary, multiclass, regression
from auditor.stats.resampling import MANY_GROUPS
from auditor.stats.sums import tally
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
    tally(MapReduce(lambda count: visits.append(count) or fold_over(cases)(count)), resampler, wanted)
    assert len(visits) == passes


def balanced_accuracy_of(classes):
    metrics = multiclass.metrics_of(classes) if classes > 2 else [binary.balanced_accuracy]
    return next(each for each in metrics if each.name == "balanced_accuracy")


@pytest.mark.parametrize("sizes", [(300, 3), (200, 200, 100, 1), (200, 100, 3, 2)])
@pytest.mark.parametrize("rare_recall", [0.3, 0.7])
def test_the_interval_of_balanced_accuracy_allows_for_a_rare_class(sizes, rare_recall):
    rng, classes = np.random.default_rng(3), len(sizes)
    metric, recalls = balanced_accuracy_of(classes), np.where(np.array(sizes) > 10, 0.8, rare_recall)
    actual, held = np.repeat(np.arange(classes), sizes), []
    for _ in range(60):
        predicted = np.where(rng.random(len(actual)) < recalls[actual], actual, (actual + 1) % classes)
        found = measured(metric, actual=1.0 * actual, predicted=1.0 * predicted)
        held.append(found.low[0] <= recalls.mean() <= found.high[0])
    assert np.mean(held) >= 0.9


def test_a_rule_that_always_decides_one_class_has_no_doubt_in_its_balanced_accuracy():
    actual = np.repeat([0.0, 1, 2, 3], [50, 50, 50, 1])
    found = measured(balanced_accuracy_of(4), actual=actual, predicted=np.zeros_like(actual))
    assert (found.low[0], found.high[0]) == pytest.approx((0.25, 0.25))


@pytest.mark.parametrize(("groups", "parts", "weighted"), [(1, 1, False), (5, 1, True), (5, 3, False), (1, 30, True)])
def test_the_counts_of_many_classes_are_kept_sparse_and_give_the_same_replicates(monkeypatch, groups, parts, weighted):
    rng, classes, rows = np.random.default_rng(4), 60, 3000
    actual, predicted = 1.0 * rng.integers(classes, size=(2, rows))
    cases = {"actual": actual, "predicted": predicted, "weight": rng.uniform(1, 2, rows) if weighted else None}
    cases |= {"group": np.arange(rows) % groups, "parts": parts}
    f1 = multiclass.macro(binary.f1, classes)
    sparse = sums_of([f1], **cases)
    monkeypatch.setattr("auditor.stats.sums.MANY_TERMS", 10**6)
    dense = sums_of([f1], **cases)
    assert len(sparse.totals) < 0.75 * len(dense.totals)
    for own, other in [(sparse, dense), (sparse.rest(), dense.rest())]:
        np.testing.assert_allclose(own.measure(f1).draws, other.measure(f1).draws, rtol=1e-10)
        np.testing.assert_allclose(own.measure(f1).low, other.measure(f1).low, rtol=1e-10)
