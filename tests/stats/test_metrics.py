"""One set of tests, run over every metric of the binary, multiclass and regression tasks."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit, softmax
from sklearn import metrics as sk

from auditor.stats.metrics import binary, multiclass, regression
from tests.stats.engine import measured, sums_of

CLASSES = 4


def binary_cases(rng, n):
    probability = expit(rng.normal(-0.7, 1.2, n)).round(3).clip(0.001, 0.999)  # rounded, so that some tie
    actual = 1.0 * (rng.random(n) < probability**1.3)
    worth = {"if_flagged": np.where(actual, 10.0, -3), "if_passed": np.where(actual, -1.0, 0)}
    predicted = 1.0 * (probability >= 0.3)
    return {"actual": actual, "predicted": predicted, "score": probability, "probability": probability, "extra": worth}


def multiclass_cases(rng, n):
    probability = softmax(rng.normal(0, 1.5, (n, CLASSES)), axis=1)
    actual = 1.0 * (rng.random((n, 1)) > probability.cumsum(axis=1)).sum(axis=1)
    return {"actual": actual, "predicted": 1.0 * probability.argmax(axis=1), "probability": probability}


def regression_cases(rng, n):
    predicted = rng.normal(50, 8, n)
    actual = predicted + rng.normal(1, 4, n)
    stated = {"lower": predicted - 6, "upper": predicted + rng.uniform(5, 7, n)}
    return {
        "actual": actual,
        "predicted": predicted,
        **stated,
        "extra": {"centre": 49.0, "typical": 50.0, "over": 1.0, "under": 4.0},
    }


def logistic(y, p, w, slope):
    design, offset = (sm.add_constant(logit(p)), None) if slope else (np.ones(len(y)), logit(p))
    return sm.GLM(y, design, sm.families.Binomial(), offset=offset, freq_weights=w).fit(tol=1e-12).params[-1]


def ece(y, p, w):
    below = np.array([w[p < each].sum() + w[p == each].sum() / 2 for each in p])
    bins = (10 * below / w.sum()).astype(int)
    return sum(abs((w * (y - p))[bins == each].sum()) for each in range(10)) / w.sum()


def ks(y, p, w):
    fpr, tpr, _ = sk.roc_curve(y, p, sample_weight=w)
    return np.abs(tpr - fpr).max()


def on_decisions(function, **options):
    return lambda c, w: function(c["actual"], c["predicted"], sample_weight=w, **options)


def on_probabilities(function, **options):
    return lambda c, w: function(c["actual"], c["probability"], sample_weight=w, **options)


def mean(of):
    return lambda c, w: np.average(of(c), weights=w)


def one_minus(reference):
    return lambda c, w: 1 - reference(c, w)


def macro(reference):
    def of_class(c, k):
        return {"actual": c["actual"] == k, "predicted": c["predicted"] == k, "probability": c["probability"][:, k]}

    return lambda c, w: np.mean([reference({n: 1.0 * v for n, v in of_class(c, k).items()}, w) for k in range(CLASSES)])


SHARED = {
    "accuracy": on_decisions(sk.accuracy_score),
    "balanced_accuracy": on_decisions(sk.balanced_accuracy_score),
    "mcc": on_decisions(sk.matthews_corrcoef),
    "kappa": on_decisions(sk.cohen_kappa_score),
    "log_loss": on_probabilities(sk.log_loss),
}
BINARY = SHARED | {
    "roc_auc": on_probabilities(sk.roc_auc_score),
    "gini": lambda c, w: 2 * on_probabilities(sk.roc_auc_score)(c, w) - 1,
    "ks": lambda c, w: ks(c["actual"], c["probability"], w),
    "average_precision": on_probabilities(sk.average_precision_score),
    "brier": on_probabilities(sk.brier_score_loss),
    "recall": on_decisions(sk.recall_score),
    "specificity": on_decisions(sk.recall_score, pos_label=0),
    "precision": on_decisions(sk.precision_score),
    "npv": on_decisions(sk.precision_score, pos_label=0),
    "fpr": one_minus(on_decisions(sk.recall_score, pos_label=0)),
    "fnr": one_minus(on_decisions(sk.recall_score)),
    "f1": on_decisions(sk.f1_score),
    "selection_rate": mean(lambda c: c["predicted"]),
    "prevalence": mean(lambda c: c["actual"]),
    "observed_expected": lambda c, w: (w @ c["actual"]) / (w @ c["probability"]),
    "calibration_intercept": lambda c, w: logistic(c["actual"], c["probability"], w, slope=False),
    "calibration_slope": lambda c, w: logistic(c["actual"], c["probability"], w, slope=True),
    "ece": lambda c, w: ece(c["actual"], c["probability"], w),
    "expected_value": mean(
        lambda c: np.array([[0, -3], [-1, 10]])[c["actual"].astype(int), c["predicted"].astype(int)]
    ),
    "net_benefit": mean(lambda c: c["predicted"] * np.where(c["actual"], 1, -0.3 / 0.7)),
}
MULTICLASS = {name: macro(reference) for name, reference in BINARY.items()} | SHARED
MULTICLASS |= {
    "roc_auc": on_probabilities(sk.roc_auc_score, multi_class="ovr"),
    "f1": on_decisions(sk.f1_score, average="macro"),
    "top_k_accuracy": on_probabilities(sk.top_k_accuracy_score, k=2),
}
REGRESSION = {
    "mae": on_decisions(sk.mean_absolute_error),
    "mse": on_decisions(sk.mean_squared_error),
    "rmse": on_decisions(sk.root_mean_squared_error),
    "median_absolute_error": lambda c, w: sk.median_absolute_error(
        c["actual"],
        c["predicted"],
        sample_weight=w if np.ptp(w) else None,  # older releases then give the lower median
    ),
    "r2": on_decisions(sk.r2_score),
    "mape": on_decisions(sk.mean_absolute_percentage_error),
    "correlation": lambda c, w: sm.stats.DescrStatsW(np.c_[c["actual"], c["predicted"]], w).corrcoef[0, 1],
    "mean_error": mean(lambda c: c["actual"] - c["predicted"]),
    "observed_expected": lambda c, w: np.dot(w, c["actual"]) / np.dot(w, c["predicted"]),
    "mpe": mean(lambda c: 1 - c["predicted"] / c["actual"]),
    "expected_cost": lambda c, w: 5 * on_decisions(sk.mean_pinball_loss, alpha=0.8)(c, w),
    "mean_prediction": mean(lambda c: c["predicted"]),
    "interval_coverage": mean(lambda c: (c["lower"] <= c["actual"]) & (c["actual"] <= c["upper"])),
    "interval_width": mean(lambda c: c["upper"] - c["lower"]),
}
TASKS = [
    (binary_cases, BINARY, (*binary.METRICS, binary.net_benefit_at(0.3))),
    (multiclass_cases, MULTICLASS, (*multiclass.metrics_of(CLASSES), multiclass.top_k_accuracy_at(2))),
    (regression_cases, REGRESSION, regression.METRICS),
]
every_metric = pytest.mark.parametrize(
    ("draw", "reference", "metric"),
    [
        pytest.param(draw, references[metric.name], metric, id=f"{draw.__name__}-{metric.name}")
        for draw, references, metrics in TASKS
        for metric in metrics
    ],
)


def taken(cases, rows):
    def take(values):
        return taken(values, rows) if isinstance(values, dict) else values[rows] if np.ndim(values) else values

    return {name: take(values) for name, values in cases.items()}


@every_metric
@pytest.mark.parametrize("weighted", [False, True])
def test_equals_its_reference(draw, reference, metric, weighted):
    rng = np.random.default_rng(0)
    cases, weight = draw(rng, 400), rng.uniform(0.2, 5, 400) if weighted else None
    found = measured(metric, weight=weight, **cases)
    assert found.value[0] == pytest.approx(reference(cases, np.ones(400) if weight is None else weight), abs=1e-8)
    assert metric.bounds[0] <= found.low[0] < found.value[0] < found.high[0] <= metric.bounds[1]


@every_metric
def test_whole_weights_count_as_repeated_rows(draw, reference, metric):
    rng = np.random.default_rng(1)
    cases, times = draw(rng, 200), rng.integers(1, 4, 200)
    repeated = measured(metric, **taken(cases, np.repeat(np.arange(200), times)))
    assert measured(metric, weight=1.0 * times, **cases).value == pytest.approx(repeated.value)


@every_metric
def test_larger_weights_are_not_more_rows(draw, reference, metric):
    cases = draw(np.random.default_rng(2), 200)
    plain, heavy = measured(metric, **cases), measured(metric, weight=np.full(200, 1000.0), **cases)
    assert [heavy.low, heavy.high] == pytest.approx(np.array([plain.low, plain.high]), rel=1e-6)


@every_metric
def test_groups_measured_in_parts_equal_each_group_alone(draw, reference, metric):
    rng = np.random.default_rng(3)
    cases, group = draw(rng, 450), rng.integers(0, 3, 450)
    whole, in_parts = (measured(metric, group=group, parts=parts, **cases) for parts in (1, 4))
    assert in_parts.draws == pytest.approx(whole.draws)
    assert whole.value == pytest.approx([measured(metric, **taken(cases, group == each)).value[0] for each in range(3)])


@pytest.mark.parametrize(("draw", "references", "metrics"), TASKS, ids=lambda each: getattr(each, "__name__", ""))
def test_intervals_cover_the_truth(draw, references, metrics):
    rng, runs = np.random.default_rng(4), 120
    truth = sums_of(metrics, **draw(rng, 200_000))
    held = dict.fromkeys(metrics, 0)
    for run in range(runs):
        sums = sums_of(metrics, seed=run, **draw(rng, 300))
        for metric in metrics:
            found = sums.measure(metric)
            held[metric] += found.low[0] <= truth.measure(metric).value[0] <= found.high[0]
    # Averaged over classes, ECE keeps each one's bias and loses their noise; nothing is judged by it.
    shares = {m.label: count / runs for m, count in held.items() if m.label != "macro expected calibration error"}
    assert min(shares.values()) >= 0.87, shares
    assert 0.93 <= np.mean(list(shares.values())) <= 0.975


@pytest.mark.parametrize("actual", [[0.0, 4, 5, 6], [0.001, 4, 5, 6], [-3.0, 4, 5, 6]])
@pytest.mark.parametrize("metric", [regression.mape, regression.mpe])
def test_percentage_errors_have_no_value_around_zero(metric, actual):
    found = measured(metric, actual=np.array(actual), predicted=np.full(4, 5.0), extra={"typical": 4.5})
    assert np.isnan(found.value[0])


@pytest.mark.parametrize(("actual", "predicted"), [([-1.0, 4, 5], 3.0), ([0.0, 0, 0], 3.0), ([1.0, 4, 5], -3.0)])
def test_observed_over_expected_needs_totals_above_zero(actual, predicted):
    found = measured(regression.observed_expected, actual=np.array(actual), predicted=np.full(3, predicted))
    assert np.isnan(found.value[0])


@pytest.mark.parametrize(
    "outcomes",
    [lambda rng, mean: rng.poisson(mean), lambda rng, mean: rng.gamma(2 * rng.poisson(mean), 0.5)],
    ids=["rare counts", "claim amounts"],
)
def test_the_interval_of_observed_over_expected_covers_for_rare_skewed_outcomes(outcomes):
    rng, runs, held = np.random.default_rng(6), 200, 0
    for run in range(runs):
        mean = np.exp(rng.normal(-2.6, 0.5, 300))
        found = measured(regression.observed_expected, seed=run, actual=1.0 * outcomes(rng, mean), predicted=mean / 1.4)
        held += found.low[0] <= 1.4 <= found.high[0]
    assert 0.92 <= held / runs <= 0.99


def test_r2_keeps_its_digits_far_from_zero():
    cases = regression_cases(np.random.default_rng(5), 300)
    far = {"actual": cases["actual"] + 1e9, "predicted": cases["predicted"] + 1e9, "extra": {"centre": 1e9}}
    assert measured(regression.r2, **far).value[0] == pytest.approx(sk.r2_score(cases["actual"], cases["predicted"]))


@pytest.mark.parametrize(("slope", "shift"), [(0.15, 0), (4, 0), (1, -5), (-1, 0), (0.4, 3)])
def test_calibration_is_solved_far_from_the_ideal(slope, shift):
    rng = np.random.default_rng(6)
    odds = rng.normal(-2, 3, 3000)
    cases = {"probability": expit(odds), "actual": 1.0 * (rng.random(3000) < expit(shift + slope * odds))}
    for metric in (binary.calibration_slope, binary.calibration_intercept):
        assert measured(metric, **cases).value[0] == pytest.approx(BINARY[metric.name](cases, np.ones(3000)), abs=1e-6)


def test_separated_outcomes_have_no_slope():
    cases = {"probability": np.array([0.1, 0.2, 0.7, 0.8]), "actual": np.array([0.0, 0, 1, 1])}
    assert np.isnan(measured(binary.calibration_slope, **cases).value[0])
