import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.studies import card, check, findings, record_of, scored

VALUE = {"cost": 8, "benefit": 100, "success_rate": 0.3}


def audit(test, columns=None, **decision):
    given = card(
        columns={"probability": "p", **(columns or {})}, decision={"threshold": 0.27, "value": VALUE} | decision
    )
    return record_of(given, only=["decisions"], test=test)


def worth(test, y="y", threshold=0.27, gain=30, cost=8):
    return ((test["p"] >= threshold) * (gain * test[y] - cost)).mean()


def scenarios(record):
    return {scenario.label: scenario for scenario in record.sections.decisions.sensitivity.scenarios}


def test_every_kind_of_scenario_equals_a_direct_count():
    rng = np.random.default_rng(1)
    test = scored(4000).assign(
        strict=lambda t: (t["y"] * (rng.random(4000) < 0.8)).mask(rng.random(4000) < 0.1),
        x=np.where(rng.random(4000) < 0.3, np.nan, 1),
        shop=rng.choice(["a", "b"], 4000),
        day=pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(4000) // 100, "D"),
    )
    columns = {"features": ["x"], "segments": ["shop"], "time": "day"}
    found = scenarios(
        audit(test, columns, other_outcomes=["strict"], ranges={"cost": [5, 9], "prevalence": [0.2, 0.4]})
    )
    known, by_outcome = test.dropna(subset="strict"), test.groupby("y")[["y", "p"]].apply(worth)
    expected = {
        "As tested": worth(test),
        "Threshold 0.36": worth(test, threshold=0.36),
        "Cost 5": worth(test, cost=5),
        "Prevalence 20%": by_outcome @ [0.8, 0.2],
        "Outcome “strict”": worth(known, "strict"),
        "Complete cases only": worth(test.dropna(subset="x")),
        "Without the 10 most influential cases": 4000 * worth(test) / 3990,  # left alone, where everybody is next best
        "11\xa0January 2026 to 20\xa0January 2026": worth(test[1000:2000]),
        "shop “b”": worth(test[test["shop"] == "b"]),
    }
    assert {label: found[label].values[0].value for label in expected} == pytest.approx(expected)
    assert found["Outcome “strict”"].measures[0].value == pytest.approx(roc_auc_score(known["strict"], known["p"]))


def test_the_flip_is_where_two_actions_are_worth_the_same():
    test = scored()
    found = audit(test).sections.decisions.sensitivity
    flips = {(flip.key, found.actions[flip.to]): flip.at for flip in found.flips}
    flagged = test["p"] >= 0.27
    assert flips["cost", "acting on nobody"] == pytest.approx(30 * test["y"][flagged].mean())
    assert flips["cost", "acting on everybody"] == pytest.approx(30 * test["y"][~flagged].mean())
    assert flips["success_rate", "acting on nobody"] == pytest.approx(0.08 / test["y"][flagged].mean())


@pytest.mark.parametrize(("lowest", "severities"), [(0.25, []), (0.15, ["low"]), (0.08, ["medium"])])
def test_a_flip_inside_a_declared_range_is_fragile(lowest, severities):
    record = audit(scored(), ranges={"success_rate": [lowest, 0.35]})
    assert [finding.severity for finding in findings(record, "fragile-decision")] == severities


def test_a_gain_that_rests_on_a_few_cases_is_worth_knowing():
    test = scored().assign(saved=1.0)
    test.loc[test.query("y == 1 and p > 0.5").index[:3], "saved"] = 20_000
    (finding,) = findings(audit(test, value={"tp": "saved", "fp": -8}), "fragile-decision")
    assert "most influential" in finding.title
    assert finding.severity == "low"


def test_an_outcome_with_other_labels_is_left_out_and_says_so():
    record = audit(scored().assign(other="maybe"), other_outcomes=["other"])
    assert "“other” was left out" in record.sections.decisions.sensitivity.notes[0]
    assert check(record, "fragile-decision").status == "passed"


def test_no_scenario_gives_a_few_people_away():
    test = scored().assign(x=lambda t: t["p"].mask(t.index < 3), shop=lambda t: np.where(t.index < 4, "tiny", "big"))
    kinds = {each.kind for each in scenarios(audit(test, {"features": ["x"], "segments": ["shop"]})).values()}
    assert kinds == {"base", "threshold", "prevalence", "influence"}
