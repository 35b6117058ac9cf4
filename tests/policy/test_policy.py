import json

import numpy as np
import pytest
from typer.testing import CliRunner

import auditor
from auditor.card.read import read_card
from auditor.errors import InputError
from auditor.policy.declared import undeclared
from auditor.report.conclusion import conclusion
from auditor.report.documents import render
from tests.probes.models import card_for, people, risk
from tests.studies import card, check, findings, record_of, scored

TEST = scored().assign(ward=np.resize(["a", "b"], 2000))
IMPOSSIBLE = {"metric": "roc_auc", "min": 0.95}
MID_2026 = "1782864000"  # 1 July 2026


@pytest.fixture(autouse=True)
def _fixed_day(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", MID_2026)


def audited(policy, **keys):
    return record_of(card(columns={"probability": "p"}, **keys), test=TEST, policy=policy)


def waiver(code="requirement-not-met", expires="2026-07-01", **keys):
    return {"code": code, "reason": "Accepted for a pilot.", "owner": "Risk office", "expires": expires} | keys


def dossier(record):
    rendered = render(record, ["html"])
    assert not rendered.problems
    return rendered.files["dossier.html"].decode()


def test_a_card_cannot_undercut_a_requirement_of_the_policy():
    record = audited({"requirements": [IMPOSSIBLE]}, requirements=[{"metric": "roc_auc", "min": 0.6}])
    assert [(row.min, row.status) for row in record.requirements] == [(0.6, "met"), (0.95, "not_met")]
    assert record.policy.first_requirement == 1 and len(findings(record, "requirement-not-met")) == 1
    assert 'at least 0.95 <span class="soft">(policy)' in dossier(record)


@pytest.mark.parametrize(
    ("own", "policy", "in_force"), [(0.5, 0.02, 0.02), (0.01, 0.02, 0.01), (None, 0.5, 0.5), (0.5, None, 0.5)]
)
def test_the_tighter_limit_decides(own, policy, in_force):
    code = "claim-not-reproduced"
    rules = {"name": "P", "limits": {code: policy}}
    record = audited(rules, limits={code: own}, claims={"roc_auc": 0.95})
    assert check(record, code).limit == in_force and bool(findings(record, code)) == (in_force < 0.5)
    assert record.policy.overruled == ({f"limits.{code}": 0.5} if (own, policy) == (0.5, 0.02) else {})
    assert ("Overruled" in dossier(record)) == bool(record.policy.overruled)


def test_a_card_cannot_soften_a_built_in_scenario_that_the_policy_requires():
    required = {"metric": "roc_auc", "min": 0.76, "scenario": "Missing values"}
    softened = {"scenarios": [{"name": "Missing values", "kind": "missing", "features": ["idle"]}]}
    inputs = {"only": ["stress"], "model": risk, "test": people(), "policy": {"requirements": [required]}}
    (honest,) = record_of(card_for(), **inputs).requirements
    own, policys = record_of(card_for(stress=softened, requirements=[required]), **inputs).requirements
    assert own.status == "met" != policys.status and policys.value == honest.value < 0.76


def test_a_card_cannot_narrow_the_intervals():
    loose = {"evaluation": {"confidence": 0.5}}
    held, usual = audited({"confidence": 0.95}, **loose), audited(None)
    assert held.measure("roc_auc").low == usual.measure("roc_auc").low
    assert held.provenance.digests["card"] == read_card(card(columns={"probability": "p"}, **loose)).digest


def test_missing_prose_is_a_finding_only_when_required():
    assert not audited(None).findings
    rules = {"required_declarations": ["purpose", "Oversight", "data.*.source"], "undeclared_severity": "high"}
    record = audited(rules, purpose="To test.", oversight={"review": "Daily.", "appeal": "By letter."})
    assert [(each.severity, each.title) for each in record.findings] == [
        ("high", "The card does not declare its oversight (override)"),
        ("high", "The card does not declare its test data (source)"),
    ]


def test_the_policys_own_requirements_are_no_declaration_of_the_card():
    record = audited({"requirements": [{"metric": "roc_auc", "min": 0.5}], "required_declarations": "requirements"})
    assert check(record, "missing-declaration").status == "flagged"


def test_false_is_a_declaration_and_one_dictionary_serves_all_sets():
    given = read_card(card(validation={"representative": False}, data={"train": {"dictionary": {"y": "Outcome"}}})).card
    keys = ["validation.representative", "data.*.dictionary", "data.*.source", "decision.value"]
    assert undeclared(given, keys, ["train", "test"]) == ["data.*.source", "decision.value"]


def test_a_waived_finding_stays_visible_and_does_not_count():
    record = audited({"waivers": [waiver()]}, requirements=[IMPOSSIBLE])
    (finding,) = record.findings
    assert finding.waiver.owner == "Risk office" and finding.severity == "high"
    assert (record.requirements[0].status, record.requirements[0].waived) == ("not_met", True)
    assert "not met, under a waiver" in conclusion(record).headline and conclusion(record).status == "qualified"
    assert "waived until 1\N{NO-BREAK SPACE}July 2026" in dossier(record)


def test_it_counts_again_on_the_day_after_the_waiver_ends():
    record = audited({"waivers": [waiver(expires="2026-06-30")]}, requirements=[IMPOSSIBLE])
    assert record.findings[0].waiver is None and record.findings[0].expired_waiver
    assert conclusion(record).headline == "The declared requirement is not met"
    assert "so it counts again" in dossier(record)


def test_a_renewed_waiver_holds_beside_the_expired_one():
    record = audited({"waivers": [waiver(expires="2025-01-01"), waiver()]}, requirements=[IMPOSSIBLE])
    assert record.findings[0].waiver and not record.findings[0].expired_waiver


@pytest.mark.parametrize(("wards", "is_waived"), [("a", False), ("b", False), ("ab", True)])
def test_the_waiver_of_one_group_does_not_hide_another(wards, is_waived):
    waivers = [waiver(group={"ward": ward}) for ward in wards]
    record = audited({"waivers": waivers}, requirements=[IMPOSSIBLE | {"by": "ward"}])
    assert bool(record.findings[0].waiver) == is_waived


def test_a_waiver_can_name_one_requirement():
    required = [IMPOSSIBLE, {"metric": "brier", "max": 0.01}]
    record = audited({"waivers": [waiver(about="roc_auc")]}, requirements=required)
    assert [row.waived for row in record.requirements] == [True, False]
    assert [bool(each.waiver) for each in record.findings] == [False, True]
    assert conclusion(record).headline == "One of two requirements is not met"


def test_the_validators_words_are_shown_as_text_and_stored(tmp_path):
    own = {"severity": "medium", "title": "<b>No</b> plan", "message": "None was filed.", "advice": "File one."}
    signed = {"role": "Validator", "name": "Risk office", "date": "2026-06-01"}
    rules = {
        "findings": [own],
        "comments": [{"comment": "Why <script>?"}],
        "sign_off": [signed | {"decision": "Approved", "version": "1"}],
    }
    auditor.audit(card(columns={"probability": "p"}), test=TEST, policy=rules, only="performance").save(
        tmp_path, "json"
    )
    record = auditor.load(tmp_path).record
    page_one, rest = dossier(record).split('id="contents"')
    assert conclusion(record).headline == "One finding calls for action"
    assert "&lt;b&gt;No&lt;/b&gt; plan" in page_one and "Why &lt;script&gt;?" in rest and "One comment is open" in rest
    assert "Approved" not in page_one and "For version 1, not this one" in rest


def test_a_card_cannot_hold_a_waiver():
    with pytest.raises(InputError, match=r"waivers.*no such key"):
        audited(None, waivers=[waiver()])


def test_all_mistakes_are_reported_in_their_own_file(tmp_path):
    (tmp_path / "policy.yaml").write_text(
        "requirements:\n"
        "  - {metric: recal, min: 0.5}\n"
        "  - {metric: recall, min: 0.5, by: wrad}\n"
        "limits: {miscalibraton: 0.1}\n"
        "required_declarations: [appeal]\n"
        "waivers:\n"
        "  - {code: overfiting, reason: r, owner: o, expires: 2027-01-01}\n"
        "  - {code: overfitting, reason: r, owner: o}\n"
    )
    with pytest.raises(InputError) as refusal:
        assumptions = [{"statement": "It ranks well.", "requirement": "ranking"}]
        audited(tmp_path / "policy.yaml", requirements=[IMPOSSIBLE], assumptions=assumptions)
    expected = {
        2: "'recall'",
        3: "'ward'",
        4: "'miscalibration'",
        5: "'oversight.appeal'",
        7: "'overfitting'",
        8: "expires",
    }
    problems = refusal.value.problems
    for line, words in expected.items():
        assert any(each.startswith(f"policy.yaml, line {line} ") and words in each for each in problems), line
    assert len(problems) == 7 and problems[0].startswith("the card (assumptions[0].requirement)")


@pytest.mark.parametrize(("expires", "status"), [("2026-07-01", 0), ("2026-06-30", 1)])
def test_the_gate_follows_the_waiver(tmp_path, monkeypatch, expires, status):
    from auditor.cli import app

    monkeypatch.chdir(tmp_path)
    TEST.to_csv("test.csv", index=False)
    written = card(columns={"probability": "p"}, data={"test": "test.csv"}, requirements=[IMPOSSIBLE])
    (tmp_path / "card.yaml").write_text(json.dumps(written))
    (tmp_path / "policy.yaml").write_text(json.dumps({"waivers": [waiver(expires=expires)]}))
    command = "run card.yaml --policy policy.yaml --fail-on high --format json --only performance"
    assert CliRunner().invoke(app, command).exit_code == status
