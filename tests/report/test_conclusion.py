import subprocess
import sys

import pytest

from auditor import Audit
from auditor.report.causes import group_by_cause
from auditor.report.conclusion import conclusion
from auditor.report.documents import render
from auditor.report.requirements import requirements
from tests.report.records import check, finding, record, requirement

NO_OUTCOMES = {"sets": {"test": {"source": "test.csv", "rows": 10, "has_outcomes": False}}}
MET = [requirement(0, "met")]
LEAK = {"checks": [check("leak")], "findings": [finding("leak")]}


QUESTION = {"code": "gap", "title": "Is it meant?", "message": "Much is at stake.", "answered_by": "fairness.criterion"}
WAIVER = {"code": "gap", "reason": "Accepted.", "owner": "Risk committee", "expires": "2999-01-01"}


def sets(excluded=(), **later):
    test = {"source": "test.csv", "rows": 810, "has_outcomes": True}
    left_out = [{"reason": reason, "rows": rows} for reason, rows in excluded]
    return {"sets": {"test": test | {"excluded": left_out}} | ({"monitoring": test | later} if later else {})}


@pytest.mark.parametrize(
    ("parts", "headline", "status"),
    [
        ({"requirements": MET}, "The declared requirement is met", "clear"),
        ({"requirements": MET} | LEAK, "The measured results cannot be relied on", "adverse"),
        (
            {"requirements": [*MET, requirement(1, "not_met")], "findings": [finding("requirement-not-met")]},
            "One of two requirements is not met",
            "adverse",
        ),
        ({"requirements": [requirement(0, "inconclusive")]}, "not yet shown to be met", "qualified"),
        ({"requirements": [requirement(0, "not_met", waived=True)]}, "not met, under a waiver", "qualified"),
        ({"requirements": MET, "findings": [finding("gap")]}, "One serious finding needs attention", "adverse"),
        ({"findings": [finding("gap", "medium")]}, "One finding calls for action", "qualified"),
        ({"findings": [finding("gap", "low")]}, "No serious fault was found", "clear"),
        ({"findings": [finding("gap", waiver=WAIVER)]}, "beyond what is waived", "clear"),
        ({"requirements": MET, "questions": [QUESTION]}, "One question needs an answer", "qualified"),
        ({"requirements": MET, "checks": [check("leak", status="error")]}, "incomplete", "qualified"),
        ({"requirements": MET, "run": ["performance"]}, "partial audit", "clear"),
        ({"checks": [check("leak", status="not_assessed")]}, "in what could be checked", "clear"),
        ({"checks": [check("leak", status="not_assessed", applies=False)]}, "No serious fault", "clear"),
        ({"study": NO_OUTCOMES}, "no outcomes", "qualified"),
    ],
)
def test_the_headline_is_the_gravest_truth(parts, headline, status):
    reached = conclusion(record(**parts))
    assert headline in reached.headline and reached.status == status
    assert reached.text == f"{reached.headline}. {reached.body}"
    assert status == "clear" or "no serious fault" not in reached.text.lower()


def test_a_stored_conclusion_is_never_decided_again():
    filed = {"status": "clear", "headline": "As filed", "text": "As filed. In its own words."}
    assert conclusion(record(conclusion=filed, findings=[finding("gap")])).body == "In its own words."


def test_the_newest_data_leads_and_the_old_test_gives_no_comfort():
    found = [finding("old", "medium"), finding("new", "medium", dataset="monitoring")]
    checks = [check("miscalibration", "calibration", "passed")]
    body = conclusion(record(study=sets(rows=500), findings=found, checks=checks)).body
    assert body.startswith("Title of new. Title of old. On the test set, the model beats") and "match" not in body
    alone = conclusion(record(study=sets(rows=500), findings=found[1:]))
    assert alone.headline == "One finding on the monitoring data calls for action"
    crowded = conclusion(record(study=sets(rows=500), findings=[finding("a"), finding("b"), found[1]])).body
    assert crowded.startswith("Title of a. Title of new. One more matter calls for action.")


def test_monitoring_without_outcomes_is_not_called_well():
    assert "performance on it is unknown" in conclusion(record(study=sets(has_outcomes=False))).text


def test_rows_left_out_are_counted_with_their_reasons():
    left_out = [("The outcome is blank", 40), ("The prediction is blank", 150)]
    said = "Of 1,000 test rows, 190 (19%) were left out: the prediction is blank (150); the outcome is blank (40)."
    assert said in conclusion(record(study=sets(left_out))).text
    assert "No test row was left out." in conclusion(record()).text


def periods(rows):
    overlap = {"dataset": "test", "against": "train", "rows": rows, "total": 8000, "ties": 0, "length": 1}
    return {"design": {"periods": {"overlaps": [overlap | {"within_horizon": 0}], "in_days": True, "by_series": False}}}


@pytest.mark.parametrize(
    ("split", "sections", "said"),
    [
        ([], {}, "The card does not say how the test set was chosen."),
        (["random"], {}, "By the card, the test was a random split."),
        (["by_time"], {}, "By the card, the test was out-of-time."),
        (["by_time"], periods(0), "The test was out-of-time."),
        (["by_time"], periods(4000), "The test was not out-of-time."),
        (["external"], periods(0), "The test was out-of-time; by the card, also an external validation"),
    ],
)
def test_the_kind_of_test_is_taken_from_the_data_before_the_card(split, sections, said):
    assert said in conclusion(record(card={"validation": {"split": split}}, sections=sections)).text


@pytest.mark.parametrize(
    ("low", "high", "verb"), [(0.1, 0.2, "beats"), (-0.1, 0.2, "not shown"), (-0.2, -0.1, "worse")]
)
def test_the_weakest_comparison_is_told(low, high, verb):
    shared = {"metric": "roc_auc", "test": "delong", "p_value": 0.01}
    easy = shared | {"against": "majority", "difference": 0.3, "low": 0.25, "high": 0.35}
    hard = shared | {"against": "rule", "difference": (low + high) / 2, "low": low, "high": high}
    first = conclusion(record(comparisons=[easy, hard])).body.partition(" No ")[0]
    assert verb in first and first.endswith("rule: its ROC AUC is 0.76 (0.74 to 0.78), against 0.69.")


def test_a_requirement_by_group_shows_its_worst():
    groups = [("met", 0.9, "a"), ("not_met", 0.5, "b"), ("not_met", 0.4, "c"), ("inconclusive", 0.3, "d")]
    rows = [requirement(0, status, value, group={"ward": name}) for status, value, name in groups]
    (only,) = requirements(record(requirements=rows))
    assert (only.name, only.worst.group) == ("Recall by ward", {"ward": "c"})


def test_the_summary_loads_no_renderer():
    code = (
        "import sys, auditor.report.conclusion; sys.exit(bool({'jinja2', 'matplotlib', 'weasyprint'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def gap(code, ward, **keys):
    return finding(code, group={"ward": ward}, related=["subgroup-gap", "requirement-not-met"], **keys)


def test_findings_of_one_cause_are_told_once_and_a_failed_requirement_does_not_lead():
    found = [gap("requirement-not-met", "a"), gap("subgroup-gap", "a"), gap("subgroup-gap", "b"), finding("other")]
    audited = record(findings=found, checks=[check("requirement-not-met", "performance")])
    told = [(each.number, len(each.others)) for each in group_by_cause(audited.findings, audited)]
    assert told == [(2, 1), (3, 0), (4, 0)]


def test_the_conclusion_opens_with_the_gravest_matters_and_then_a_question():
    found = [finding("lesser", "medium"), gap("subgroup-gap", "a")]
    assert conclusion(record(findings=found)).body.startswith("Title of subgroup-gap. Title of lesser. The model")
    asked = conclusion(record(findings=found[:1], questions=[QUESTION]))
    assert asked.body.startswith("Title of lesser. Still to be answered: Is it meant? The model")


def test_the_conclusion_names_what_could_not_be_settled():
    checks = [check("miscalibration", "calibration", "inconclusive")]
    assert conclusion(record(checks=checks)).text.endswith("too thin to rule out bias in its predictions.")


def test_a_question_reaches_every_document():
    audited = record(checks=[check("gap", "subgroups", "inconclusive")], questions=[QUESTION])
    files = render(audited, ["html"]).files
    page_one, rest = files["dossier.html"].decode().split('id="contents"')
    for text in (page_one, rest, files["model-card.html"].decode(), Audit(audited)._repr_html_()):
        assert "<b>Is it meant?</b>" in text or "Is it meant?</h4>" in text
        assert "Much is at stake." in text
    assert "fairness.criterion" in page_one and list(Audit(audited).questions["code"]) == ["gap"]


def test_the_conclusion_names_what_was_not_looked_for():
    checks = [check("target-leakage", status="not_assessed"), check("subgroup-gap", "subgroups", "not_assessed")]
    assert conclusion(record(checks=checks)).text.endswith("not checked for leaks or gaps between groups.")
    one_made = [*checks, check("duplicate-rows", status="passed")]
    assert conclusion(record(checks=one_made)).text.endswith("not checked for gaps between groups.")


@pytest.mark.parametrize(("value", "is_said"), [(0.55, True), (0.65, False)])
def test_an_unsettled_requirement_whose_estimate_misses_is_named(value, is_said):
    unsettled = [requirement(0, "inconclusive", value, group={"sex": "f"})]
    body = conclusion(record(requirements=unsettled)).body
    assert ("The estimate of recall where sex is “f” misses its limit" in body) == is_said


@pytest.mark.parametrize(
    ("status", "said"),
    [("passed", "keeps to its limits, but not every"), ("inconclusive", "is not yet shown to keep to its limits")],
)
def test_the_conclusion_tells_the_monitoring_limits_from_other_drift(status, said):
    checks = [check("monitoring-limit", "drift", status), check("prevalence-shift", "drift", "inconclusive")]
    assert f"The monitoring data {said}" in conclusion(record(study=sets(rows=500), checks=checks)).text


def test_page_one_says_when_the_use_of_the_test_set_is_undeclared():
    assert "no file can show it" in conclusion(record()).text
    assert "no file can show it" not in conclusion(record(card={"validation": {"tuned_on": "validation"}})).text


@pytest.mark.parametrize("unfollowed", [0, 500])
def test_late_entrants_are_not_said_to_be_tested_in_full(unfollowed):
    counts = {"events": 1020, "competing": 0, "event_free": 5980, "censored": 1000, "uncensored": 0.8}
    audited = record(sections={"performance": {"follow_up": counts | {"unfollowed": unfollowed}}})
    assert ("No test row was left out." in conclusion(audited).text) == (not unfollowed)
