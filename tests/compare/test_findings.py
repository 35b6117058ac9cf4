"""Findings, loosenings and policies, on records written for the purpose."""

import pytest

from auditor.compare.changes import compare, failures
from auditor.record.record import SECTIONS
from tests.report.records import check, finding, measure, record, requirement

RURAL = {"area": "rural"}
GAP = finding("subgroup-gap", columns=["area"], group=RURAL)
REFIT = {"measures": [measure("roc_auc", 0.77), measure("roc_auc", 0.7, group=RURAL)]}
WAIVER = {"code": "subgroup-gap", "reason": "A fix is on its way.", "owner": "Risk office", "expires": "2027-01-01"}


def audit(findings=(), *, status=None, limit=0.05, columns=None, card=None, **parts):
    state = status or ("flagged" if findings else "passed")
    parts = {
        "checks": [check("subgroup-gap", "subgroups", state, limit=limit)],
        "measures": [measure("roc_auc", 0.76), measure("roc_auc", 0.7, group=RURAL)],
    } | parts
    card = {"columns": {"target": "back", "sensitive": ["area"]} | (columns or {})} | (card or {})
    return record(card, findings=list(findings), **parts)


def under(**rules):
    return {"rules": {"name": "Models"} | rules, "digest": "", "first_requirement": 0}


def test_findings_match_by_subject_and_not_by_wording():
    town = GAP | {"group": {"area": "town"}}
    found = compare([audit([GAP | {"severity": "low"}, town]), audit([GAP | {"title": "Reworded"}], **REFIT)]).findings
    assert [(each.title, each.old_severity) for each in found.changed] == [("Reworded", "low")]
    assert found.remaining == found.changed and not found.new
    assert [each.group for each in found.resolved] == [{"area": "town"}]


@pytest.mark.parametrize(
    ("old", "new", "remains"),
    [
        ({"about": "age over 70"}, {"about": "age over 72.5"}, True),
        ({"about": "age over 70"}, {"about": "age under 30"}, False),
        ({"group": {"area": "1"}}, {"group": {"area": "2"}}, False),
        ({"columns": ["a", "b"]}, {"columns": ["b"]}, True),
        ({"columns": ["a"]}, {"columns": ["b"]}, False),
    ],
)
def test_a_finding_survives_a_moved_border(old, new, remains):
    assert bool(compare([audit([GAP | old]), audit([GAP | new])]).findings.raised_again) == remains


@pytest.mark.parametrize(
    ("new", "why", "loosened"),
    [
        ({"limit": 0.2}, "raised from 0.05 to 0.2", "limits.subgroup-gap"),
        ({"columns": {"sensitive": []}}, "no longer broken down by area", "columns.sensitive"),
        ({"columns": {"sensitive": [], "segments": ["area"]}}, "no longer treated as sensitive", "columns.sensitive"),
        ({"status": "not_assessed", "run": SECTIONS[:3]}, "was not made", "sections"),
        ({"status": "not_assessed"}, "was not made", "checks"),
        ({"status": "error"}, "was not made", "checks"),
        ({"status": "inconclusive"}, "is inconclusive", None),
        ({"measures": []}, "no longer results for area “rural”", "data.test"),
        ({"measures": [], "card": {"privacy": {"min_group": 900}}}, "hides area “rural”", "privacy.min_group"),
    ],
)
def test_a_finding_that_was_hidden_is_not_resolved(new, why, loosened):
    changes = compare([audit([GAP]), audit(**new)])
    assert not changes.findings.resolved and why in changes.findings.unresolved[0].note
    assert [each.key for each in changes.loosened] == ([loosened] if loosened else [])
    assert bool(failures(changes, "high")) == bool(loosened)


@pytest.mark.parametrize(
    ("strict", "lax"),
    [
        ({"baselines": [{"name": "rule", "score": "points"}]}, {}),
        ({"fairness": {"criterion": "equal_opportunity"}}, {}),
        ({"stress": {"scenarios": [{"name": "Late", "kind": "noise", "magnitude": 1}]}}, {}),
        tuple({"stress": {"scenarios": [{"name": "Late", "kind": "noise", "magnitude": size}]}} for size in (1, 0.1)),
        tuple({"monitoring": {"rollback": [{"metric": "recall", "min": least}]}} for least in (0.5, 0.4)),
        tuple({"monitoring": {"limits": [{"psi": most}]}} for most in (0.1, 0.3)),
        tuple({"columns": {"target": "back", "time": "day"}, "deployment": {"future": f}} for f in (True, False)),
    ],
)
def test_only_the_laxer_card_is_a_loosening(strict, lax):
    assert len(compare([record(strict), record(lax)]).loosened) == 1
    assert not compare([record(lax), record(strict)]).loosened


@pytest.mark.parametrize(
    ("now", "why"),
    [
        ([requirement(0, "met", 0.7)], None),
        ([requirement(0, "met", 0.7, min=0.4)], None),
        ([requirement(0, "met", 0.5, min=0.4)], "eased from at least 0.6 to at least 0.4"),
        ([requirement(0, "inconclusive", 0.59)], "not shown to be met"),
        ([], "dropped"),
    ],
)
def test_a_requirement_is_put_right_only_by_meeting_the_old_limit(now, why):
    unmet, checks = finding("requirement-not-met", about="recall"), [check("requirement-not-met", "performance")]
    old = record(findings=[unmet], checks=checks, requirements=[requirement(0, "not_met", 0.5)])
    changes = compare([old, record(checks=checks, requirements=now)])
    assert changes.findings.resolved if why is None else why in changes.findings.unresolved[0].note
    assert bool(changes.loosened) == (not now or now[0]["min"] < 0.6)


def test_a_score_that_fell_as_a_leak_was_removed_is_the_more_credible():
    leak = finding("late-feature", columns=["bill"])
    old = record(study={"features": ["age", "bill"]}, findings=[leak], checks=[check("late-feature")])
    parts = {"checks": [check("late-feature", status="not_assessed")], "measures": [measure("roc_auc", 0.66)]}
    sounder, hidden = (compare([old, record(study={"features": f}, **parts)]) for f in (["age"], ["age", "bill"]))
    assert "The lower score is the more credible one" in sounder.conclusion.text and not sounder.loosened
    assert hidden.conclusion.headline == "ROC AUC got worse" and hidden.findings.unresolved
    assert compare([record(**parts), old]).conclusion.headline == "The new results cannot be relied on"


def test_the_gate_takes_new_and_risen_findings_of_its_severity():
    medium = audit([GAP | {"severity": "medium"}])
    assert failures(compare([audit(), medium]), "medium") and not failures(compare([audit(), medium]), "high")
    assert failures(compare([medium, audit([GAP])]), "high") and not failures(compare([audit([GAP]), medium]), "medium")


def test_a_waived_finding_is_not_resolved_and_counts_again_when_the_waiver_ends():
    plain = audit([GAP], policy=under())
    waived = audit([GAP | {"waiver": WAIVER}], policy=under(waivers=[WAIVER]))
    changes = compare([plain, waived])
    assert changes.findings.waived == changes.findings.remaining and not changes.findings.resolved
    assert changes.policy == ["New waiver of subgroup-gap, until 2027-01-01, by Risk office: A fix is on its way."]
    assert not failures(compare([audit(), waived]), "high") and failures(compare([waived, plain]), "high")


def test_changes_of_policy_are_named():
    strict = audit(policy=under(required_declarations=["purpose"], version="1"))
    changes = compare([strict, audit(policy=under(version="2"))])
    assert "in place of the policy “Models 1”" in changes.policy[0] and "required_declarations" in changes.policy[1]
    assert [each.key for each in changes.loosened] == ["policy.required_declarations"]
    assert [each.key for each in compare([strict, audit()]).loosened] == ["policy"]
