import numpy as np
import pytest
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tests.sections.subgroups.people import audited, people, raised
from tests.studies import findings


def with_basket(effect, seed):
    basket = np.random.default_rng(seed + 9).normal(0, 0.5, 4000)
    table = people(4000, seed, truth=lambda t: t["x"] - 1 + effect * (basket + (t["sex"] == "m")))
    return table.assign(basket=basket + (table["sex"] == "m"), male=(table["sex"] == "m") * 1)


def fitted(effect, features):
    train = with_basket(effect, 1)
    return LogisticRegression().fit(train[features], train["y"])


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(("effect", "severity"), [(1, "medium"), (0, "low")])
def test_a_proxy_is_medium_only_where_the_model_leans_on_it(effect, severity, stored):
    test, features = with_basket(effect, 0), ["x", "basket"]
    model = fitted(effect, features)
    test["p"] = model.predict_proba(test[features])[:, 1]
    columns = {"sensitive": ["sex", "area"]} | ({"probability": "p", "features": features} if stored else {})
    record = audited(test, columns, inputs={} if stored else {"model": model})
    assert [(each.severity, each.columns) for each in findings(record, "proxy-feature")] == [
        (severity, ["basket", "sex"])
    ]
    sex, area = record.sections.subgroups.proxies.recoveries
    assert sex.auc.value == pytest.approx(ndtr(1 / (0.5 * np.sqrt(2))), abs=0.02)
    assert area.auc.value < 0.56


def test_decisions_that_change_with_the_attribute_alone_are_counted():
    test, model = with_basket(1, 0).head(1000), fitted(1, ["x", "male"])
    record = audited(test, {"sensitive": ["male"]}, inputs={"model": model})
    before, after = (model.predict_proba(t[["x", "male"]])[:, 1] for t in (test, test.assign(male=1 - test["male"])))
    (flip,) = record.sections.subgroups.flips.flips
    assert flip.changed.value == pytest.approx(np.mean((before >= 0.3) != (after >= 0.3)))
    assert flip.movement.value == pytest.approx(np.abs(after - before).mean())
    assert raised(record, "sensitive-feature") == [("low", {})]


def test_a_swap_between_two_classes_is_a_movement_although_the_highest_probability_stays():
    def model(table):
        return np.where((table["sex"] == "f").to_numpy()[:, None], [0.8, 0.1, 0.1], [0.1, 0.8, 0.1])

    test = people(600).assign(y=lambda table: table.index % 3)
    record = audited(test, {"sensitive": ["sex"], "features": ["x", "sex"]}, "multiclass", {"model": model})
    (flip,) = record.sections.subgroups.flips.flips
    assert (flip.changed.value, flip.movement.value) == pytest.approx((1, 0.7))


def test_a_model_that_refuses_mixed_cases_still_has_its_proxies_measured():
    def model(table):
        if ((table["sex"] == "m") != table["male"]).any():
            raise ValueError("These do not go together.")
        return 0.2 + 0.5 * table["male"].to_numpy()

    record = audited(with_basket(1, 0), {"sensitive": ["sex"], "features": ["male", "sex"]}, inputs={"model": model})
    assert record.check("sensitive-feature").status == "not_assessed"
    assert record.sections.subgroups.proxies.recoveries[0].proxies == ["male"]


def test_a_feature_may_be_called_self():
    test = with_basket(1, 0).rename(columns={"male": "self"})
    model = LogisticRegression().fit(test[["x", "self"]], test["y"])
    record = audited(test, {"sensitive": ["sex", "self"]}, inputs={"model": model})
    assert record.sections.subgroups.proxies.recoveries[0].proxies == ["self"]
    assert record.check("sensitive-feature").status == "flagged"


def test_a_proxy_is_judged_with_the_weights():
    test = people(4000).assign(w=lambda table: np.where(table.index % 2, 50.0, 1.0))
    test["mark"] = np.where(test["w"] > 1, test["sex"], np.random.default_rng(1).choice(["f", "m"], 4000))
    record = audited(test, {"probability": "p", "sensitive": ["sex"], "features": ["mark"], "weight": "w"})
    expected = roc_auc_score(test["sex"] == "f", test["mark"] == "f", sample_weight=test["w"])
    assert record.sections.subgroups.proxies.recoveries[0].features[0].auc == pytest.approx(expected, abs=0.005)


def test_groups_that_are_scarce_in_training_or_absent_from_the_test():
    train = people(3000, 1)
    train = train[(train["area"] != "c") | (train.index % 10 == 0)]
    assert raised(audited(people(2000), inputs={"train": train}), "scarce-group") == [("low", {"area": "c"})]
    population = {"population": {"sex": {"f": 0.47, "m": 0.47, "x": 0.06}}}
    assert raised(audited(people(2000), fairness=population), "scarce-group") == [("medium", {"sex": "x"})]
    assert not raised(audited(people(2000), inputs={"train": people(500, 1)}), "scarce-group")


def test_remedies_close_the_gap_on_held_back_rows_at_a_price():
    record = audited(people(12_000, said=lambda t: t["x"] - 1 - 1.2 * (t["sex"] == "f")))
    thresholds, recalibration = record.sections.subgroups.remedies.remedies[:2]

    def effect(remedy, metric, sex):
        return next(each for each in remedy.effects if (each.metric, each.group) == (metric, {"sex": sex}))

    women, men = (effect(thresholds, "recall", sex) for sex in "fm")
    assert men.before - women.before > 0.25
    assert abs(men.after - women.after) < 0.05
    assert effect(thresholds, "fpr", "f").change.low > 0 > men.change.high
    assert thresholds.thresholds["f"] < 0.3 < thresholds.thresholds["m"]
    assert effect(recalibration, "observed_expected", "f").after == pytest.approx(1, abs=0.08)
    assert thresholds.rows == pytest.approx(6000, abs=200)


def test_curves_across_thresholds_are_each_groups_own():
    test = people(3000)
    curve = next(each for each in audited(test).curves_named("group_recall") if each.group == {"sex": "f"})
    scores = test.query("sex == 'f' and y == 1")["p"]
    assert curve.y == pytest.approx([(scores >= cut).mean() for cut in curve.x], abs=0.0051)


def test_useless_features_do_not_hide_a_proxy_in_a_small_test_set():
    noise = {f"noise{at}": np.random.default_rng(at + 20).normal(size=500) for at in range(14)}
    test = with_basket(1, 0).head(500).assign(**noise)
    record = audited(test, {"probability": "p", "sensitive": ["sex"], "features": ["basket", *noise]})
    (recovery,), (found,) = record.sections.subgroups.proxies.recoveries, findings(record, "proxy-feature")
    assert recovery.auc.value == pytest.approx(ndtr(1 / (0.5 * np.sqrt(2))), abs=0.04)
    assert found.message.startswith("“basket” alone tells the cases where sex is")
    assert f"{recovery.features[0].auc:.2f}, where 0.5 is chance. Adding the others is no help." in found.message
