import numpy as np
import pandas as pd
import pytest

from auditor import demo
from tests.studies import card, check, findings, record_of, scored


def trial(seed=0, rows=8000, success=0.4, chance=lambda test: 0.5):
    """The action prevents a share of the outcomes."""
    rng, test = np.random.default_rng([seed, 1]), scored(rows, seed)
    treated = rng.random(rows) < chance(test)
    return test.assign(offer=1 * treated, y=test["y"] * ~(treated & (rng.random(rows) < success)))


def audit(test, **decision):
    usual = {"treatment": "offer", "threshold": 0.3, "value": {"cost": 8, "benefit": 100, "success_rate": 0.4}}
    return record_of(card(columns={"probability": "p"}, decision=usual | decision), only=["decisions"], test=test)


def test_a_planted_effect_is_recovered_within_its_interval():
    risk = scored(1_000_000)["p"]
    effect, value = 0.4 * risk.mean(), ((risk >= 0.3) * (40 * risk - 8)).mean()
    records = [audit(trial(seed, 3000)) for seed in range(30)]
    found = [record.sections.decisions.uplift for record in records]
    assert sum(each.overall.effect.low < effect < each.overall.effect.high for each in found) >= 26
    assert sum(each.value.low < value < each.value.high for each in found) >= 26
    assert np.mean([each.assumed_value for each in found]) == pytest.approx(value, rel=0.03)
    assert all(each.qini.low > 0 for each in found)
    assert not [each for record in records for each in record.findings if each.severity != "low"]


def test_effects_equal_differences_of_means_and_other_results_use_the_untreated():
    test = trial().astype({"offer": float})
    test.loc[:99, "offer"] = np.nan
    record = audit(test)
    found, rates = record.sections.decisions.uplift, test.groupby("offer")["y"].mean()
    assert found.overall.effect.value == pytest.approx(rates[0] - rates[1])
    assert found.overall.value.value == pytest.approx(100 * (rates[0] - rates[1]) - 8)
    assert sum(band.treated + band.untreated for band in found.bands) == 7900
    assert record.measure("recall").n == (test["offer"] == 0).sum()
    assert record.curves_named("qini")[0].y[-1] == pytest.approx(rates[0] - rates[1], abs=0.015)


@pytest.mark.parametrize(("success", "severity"), [(0.2, "medium"), (0.0, "high")])
def test_an_action_that_works_less_than_assumed_is_found(success, severity):
    assert findings(audit(trial(success=success)), "value-overstated")[0].severity == severity


def test_a_trial_with_one_band_has_no_better_band():
    found = audit(trial(rows=70)).sections.decisions.uplift
    assert (len(found.bands), found.best_band) == (1, None)


def test_an_action_given_to_the_riskiest_is_not_random():
    assert check(audit(trial(chance=lambda test: 0.1)), "not-randomised").status == "passed"
    assert check(audit(trial(chance=lambda test: 0.3 + test["p"] / 2)), "not-randomised").status == "flagged"


def test_an_action_that_raises_a_number():
    rng = np.random.default_rng(0)
    test = pd.DataFrame({"p": rng.normal(10, 2, 4000), "offer": rng.integers(0, 2, 4000)})
    test["y"] = test["p"] + 1.5 * test["offer"] + rng.normal(size=4000)
    given = card("regression", {"prediction": "p"}, decision={"treatment": "offer", "aim": "cause"})
    found = record_of(given, only=["decisions"], test=test).sections.decisions.uplift
    assert found.overall.effect.low < 1.5 < found.overall.effect.high


def test_in_the_churn_example_the_riskiest_are_not_the_most_persuadable(tmp_path):
    (path,) = demo.build("churn", tmp_path / "churn")
    record = record_of(path, only=["calibration", "decisions"])
    found, test = record.sections.decisions, record.study.sets["test"]
    assert sum(each.rows_read for each in record.study.sets.values()) == 80_000
    assert test.events / test.rows == pytest.approx(0.08, abs=0.005)
    assert found.worth.break_even == pytest.approx(0.151, abs=0.0005)
    assert found.uplift.best_band is not None
    assert found.uplift.bands[-1].value.value < 0 < found.uplift.value.low
    assert {finding.code for finding in record.findings} == {"value-overstated", "fragile-decision"}
