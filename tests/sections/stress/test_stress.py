import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from auditor.errors import InputError
from auditor.sections.stress.comparisons import undecided_sentence
from auditor.sections.stress.settings import UNCHANGED
from tests.probes.models import audited, people, risk
from tests.studies import card, check, findings, record_of, scored

OUTAGE = {"name": "Outage", "kind": "source", "features": ["a"], "failure": "zero", "magnitude": 1}


def outcome(record, name):
    return next(each for each in record.sections.stress.scenarios.outcomes if each.name == name)


def test_a_sound_model_meets_every_kind_without_a_finding():
    table = people().assign(person=np.arange(1500) // 3, t=np.arange(1500) % 3)
    record = audited("stress", test=table, columns={"sensitive": ["sex"], "entity": "person", "time": "t"})
    assert len({each.kind for each in record.sections.stress.scenarios.outcomes}) == 12
    assert not record.findings
    assert all(row.scenario for row in record.measures)
    assert record.measure("roc_auc", scenario=UNCHANGED).value == pytest.approx(roc_auc_score(table["y"], risk(table)))


def test_a_declared_scenario_is_measured_judged_and_held_to_its_requirements():
    table = people()
    needs = [{"metric": "roc_auc", "min": 0.75}, {"metric": "roc_auc", "min": 0.75, "scenario": "Outage"}]
    record = audited("stress", stress={"scenarios": [OUTAGE]}, requirements=needs)
    before, after = risk(table), risk(table.assign(a=0.0))
    expected, found = roc_auc_score(table["y"], after), outcome(record, "Outage")
    assert record.measure("roc_auc", scenario="Outage").value == pytest.approx(expected)
    assert found.levels[0].shifts[0].change.value == pytest.approx(expected - roc_auc_score(table["y"], before))
    assert found.levels[0].flipped.value == pytest.approx(np.mean((before >= 0.3) != (after >= 0.3)))
    assert [each.requirement for each in found.crossings] == [0]
    assert (record.requirements[1].status, record.requirements[1].value) == ("not_met", pytest.approx(expected))
    assert [(each.severity, each.columns) for each in findings(record, "scenario-loss")] == [("medium", ["a"])]


def test_a_harmless_scenario_passes_and_an_impossible_one_is_reported():
    assert (
        check(audited("stress", stress={"scenarios": [OUTAGE | {"features": "idle"}]}), "scenario-loss").status
        == "passed"
    )
    (finding,) = findings(audited("stress", stress={"scenarios": [OUTAGE | {"features": "sex"}]}), "scenario-loss")
    assert "'sex' is no feature" in finding.message


def test_a_doubt_says_when_a_larger_test_set_would_not_be_read():
    record = audited("stress", test=people(200), stress={"scenarios": [OUTAGE | {"features": "b"}]})
    assert check(record, "scenario-loss").reason.endswith("cases would settle it.")
    assert undecided_sentence(record, 50).endswith(
        "200 cases may settle it, but the stress tests read a sample of 50 rows."
    )


def test_a_requirement_must_name_a_scenario():
    with pytest.raises(InputError, match="Did you mean 'Outage'"):
        audited(
            "stress",
            stress={"scenarios": [OUTAGE]},
            requirements=[{"metric": "recall", "min": 0.5, "scenario": "Outtage"}],
        )


def test_a_delay_brings_the_entitys_previous_value():
    table = people().assign(person=np.arange(1500) // 3, t=np.arange(1500) % 3).sample(frac=1, random_state=0)
    late = {"name": "Late", "kind": "delayed", "features": "a", "magnitude": 1}
    record = audited("stress", test=table, columns={"entity": "person", "time": "t"}, stress={"scenarios": [late]})
    previous = table.sort_values("t").groupby("person")["a"].shift().fillna(table["a"])
    expected = roc_auc_score(table["y"], risk(table.assign(a=previous)))
    assert record.measure("roc_auc", scenario="Late").value == pytest.approx(expected)


def test_stored_predictions_are_reweighted_as_bayes_rule_says():
    rare = {"name": "Rare", "kind": "prevalence", "magnitude": 0.02}
    record = record_of(card(columns={"probability": "p"}, stress={"scenarios": [rare]}), ["stress"], test=scored())
    recall, fpr = (record.measure(name, scenario=UNCHANGED).value for name in ("recall", "fpr"))
    expected = 0.02 * recall / (0.02 * recall + 0.98 * fpr)
    assert record.measure("precision", scenario="Rare").value == pytest.approx(expected)


def test_the_worst_hit_group_is_the_one_that_relies_on_the_feature():
    record = audited(
        "stress",
        lambda table: risk(table.assign(a=table["a"] * (table["sex"] == "f"))),
        features=["a", "b", "plan", "sex"],
        columns={"sensitive": ["sex"]},
        stress={"scenarios": [OUTAGE]},
    )
    assert outcome(record, "Outage").worst_hit.group == {"sex": "f"}


def test_manipulation_succeeds_for_those_within_reach_of_the_threshold():
    table, gaming = people(), {"name": "Gaming", "kind": "manipulation", "features": "a", "magnitude": 0.5}
    (level,) = outcome(audited("stress", stress={"scenarios": [gaming]}), "Gaming").levels
    flagged = table[risk(table) >= 0.3]
    assert level.succeeded == pytest.approx(np.mean(risk(flagged.assign(a=flagged["a"] - 0.5)) < 0.3), abs=0.04)


def test_no_reweighting_gives_a_small_group_away():
    table = people().assign(site=["rare"] * 3 + ["usual"] * 1497)
    mix = {"name": "Elsewhere", "kind": "mix", "group": {"site": "usual"}, "magnitude": 0.01}
    assert audited("stress", test=table, stress={"scenarios": [mix]}).measure("recall", scenario="Elsewhere") is None


def test_codes_and_booleans_never_take_an_invalid_value():
    rng, seen = np.random.default_rng(1), []
    table = people().assign(code=rng.choice([10, 20, 70], 1500), flag=rng.random(1500) < 0.3)

    def model(frame):
        seen.append(frame[["code", "flag"]].astype(float))
        return expit(frame["a"].fillna(0) + 0.01 * frame["code"].fillna(0)).to_numpy()

    audited("stress", model, table, features=["a", "code", "flag"])
    sent = pd.concat(seen)
    assert set(sent["code"].dropna()) == {10, 20, 70}
    assert set(sent["flag"].dropna()) == {0, 1}


def test_a_difference_of_large_readings_is_fragile_and_a_strong_feature_is_not():
    table = people(3000).assign(start=np.random.default_rng(5).normal(0, 60, 3000))
    table["end"] = table["start"] + table["a"]
    record = audited(
        "stress", lambda t: risk(t.assign(a=t["end"] - t["start"])), table, features=["start", "end", "b", "plan"]
    )
    assert [set(each.columns) for each in findings(record, "fragile-to-noise")] == [{"start", "end"}]
    exact = table.assign(y=3 * table["a"] + 0.001 * table["b"])
    record = audited("stress", lambda t: 3 * t["a"].fillna(0), exact, features=["a"], task="regression")
    assert check(record, "fragile-to-noise").status == "passed"


def refusing(is_bad):
    def model(table):
        if is_bad(table).any():
            raise ValueError("row P-0042")
        return risk(table)

    return model


@pytest.mark.parametrize(
    ("model", "has_blanks", "expected"),
    [
        (
            refusing(lambda t: t["plan"].notna() & ~t["plan"].isin(["basic", "plus", "max"])),
            False,
            ("medium", ["plan"]),
        ),
        (refusing(lambda t: t["b"].isna()), False, ("low", ["b"])),
        (refusing(lambda t: t["b"].isna()), True, ("medium", ["b"])),
        (refusing(lambda t: t["idle"].abs() > 5), False, ("low", ["idle"])),
        (lambda t: risk(t) + 0 * t["idle"].to_numpy(), False, ("medium", ["idle"])),
    ],
)
def test_a_failure_is_traced_to_its_column_and_the_other_scenarios_still_run(model, has_blanks, expected):
    train = people(100, 1).assign(b=lambda t: t["b"].mask(t.index < 5)) if has_blanks else None
    record = audited("stress", model, train=train)
    assert [(each.severity, each.columns) for each in findings(record, "fails-on-input")] == [expected]
    assert all(
        level.shifts for name in ("Missing values", "Measurement noise") for level in outcome(record, name).levels
    )
    assert "P-0042" not in record.model_dump_json()


def test_the_feature_whose_blanks_cost_predictions_is_named_first():
    table = people().assign(idle=lambda t: t["idle"].mask(t.index < 100))
    record = audited("stress", lambda t: risk(t) + 0 * (t["a"] + t["b"] + t["idle"]).to_numpy(), table)
    (found,) = findings(record, "fails-on-input")
    assert found.columns == ["idle", "a", "b"]
    assert "The audited data has such blanks, in idle." in found.message


def test_the_worst_hit_group_is_the_one_that_loses_and_not_the_one_that_moves():
    def model(table):
        return risk(table.assign(a=table["a"].where(table["sex"] == "f", 4 * table["idle"])))

    outage = OUTAGE | {"features": ["a", "idle"]}
    settings = {"features": ["a", "b", "idle", "plan", "sex"], "stress": {"scenarios": [outage]}}
    hit = outcome(audited("stress", model, columns={"sensitive": ["sex"]}, **settings), "Outage").worst_hit
    women = people().query("sex == 'f'")
    expected = roc_auc_score(women["y"], risk(women.assign(a=0.0))) - roc_auc_score(women["y"], risk(women))
    assert (hit.group, hit.shifts[0].change.value) == ({"sex": "f"}, pytest.approx(expected))


def test_no_group_is_named_where_all_lose_alike():
    record = audited("stress", columns={"sensitive": ["sex"]}, stress={"scenarios": [OUTAGE]})
    assert outcome(record, "Outage").worst_hit is None


def test_a_requirement_on_each_group_is_crossed_in_the_group_that_is_hit():
    outage = OUTAGE | {"group": {"sex": "m"}, "magnitude": [0.01, 1]}
    needs = [{"metric": "roc_auc", "min": least, "by": "sex"} for least in (0.75, 0.1, 0.99)]
    record = audited("stress", columns={"sensitive": ["sex"]}, stress={"scenarios": [outage]}, requirements=needs)
    (crossing,) = outcome(record, "Outage").crossings
    assert (crossing.requirement, crossing.level, crossing.what[-3:]) == (0, "100% of cases", "“m”")


def test_a_wide_model_that_refuses_every_blank_is_traced_in_few_calls():
    names, calls = [f"x{index}" for index in range(100)], []
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 100)), columns=names).assign(y=np.arange(200) % 2)

    def model(frame):
        calls.append(len(frame))
        if np.isnan(values := frame.to_numpy()).any():
            raise ValueError
        return expit(values[:, 0])

    train = table.assign(x37=table["x37"].mask(table.index < 3))
    found = findings(audited("stress", model, table, train, features=names), "fails-on-input")
    assert [(each.severity, each.columns[0]) for each in found] == [("medium", "x37"), ("low", "x0")]
    assert "79 untried features" in found[1].message
    assert len(calls) < 70


def test_xgboost_is_found_to_raise_on_an_unseen_category():
    table, names = people(300).astype({"plan": "category"}), ["a", "plan"]
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1)
    record = audited("stress", model.fit(table[names], table["y"]), table, features=names)
    assert [(each.severity, each.columns) for each in findings(record, "fails-on-input")] == [("medium", ["plan"])]
