import re
from html import unescape
from typing import get_args

import numpy as np
import pytest

import auditor
from auditor.card.declarations import DataSheet, Declarations, Framework, Threat
from auditor.card.shape import Shape
from auditor.environment import bundled
from auditor.policy.declared import card_keys
from auditor.policy.governed import read_governed
from auditor.record.record import SECTIONS, Record
from auditor.report.chapters import conclusion
from auditor.report.chapters.conclusion import stages
from auditor.report.chapters.context import assumption_tests, topic_summaries
from auditor.report.chapters.threats import register
from auditor.report.documents import render
from auditor.report.dossier import glossary
from auditor.report.maps import ReviewItem, Stage, Strength, ThreatMap, Topic, entries, evidence_for, framework
from auditor.sections.catalogue import CHECKS
from tests.report.records import check, finding, record, requirement
from tests.studies import card, scored

FRAMEWORKS = list(get_args(Framework))
THREATS = entries("threats", ThreatMap)
ASKS = [
    *THREATS,
    *entries("methods", ReviewItem),
    *(need for stage in entries("stages", Stage) for need in stage.needs),
    *(clause for name in FRAMEWORKS for clause in framework(name).clauses),
]
WAIVER = {"code": "subgroup-gap", "reason": "Pilot.", "owner": "Risk office", "expires": "2027-01-01"}


def html_of(audited):
    rendered = render(audited, ["html"])
    assert not rendered.problems
    return rendered.files["dossier.html"].decode()


def words_of(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def test_every_check_that_a_map_names_exists():
    named = {code for ask in ASKS for code in ask.checks} | {each.check for each in entries("strengths", Strength)}
    assert named - {rule.code for rule in CHECKS} == set()


def test_every_part_that_a_map_names_exists():
    for path in {path for ask in ASKS for path in ask.parts}:
        shape = Shape.of(Record)
        for step in ["sections"] * (path.partition(".")[0] in SECTIONS) + path.split("."):
            assert step in shape.fields, path
            shape = shape.fields[step]


def test_every_key_that_a_map_names_exists():
    named = {key for ask in ASKS for key in ask.card} | {f"categories.{key}" for ask in ASKS for key in ask.impact}
    assert (named | {key for topic in entries("topics", Topic) for key in topic.keys}) - set(card_keys()) == set()


def test_every_declaration_has_a_prompt_and_a_place():
    shown = {key for topic in entries("topics", Topic) for key in topic.keys}
    prose = {key for key in card_keys() if key.partition(".")[0] in Declarations.model_fields}
    leaves = {key for key in prose if not any(other.startswith(f"{key}.") for other in prose)}
    elsewhere = {key for key in leaves if key.startswith(("terms", "categories", "mitigations", "appendices"))}
    assert leaves - elsewhere | {f"data.*.{key}" for key in DataSheet.model_fields} <= shown
    sections = [Declarations, DataSheet]
    sections += [kind for shape in Shape.of(Declarations).fields.values() for kind in shape.single.sections]
    assert all(field.description for kind in sections for field in kind.model_fields.values())


def test_each_threat_can_be_mitigated_and_no_check_counts_twice():
    assert [threat.key for threat in THREATS] == list(get_args(Threat))
    codes = [code for threat in THREATS for code in threat.checks]
    assert len(codes) == len(set(codes))


def test_the_example_declares_everything():
    folder = bundled("examples") / "readmission"
    governed = read_governed(folder / "card.yaml", folder / "policy.yaml")
    assert not governed.mistakes and not read_governed(folder / "card-1.yaml", folder / "policy.yaml").mistakes
    assert [key for block in topic_summaries(record(card=governed.card.model_dump())) for key in block.missing] == []


@pytest.mark.parametrize(
    ("statuses", "found", "risk"),
    [
        (["passed", "passed"], [], "no_sign"),
        (["passed", "not_assessed"], [], "not_ruled_out"),
        (["passed", "inconclusive"], [], "not_ruled_out"),
        (["not_assessed", "error"], [], "unknown"),
        (["flagged", "passed"], [finding("subgroup-gap", "medium")], "medium"),
        (["flagged", "flagged"], [finding("weak-slice", "low"), finding("subgroup-gap", waiver=WAIVER)], "waived"),
    ],
)
def test_residual_risk(statuses, found, risk):
    checks = [check(code, status=status) for code, status in zip(("subgroup-gap", "weak-slice"), statuses, strict=True)]
    assert {row.threat.key: row.risk for row in register(record(checks=checks, findings=found))}["aggregation"] == risk


def test_what_no_check_can_see_is_never_ruled_out():
    passed = [check(code, status="passed") for threat in THREATS for code in threat.checks]
    risks = {row.threat.key: row.risk for row in register(record(checks=passed))}
    assert (risks["data_leakage"], risks["survivorship"]) == ("no_sign", "not_ruled_out")
    assert risks["automation_bias"] == "unknown"


def test_a_stage_is_evidenced_only_by_all_that_it_needs():
    context = {"label": "A return.", "prediction_time": "Discharge."}
    audited = record(card={"context": context, "validation": {"horizon_days": 30}, "purpose": "Calls."})
    counts = {stage.name: (len(stage.held), len(stage.lacking)) for stage in stages(audited)}
    assert len(counts) == 7 and (counts["Target"], counts["Context"], counts["Robustness"]) == ((2, 0), (1, 1), (0, 3))


def test_accuracy_is_not_measured_without_outcomes():
    ask, parts = (
        ReviewItem(asks="Accuracy", parts=["performance.overall"], outcomes=True),
        {"performance": {"overall": {}}},
    )
    pending = {"sets": {"test": {"source": "test.csv", "rows": 99, "has_outcomes": False}}}
    assert evidence_for(record(sections=parts), ask).state == "measured"
    assert evidence_for(record(sections=parts, study=pending), ask).state == "missing"


def test_an_assumption_shows_the_result_of_its_own_requirement():
    required = [{"metric": "recall", "min": 0.6}, {"metric": "recall", "min": 0.9, "name": "Nearly all"}]
    assumptions = [{"statement": "Few are missed.", "requirement": "nearly all"}, "Calls help."]
    results = [requirement(0, "met"), requirement(1, "not_met", min=0.9)]
    audited = record(card={"requirements": required, "assumptions": assumptions}, requirements=results)
    assert [[test.status for test in tests] for tests in assumption_tests(audited)] == [["not_met"], []]
    assert "One declared assumption fails its test" in html_of(audited)


def test_a_faulty_test_supports_nothing():
    assert "beats" in next(conclusion.supported(record()))
    leaky = record(checks=[check("entity-overlap")], findings=[finding("entity-overlap")])
    assert list(conclusion.supported(leaky)) == [
        "No claim about performance, until the test has been put right and repeated."
    ]
    assert "Nothing is shown for new patients" in " ".join(conclusion.conditions(leaky))


def test_the_conclusion_leaves_out_a_group_that_is_served_worse_even_if_that_is_waived():
    gap = finding("subgroup-gap", group={"ward": "b"}, waiver=WAIVER)
    audited = record(findings=[gap], checks=[check("subgroup-gap", "subgroups")])
    assert "do not hold where ward is “b”" in " ".join(conclusion.for_whom(audited))


def test_the_glossary_has_just_the_terms_that_are_used():
    html = '<p class="surrogate">Its recall at this threshold, for a whale.</p>'
    assert [term for term, _ in glossary(record(), html)] == ["Recall", "Threshold"]


def test_every_appendix_on_a_real_audit():
    test = scored().assign(sex=np.resize(["f", "m"], 2000), race=np.resize(["a", "a", "b", "b", "c"], 2000))
    sheet = {"test": {"source": "A <i>simulation</i>", "dictionary": {"p": "The **risk**"}}}
    keys = {"appendices": FRAMEWORKS, "categories": {"sex": "sex"}, "data": sheet, "decision": {"threshold": 0.3}}
    written = card(columns={"probability": "p", "sensitive": ["sex", "race"]}, **keys)
    html = html_of(auditor.audit(written, test=test, only=["data", "performance", "subgroups"]).record)
    ids, text = re.findall(r' id="([^"]+)"', html), words_of(html)
    assert len(ids) == len(set(ids)) and set(re.findall(r'href="#([^"]+)"', html)) <= set(ids)
    assert all(framework(name).edition in text for name in FRAMEWORKS) and "complian" not in text.lower()
    assert "ratios by sex ■ Measured" in text and "or ethnicity ● Missing categories.ethnicity" in text
    assert "Selection rates by sex" in text and "Overall accuracy ■ Measured" in text
    assert "A <i>simulation</i>" in text and "<strong>risk</strong>" in html and "Measured 2,000 cases" in text


@pytest.mark.parametrize(
    ("period", "state"), [(("2025-01-01", "2025-12-31"), "measured"), (("1", "12"), "missing"), (None, "missing")]
)
def test_dates_that_the_dossier_shows_are_not_called_missing(period, state):
    facts = {"source": "rows.csv", "rows": 8000, "has_outcomes": True}
    sets = {"train": facts | {"period": period}, "test": facts | {"period": ("2026-01-01", "2026-06-30")}}
    (dates,) = (clause for clause in framework("tripod_ai").clauses if clause.clause == "5b")
    assert evidence_for(record(study={"sets": sets}), dates).state == state
