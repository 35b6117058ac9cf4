import subprocess
import sys

import pytest

from auditor.report.causes import causes
from auditor.report.overview import overview
from auditor.report.requirements import requirements
from auditor.report.summary import conclusion
from tests.report.records import check, finding, record, requirement

NO_OUTCOMES = {"sets": {"test": {"source": "test.csv", "rows": 10, "has_outcomes": False}}}
MET = [requirement(0, "met")]
LEAK = {"checks": [check("leak")], "findings": [finding("leak")]}


@pytest.mark.parametrize(
    ("parts", "headline", "tone"),
    [
        ({"requirements": MET}, "The declared requirement is met", "good"),
        ({"requirements": MET} | LEAK, "The measured results cannot be relied on", "bad"),
        ({"requirements": [*MET, requirement(1, "not_met")]}, "One of two requirements is not met", "bad"),
        ({"requirements": [requirement(0, "inconclusive")]}, "not yet shown to be met", "caution"),
        ({"requirements": MET, "findings": [finding("gap")]}, "One serious finding needs attention", "bad"),
        ({"findings": [finding("gap", "medium")]}, "One finding calls for action", "caution"),
        ({"requirements": MET, "checks": [check("leak", status="error")]}, "incomplete", "caution"),
        ({"requirements": MET, "run": ["performance"]}, "partial audit", "caution"),
        ({"checks": [check("leak", status="not_assessed")]}, "in what could be checked", "caution"),
        ({"checks": [check("leak", status="not_assessed", applies=False)]}, "No serious fault", "good"),
        ({"study": NO_OUTCOMES}, "no outcomes", "caution"),
    ],
)
def test_the_headline_is_the_gravest_truth(parts, headline, tone):
    reached = conclusion(record(**parts))
    assert headline in reached.headline and reached.tone == tone


@pytest.mark.parametrize(
    ("low", "high", "verb"), [(0.1, 0.2, "beats"), (-0.1, 0.2, "not shown"), (-0.2, -0.1, "worse")]
)
def test_the_weakest_comparison_is_told(low, high, verb):
    shared = {"metric": "roc_auc", "test": "delong", "p_value": 0.01}
    easy = shared | {"against": "majority", "difference": 0.3, "low": 0.25, "high": 0.35}
    hard = shared | {"against": "rule", "difference": (low + high) / 2, "low": low, "high": high}
    first = conclusion(record(comparisons=[easy, hard])).sentences[0]
    assert verb in first and first.endswith("rule: its ROC AUC is 0.76 (0.74 to 0.78), against 0.69.")


def test_a_requirement_by_group_shows_its_worst():
    groups = [("met", 0.9, "a"), ("not_met", 0.5, "b"), ("not_met", 0.4, "c"), ("inconclusive", 0.3, "d")]
    rows = [requirement(0, status, value, group={"ward": name}) for status, value, name in groups]
    (only,) = requirements(record(requirements=rows))
    assert (only.name, only.worst.group) == ("Recall by “ward”", {"ward": "c"})


def test_the_summary_loads_no_renderer():
    code = "import sys, auditor.report.summary; sys.exit(bool({'jinja2', 'matplotlib', 'weasyprint'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def gap(code, ward, **keys):
    return finding(code, group={"ward": ward}, related=["subgroup-gap", "requirement-not-met"], **keys)


def test_findings_of_one_cause_are_told_once_and_a_failed_requirement_does_not_lead():
    found = [gap("requirement-not-met", "a"), gap("subgroup-gap", "a"), gap("subgroup-gap", "b"), finding("other")]
    told = [(each.number, len(each.others)) for each in causes(record(findings=found).findings)]
    assert told == [(2, 1), (3, 0), (4, 0)]


def test_the_conclusion_says_for_whom_the_model_fails():
    text = conclusion(record(findings=[gap("subgroup-gap", "a"), finding("other", "medium")])).text
    assert text.endswith("It should not be relied on for one group: ward “a”. Title of other.")
    assert "not be relied on" not in conclusion(record(findings=[gap("subgroup-gap", "a", severity="medium")])).text


def test_the_conclusion_names_what_was_not_looked_for():
    checks = [check("target-leakage", status="not_assessed"), check("subgroup-gap", "subgroups", "not_assessed")]
    assert conclusion(record(checks=checks)).text.endswith("not checked for leaks or gaps between groups.")
    one_made = [*checks, check("duplicate-rows", status="passed")]
    assert conclusion(record(checks=one_made)).text.endswith("not checked for gaps between groups.")


def test_page_one_shows_what_was_seen_and_counts_what_it_leaves_out():
    audited = record(findings=[finding(f"code{n}") for n in range(9)])
    page = overview(audited)["page_one"]
    assert (page.entries[0].seen.text, page.entries[0].advice.text) == ("What was seen.", "What to do about it.")
    assert [each.cause.lead for each in page.entries] + page.left_out == audited.findings and page.left_out
