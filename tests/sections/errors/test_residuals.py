import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from auditor.report.documents import render
from tests.studies import card, findings, record_of

ROWS = 3000
RNG = np.random.default_rng(0)
X, NOISE, WILD = RNG.uniform(1, 10, ROWS), RNG.normal(size=ROWS), RNG.standard_t(2, ROWS)


def audited(error):
    test = pd.DataFrame({"x": X, "t": np.arange(ROWS), "said": X, "y": X + error})
    columns = {"prediction": "said", "features": ["x"], "time": "t"}
    return record_of(card("regression", columns), only=["errors"], test=test)


@pytest.mark.parametrize(
    ("error", "patterns"),
    [
        (NOISE, []),
        (NOISE + 0.07 * (X - 5.5) ** 2, ["curvature"]),
        (lfilter([1], [1, -0.6], NOISE), ["autocorrelation"]),
        (NOISE * (1 + X / 3), ["spread"]),
        (WILD, ["tails"]),
    ],
)
def test_each_pattern_is_told_from_the_others(error, patterns):
    assert [each.about for each in findings(audited(error), "residual-pattern")] == patterns


def test_the_figures_equal_plain_calculations():
    error = lfilter([1], [1, -0.6], WILD)
    record = audited(error)
    found = record.sections.errors.residuals
    assert found.autocorrelation.value == pytest.approx(pd.Series(error).autocorr())
    squares = np.sort(error**2)
    assert found.largest_weight == pytest.approx(squares[-30:].sum() / squares.sum())
    assert found.rmse_without_largest == pytest.approx(np.sqrt(squares[:-30].mean()))
    assert [trend.against for trend in found.trends] == ["prediction", "x", "t"]
    assert [each.value for each in found.trends[2].bias] == pytest.approx(error.reshape(10, -1).mean(axis=1))
    assert not render(record, ["html"]).problems


def test_a_series_without_a_history_does_not_count_as_free_of_error():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"item": np.arange(3600) // 90, "week": np.arange(3600) % 90, "said": 10.0})
    table["y"] = table["said"] + rng.normal(size=3600)
    given = card("forecast", {"series": "item", "time": "week", "prediction": "said"})
    record = record_of(given, ["errors"], train=table.query("week < 50 and item < 20"), test=table.query("week >= 50"))
    found = record.sections.errors.residuals
    assert found.rmse == pytest.approx(np.sqrt(np.pi) / 2, rel=0.05)  # 1, over the mean change of 2 / √π
    assert found.far_share.value < 0.01
    assert not findings(record, "residual-pattern")
