import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from auditor.analysis.registry import Inconclusive
from auditor.errors import InputError
from auditor.sections.decisions.does_not_pay import does_not_pay
from auditor.sections.decisions.results import NOBODY, Worth
from auditor.sections.decisions.settings import Value
from tests.studies import card, check, findings, record_of, scored

OFFER = {"tp": 45, "fp": -8}


def audit(test, columns=None, task="binary", baselines=(), validation=None, **decision):
    given = card(task, columns or {"probability": "p"}, decision=decision, baselines=list(baselines))
    return record_of(given, only=["decisions"], test=test, **({} if validation is None else {"validation": validation}))


def values(record):
    return {action.name: action.value.value for action in record.sections.decisions.worth.actions}


@pytest.mark.parametrize("value", [{"tp": 10.5, "fp": -12}, {"cost": 12, "benefit": 90, "success_rate": "25%"}])
def test_an_accurate_model_can_lose_money(value):
    test = pd.DataFrame(
        np.repeat([[1, 1], [0, 1], [1, 0], [0, 0]], [120, 180, 40, 1660], axis=0), columns=["y", "said"]
    )
    record = audit(test, {"prediction": "said"}, value=value, currency="£")
    (finding,) = findings(record, "does-not-pay")
    assert record.measure("expected_value").value == pytest.approx(-0.45)
    assert (finding.severity, finding.title) == ("high", "Acting on the model loses money")
    assert "£900 over the test set" in finding.message


def test_derived_values_survive_being_stored():
    value = Value(cost=12, benefit=90, success_rate=0.25)
    assert Value.model_validate_json(value.model_dump_json()) == value
    assert (value.changed("cost", 2).tp, value.changed("cost", 2).fp) == (20.5, -2)


@pytest.mark.parametrize(
    ("decision", "words"),
    [
        ({"value": {"cost": 8}}, "both `cost` and `benefit`"),
        ({"value": {"cost": 8, "benefit": 53, "tp": 53}}, "make `tp` 45"),
        ({"value": {"over": 1}}, "both `over` and `under`"),
        ({"value": OFFER, "ranges": {"cost": [1, 2]}}, "needs `value.cost`"),
        ({"value": OFFER, "ranges": {"tp": [1, 2, 3]}}, "two ends"),
    ],
)
def test_unclear_values_are_refused(decision, words):
    with pytest.raises(InputError, match=words):
        audit(scored(50), **decision)


def test_a_card_without_values_raises_nothing_about_money():
    record = audit(scored())
    assert not record.findings
    assert {check(record, code).status for code in ("does-not-pay", "fragile-decision")} == {"not_assessed"}


def test_each_action_is_valued_with_columns_and_weights():
    rng = np.random.default_rng(0)
    test = scored().assign(saved=rng.uniform(20, 70, 2000), w=rng.uniform(1, 3, 2000), rule=rng.integers(0, 2, 2000))
    record = audit(
        test,
        {"probability": "p", "weight": "w"},
        baselines=[{"name": "rule", "prediction": "rule"}],
        threshold=0.2,
        value={"tp": "saved", "fp": -8, "fn": -1},
    )
    acted, left = np.where(test["y"], test["saved"], -8), -test["y"]
    chosen = {"model": test["p"] >= 0.2, "act on nobody": False, "act on everybody": True, "rule": test["rule"]}
    expected = {name: np.average(np.where(act, acted, left), weights=test["w"]) for name, act in chosen.items()}
    assert values(record) == pytest.approx(expected)
    assert record.sections.decisions.worth.break_even is None


def test_the_best_threshold_is_near_the_break_even_one_and_chosen_elsewhere():
    record = audit(scored(), validation=scored(40_000, 1), threshold=0.7, value=OFFER)
    found = record.sections.decisions.worth
    assert found.break_even == pytest.approx(0.151, abs=0.0005)
    assert (found.best.chosen_on, found.best.setting) == ("validation", pytest.approx(0.151, abs=0.025))
    (finding,) = findings(record, "does-not-pay")
    assert (finding.severity, finding.title) == ("medium", "The model is worth less than acting on everybody")
    assert f"A threshold of {found.best.setting:g}" in finding.advice


def test_a_model_that_only_cuts_costs_does_not_lose_money():
    record = audit(scored(), threshold=0.25, value={"tp": -5, "fp": -5, "fn": -20})
    assert values(record)["model"] < 0
    assert check(record, "does-not-pay").status == "passed"


def test_curves_equal_counts():
    test = scored()
    record = audit(test, threshold=0.3, value=OFFER)
    for name in ("decision_curve", "threshold_value", "threshold_precision"):
        curve = record.curves_named(name)[0]
        at = curve.x.index(0.3)
        tp, fp = (((test["p"] >= 0.3) & (test["y"] == outcome)).mean() for outcome in (1, 0))
        expected = {"decision_curve": tp - fp * 3 / 7, "threshold_value": 45 * tp - 8 * fp}.get(name, tp / (tp + fp))
        assert curve.low[at] < curve.y[at] == pytest.approx(expected, rel=1e-5)
    assert (record.curves_named("gains")[0].y[-1], record.curves_named("lift")[0].y[-1]) == (1, 1)


@pytest.mark.parametrize("direction", [1, -1])
def test_capacity(direction):
    test = scored().assign(points=lambda t: direction * 100 * t["p"])
    columns = {"score": "points", "score_direction": "higher" if direction > 0 else "lower"}
    record = audit(test, columns, threshold=direction * 30, capacity=0.12)
    found, top = record.sections.decisions.operation.capacity, test.nlargest(240, "p")
    assert (found.precision.value, found.recall.value) == pytest.approx(
        (top["y"].mean(), top["y"].sum() / test["y"].sum())
    )
    assert found.threshold == pytest.approx(direction * 100 * top["p"].min(), abs=0.2)
    assert findings(record, "over-capacity")[0].severity == "medium"


def test_too_much_and_too_little_have_their_own_costs():
    rng = np.random.default_rng(0)
    test = pd.DataFrame({"p": rng.normal(100, 5, 20_000)}).assign(y=lambda t: t["p"] + rng.normal(size=20_000))
    record = audit(test, {"prediction": "p"}, "regression", value={"over": 1, "under": 4})
    short = test["y"] - test["p"]
    cost = (4 * short.clip(lower=0) - short.clip(upper=0)).mean()
    assert (record.measure("expected_cost").value, -values(record)["model"]) == pytest.approx((cost, cost))
    best = record.sections.decisions.worth.best
    assert best.setting == pytest.approx(norm.ppf(0.8), abs=0.05)
    assert best.gain.low > 0


@pytest.mark.parametrize(
    ("gain", "reason"),
    [({}, "could not be estimated.$"), ({"value": 2}, "not shown to be worth more than acting on nobody.$")],
)
def test_an_unknown_gain_gives_neither_a_pass_nor_a_sample_size(gain, reason):
    model = {"name": "model", "label": "the model", "value": {"value": 2}, "models_gain": {}}
    nobody = {"name": NOBODY, "label": "acting on nobody", "value": {"value": 0}, "models_gain": gain}
    with pytest.raises(Inconclusive, match=reason):
        does_not_pay.judge(Worth(actions=[model, nobody], cases=100, perfect=5), audit(scored(100)), 0.02)
