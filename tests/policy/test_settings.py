"""A card cannot soften a policy's requirement. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import ndcg_score, recall_score

from tests.probes.models import card_for, people, risk
from tests.studies import card, findings, record_of

UNMET = "requirement-not-met"
BY_AREA = {"metric": "recall", "min": 0.6, "by": "area"}


def loans(rows=3000):
    """Risks are understated in the hills and among the young, so recall is low there."""
    rng = np.random.default_rng(3)
    area, age = rng.choice(["coast", "hills"], rows, p=[0.7, 0.3]), rng.integers(20, 80, rows)
    log_odds = rng.normal(-0.5, 1.4, rows)
    p = expit(log_odds - 1.3 * (area == "hills"))
    table = pd.DataFrame({"y": rng.binomial(1, expit(log_odds)), "p": p, "area": area, "age": age})
    is_missed = (table["y"] == 1) & (table["p"] < 0.3)
    return table.assign(
        young=expit(log_odds - 1.6 * (age < 30)),
        branch=np.arange(rows) % 3,
        kind=np.where(is_missed, 0.1, 1),
        coastal=1.0 * (area == "coast"),
        missed=is_missed.astype(int),
        day=np.where(is_missed, "2026-06-20", "2025-01-01"),
    )


LOANS = loans()
SOFTER = [
    {"privacy": {"min_group": 2500}},
    {"privacy": {"min_group": 10_000}},
    {"columns": {"entity": "branch"}},
    {"evaluation": {"confidence": 0.999}},
    {"columns": {"weight": "kind"}},
    {"columns": {"weight": "coastal"}},
    {"decision": {"threshold": 0.3, "treatment": "missed"}},
    {"columns": {"time": "day"}, "validation": {"horizon_days": 90, "as_of": "2026-07-01"}},
]


def audited(policy, only=("performance",), columns=(), **keys):
    given = card(columns={"probability": "p", **dict(columns)}, **{"decision": {"threshold": 0.3}} | keys)
    return record_of(given, only, test=LOANS, policy=policy)


def recall(rows, column="p"):
    return recall_score(rows["y"], rows[column] >= 0.3)


@pytest.mark.parametrize("keys", [{}, *SOFTER])
def test_no_setting_gets_a_failing_group_past_the_policy(keys):
    assert recall(LOANS.query("area == 'hills'")) < 0.6 < recall(LOANS)
    (finding,) = findings(audited({"requirements": [BY_AREA]}, **keys), UNMET)
    assert finding.severity == "high" and "below the required 0.6" in finding.title


@pytest.mark.parametrize("keys", SOFTER)
def test_no_setting_fails_a_model_that_meets_the_policy(keys):
    assert not findings(audited({"requirements": [BY_AREA | {"min": 0.3}]}, **keys), UNMET)


def test_a_group_that_the_card_withholds_gets_a_verdict_and_no_numbers():
    worst = audited({"requirements": [BY_AREA]}, privacy={"min_group": 2500}).requirements[0]
    assert (worst.status, worst.value, worst.low, worst.high) == ("not_met", None, None, None)


def test_a_group_under_the_policys_own_minimum_is_not_judged():
    record = audited({"requirements": [BY_AREA], "min_group": 1500}, privacy={"min_group": 1500})
    assert not findings(record, UNMET)


def test_a_wide_interval_excuses_the_cards_requirement_and_not_the_policys():
    required = {"metric": "recall", "min": round(recall(LOANS) + 0.005, 3)}
    record = audited({"requirements": [required]}, requirements=[required])
    assert [row.status for row in record.requirements] == ["inconclusive", "not_met"]
    assert "Chance may explain" in findings(record, UNMET)[0].message


def test_weights_count_only_if_the_policy_accepts_them():
    policy, columns = {"requirements": [{"metric": "recall", "min": 0.9}]}, {"weight": "kind"}
    (row,) = audited(policy, columns=columns).requirements
    assert (row.status, row.set_aside) == ("not_met", ["columns.weight"]) and row.value == pytest.approx(recall(LOANS))
    (row,) = audited(policy | {"accepts": "columns.weight"}, columns=columns).requirements
    assert row.status == "met"


@pytest.mark.parametrize(("own", "band"), [({}, "under 35"), ({"bands": {"age": [30]}}, "under 30")])
def test_the_cards_bands_cannot_dilute_a_failing_band(own, band):
    assert recall(LOANS.query("age < 35"), "young") < 0.7 < recall(LOANS.query("age < 75"), "young")
    policy = {"requirements": [{"metric": "recall", "min": 0.7, "by": "age"}]} | own
    record = audited(policy, columns={"probability": "young"}, fairness={"bands": {"age": [75]}})
    assert [each.group for each in findings(record, UNMET)] == [{"age": band}]


@pytest.mark.parametrize(
    ("required", "inputs"),
    [
        ({"metric": "brier", "max": 0.9}, {"columns": {"probability": None, "score": "p"}}),
        ({"metric": "recall", "min": 0.1}, {"only": ["data"]}),
        ({"metric": "recall", "min": 0.1, "scenario": "Missing values"}, {"only": ["stress"]}),
    ],
)
def test_a_requirement_that_cannot_be_measured_fails_unless_it_is_waived(required, inputs):
    (finding,) = findings(audited({"requirements": [required]}, **inputs), UNMET)
    assert finding.severity == "high" and "could not be measured" in finding.title
    waiver = {"code": UNMET, "reason": "A pilot.", "owner": "Risk office", "expires": "2999-01-01"}
    assert findings(audited({"requirements": [required], "waivers": [waiver]}, **inputs), UNMET)[0].waiver
    assert not findings(audited(None, requirements=[required], **inputs), UNMET)


def test_the_policy_sets_the_confidence_level():
    record = audited({"limits": {"miscalibration": 0.1}}, evaluation={"confidence": 0.999})
    assert record.provenance.confidence == 0.95 and record.policy.overruled == {"evaluation.confidence": 0.999}


def test_a_card_cannot_choose_the_k_of_the_policys_measure():
    rng = np.random.default_rng(0)
    relevance, score = rng.integers(0, 3, (40, 30)), rng.random((40, 30))
    table = pd.DataFrame({"q": np.repeat(np.arange(40), 30), "y": relevance.ravel(), "s": score.ravel()})
    given = card("ranking", {"query": "q", "score": "s"}, evaluation={"top_k": [30]})
    (row,) = record_of(given, test=table, policy={"requirements": [{"metric": "ndcg", "min": 0.7}]}).requirements
    assert row.status == "not_met" and row.value == pytest.approx(ndcg_score(relevance, score, k=10))


@pytest.mark.parametrize(
    ("scenario", "keys"),
    [
        ("Manipulation", {"stress": {"controlled": ["idle"]}}),
        ("Manipulation", {"stress": {"subjects_want": "positive"}}),
        ("Manipulation", {"explanations": {"immutable": ["a", "b"]}}),
        ("Extreme values", {"explanations": {"ranges": {"a": {"min": 0, "max": 0.1}}}}),
        ("Outage", {"stress": {"scenarios": [{"name": "Outage", "kind": "noise", "features": ["idle"]}]}}),
    ],
)
def test_a_scenario_of_the_policy_ignores_the_cards_settings(scenario, keys):
    policy = {
        "requirements": [{"metric": "recall", "min": 0.5, "scenario": scenario}],
        "scenarios": [{"name": "Outage", "kind": "noise", "magnitude": 2}],
    }
    inputs = {"only": ["stress"], "model": risk, "test": people(600), "policy": policy}
    plain, softened = (record_of(card_for(**each), **inputs).requirements[0] for each in ({}, keys))
    assert plain.value is not None and softened.value == plain.value


def test_a_requirement_that_fails_under_a_scenario_has_its_finding_without_the_performance_section():
    required = [{"metric": "roc_auc", "min": 0.99, "scenario": "Missing values"}]
    record = record_of(card_for(requirements=required), ["stress"], model=risk, test=people(600))
    assert record.requirements[0].status == "not_met" and findings(record, UNMET)


def test_groups_that_are_all_pooled_do_not_meet_the_cards_requirement():
    (row,) = audited(None, requirements=[BY_AREA], privacy={"min_group": 2500}).requirements
    assert (row.status, row.value) == ("inconclusive", None)
