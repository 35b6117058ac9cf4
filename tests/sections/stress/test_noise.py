import numpy as np
import pandas as pd
import pytest

from tests.probes.models import audited
from tests.studies import check, findings

ROWS = 1200


def regression(table, signal, **settings):
    """The audit of a model that is the true signal."""

    def model(frame):
        return np.asarray(signal(frame.fillna(0)), float)

    features = settings.pop("features", list(table))
    table = table.assign(y=model(table) + 0.1 * np.random.default_rng(9).normal(size=len(table)))
    return audited("stress", model, table, features=features, **{"task": "regression"} | settings)


@pytest.mark.parametrize(
    ("values", "signal"),
    [
        (lambda rng: np.where(rng.random(ROWS) < 0.02, 999, rng.poisson(0.8, ROWS)), lambda x: x.clip(upper=2)),
        (lambda rng: np.where(rng.random(ROWS) < 0.2, 0, rng.normal(size=ROWS)), lambda x: x == 0),
        (
            lambda rng: rng.choice([10, 1000], ROWS) * rng.lognormal(0, 0.3, ROWS),
            lambda x: np.where(x > 100, x / 1000, x / 10),
        ),
    ],
    ids=["a count with outliers", "a point mass", "two scales"],
)
def test_relying_on_an_uneven_feature_is_not_fragile(values, signal):
    record = regression(pd.DataFrame({"x": values(np.random.default_rng(0))}), lambda t: signal(t["x"]))
    assert check(record, "fragile-to-noise").status == "passed"


def test_a_lag_is_judged_by_its_spread_within_the_series():
    series = np.arange(ROWS) % 20
    lag = 200 * series + np.random.default_rng(0).normal(size=ROWS)
    table = pd.DataFrame({"lag": lag, "shop": series, "t": np.arange(ROWS) // 20})
    columns = {"series": "shop", "time": "t"}
    record = regression(table, lambda t: t["lag"], features=["lag"], task="forecast", columns=columns)
    assert check(record, "fragile-to-noise").status == "passed"


def test_codes_are_worth_knowing_of_and_a_sum_of_whole_readings_is_fragile():
    rng = np.random.default_rng(0)
    effects = rng.normal(size=80)
    record = regression(
        pd.DataFrame({"shop": rng.integers(0, 80, ROWS)}), lambda t: effects[t["shop"].astype(int) % 80]
    )
    assert [each.severity for each in findings(record, "fragile-to-noise")] == ["low"]

    table = pd.DataFrame(rng.integers(0, 9000, (ROWS, 3)), columns=["a", "b", "idle"])
    table["total"] = table["a"] + table["b"] + rng.integers(0, 100, ROWS)
    (finding,) = findings(regression(table, lambda t: t["total"] - t["a"] - t["b"]), "fragile-to-noise")
    assert (finding.severity, set(finding.columns)) == ("medium", {"a", "b", "total"})
