"""Resolved means shown to be better, and nothing is gained by blanks or by softer settings. All data is simulated."""

import json

import numpy as np
import pytest

from auditor import Finding, check
from auditor.compare.changes import compare, failures
from auditor.record.rows import AuditConclusion, Basis, Check, Question
from auditor.report.diff.documents import render_diff
from auditor.report.diff.outline import question_rows
from tests.compare.versions import CARD, measured, row_of, version
from tests.studies import record_of

RURAL = {"area": "rural"}
WORDS = {"severity": "high", "title": "The ROC AUC is lower", "message": "It was seen.", "advice": "Act."}
GAP = Finding(code="gap", group=RURAL, basis=[Basis(metric="roc_auc", group=RURAL, versus={"area": "city"})], **WORDS)
CRITERION = "fairness.criterion"
ASKED = Question(code="gap", title="Is the gap <meant>?", message="It is large.", answered_by=CRITERION, group=RURAL)


def judged(table, *findings, near_limit=(), questions=()):
    status = "flagged" if findings else "inconclusive" if questions else "passed"
    made = Check(code="gap", section="subgroups", question="Is there none?", status=status, near_limit=near_limit)
    return measured(table).replace(findings=list(findings), checks=[made], questions=list(questions))


def weak(model=0, cases=0):
    return version(rural_noise=3, model=model, cases=cases, rows=4000)


@pytest.mark.parametrize("as_in_0_2_0", [False, True])
@pytest.mark.parametrize("cases", [0, 1])
def test_a_gap_is_resolved_when_it_closes_and_not_when_it_only_goes_unreported(as_in_0_2_0, cases):
    finding = GAP.model_copy(update={"basis": []}) if as_in_0_2_0 else GAP
    old = judged(weak(), finding, near_limit=None if as_in_0_2_0 else ())
    assert compare([old, judged(version(cases=cases, rows=4000))]).findings.resolved
    for model in range(1, 6):
        found = compare([old, judged(weak(model, cases))]).findings
        assert not found.resolved and found.remaining == found.unresolved
        assert found.remaining[0].note.startswith(
            ("The gap in ROC AUC went from 0.", "The gap in ROC AUC stayed at 0.")
        )


def test_a_new_finding_says_if_its_evidence_is_no_worse():
    same, worse = (compare([judged(old), judged(weak(1), GAP)]).findings.new[0] for old in (weak(), version(rows=4000)))
    assert "not clearly worse" in same.note and worse.note is None


def test_a_finding_that_became_a_question_remains_and_the_question_is_followed():
    flagged, asked = judged(weak(), GAP), judged(version(), questions=[ASKED])
    changes = compare([flagged, asked])
    assert "now a question" in changes.findings.remaining[0].note and len(changes.questions.new) == 1
    assert compare([asked, asked]).questions.remaining
    assert compare([asked, flagged]).questions.remaining[0].note == "It is now a finding."


def test_only_a_card_answers_a_question():
    asked, clean = judged(version(), questions=[ASKED]), judged(version())
    declared = clean.replace(card=measured(version(), CARD | {"fairness": {"criterion": "equal_opportunity"}}).card)
    assert compare([asked, declared]).questions.answered[0].note == f"The card now declares {CRITERION}."
    for old, new in (
        (asked, clean),
        (asked, declared.replace(checks=[])),
        (asked.replace(card=declared.card), declared),
    ):
        assert [row.state for row in question_rows(compare([old, new]))] == ["Not answered"]


def test_the_documents_show_the_questions_and_both_conclusions():
    stored = AuditConclusion(status="qualified", headline="One question is open", text="One question is open.")
    changes = compare([judged(version()), judged(version(), questions=[ASKED]).replace(conclusion=stored)])
    files = {name: text.decode() for name, text in render_diff(changes, ["html", "md", "json"]).files.items()}
    for name in ("diff.html", "diff.md"):
        assert all(text in files[name] for text in ("One question is open", "Not stored", "Is the gap"))
    assert "<meant>" not in files["diff.html"]
    written = json.loads(files["diff.json"])
    assert (written["old"]["conclusion"], written["new"]["conclusion"]["status"]) == (None, "qualified")


@pytest.mark.parametrize(("size", "is_resolved"), [(0.095, False), (0.03, True)])
def test_a_finding_without_measures_must_clear_its_limit_widely(size, is_resolved):
    def audited(size, model):
        rule = check("size", "Is it small?", limit=0.1)(lambda record, limit: [Finding(**WORDS)] * (size > limit))
        return record_of(CARD, test=version(model=model, rows=300), checks=[rule])

    assert bool(compare([audited(0.11, 0), audited(size, 1)]).findings.resolved) == is_resolved


@pytest.mark.parametrize("count", [4, 30, 400])
def test_a_version_that_leaves_its_errors_blank_gains_nothing(count):
    table, card = version(1.5), CARD | {"requirements": [{"metric": "roc_auc", "min": 0.8}]}
    is_blank = (table["y"] - table["p"]).abs().rank(ascending=False) <= count
    sections = ["performance", "calibration"]
    old, new = (record_of(card, sections, test=each) for each in (table, table.assign(p=table["p"].mask(is_blank))))
    changes = compare([old, new])
    assert old.findings and not changes.findings.resolved
    assert not any(row.change == "better" for row in changes.measures if row.is_models)
    assert bool(failures(changes, "high")) == (count > 5) == ("answers fewer" in changes.conclusion.headline)


def test_a_real_gain_survives_a_few_blanks():
    better = version(0.1, rows=4000)
    better.loc[:2, "p"] = np.nan
    changes = compare([measured(version(2, rows=4000)), measured(better)])
    assert row_of(changes, "roc_auc").material and not changes.loosened


@pytest.mark.parametrize("is_policy", [False, True])
@pytest.mark.parametrize(
    "softer",
    [
        {"evaluation": {"confidence": 0.999}},
        {"privacy": {"min_group": 1500}},
        {"columns": CARD["columns"] | {"entity": "clinic"}},
    ],
)
def test_a_card_that_blurs_a_failing_requirement_fails_the_gate(softer, is_policy):
    table = version(rural_noise=3).assign(clinic=np.resize([1, 2], 2000))
    required = {"requirements": [{"metric": "roc_auc", "min": 0.72, "by": "area"}]}
    card, policy = (CARD, required) if is_policy else (CARD | required, None)
    changes = compare([record_of(card | keys, test=table, policy=policy) for keys in ({}, softer)])
    assert failures(changes, "high") and not changes.findings.resolved
