"""Headings and sentences, on records that are written to bring each one out."""

import pytest

from auditor.report.chapters.conclusion import strengths
from auditor.report.dossier import glossary
from auditor.report.prose import sentences
from auditor.sections.errors import chapter as errors
from auditor.sections.explanations import chapter as explanations
from auditor.sections.subgroups import chapter as subgroups
from auditor.sections.subgroups.figures import overview
from auditor.sections.validation import chapter as design
from tests.report.records import METRICS, check, finding, measure, record


def interval(value, half=0.01):
    return {"value": value, "low": value - half, "high": value + half}


def test_a_slight_leak_is_not_called_none():
    passed = [check(code, status="passed") for code in ("trained-on-test", "target-leakage")]
    assert design.compose(record(checks=passed)).heading.startswith("None of the two kinds of leak")
    slight = record(checks=[*passed, check("duplicate-rows")], findings=[finding("duplicate-rows", "low")])
    assert design.compose(slight).heading == "No serious leak was found"


@pytest.mark.parametrize(("status", "said"), [("passed", "In none did"), ("inconclusive", "could not rule that out")])
def test_a_search_that_settled_nothing_says_so(status, said):
    breakdowns = {"measure": "error rate", "is_share": True, "overall": interval(0.25), "breakdowns": []}
    counts = {"searched": 90, "search_rows": 50, "held_back_rows": 50}
    slices = {"measure": "error rate", "knows_uncertainty": True, "slices": []} | counts
    sections = {"errors": {"breakdowns": breakdowns, "slices": slices}}
    lead = errors.compose(record(sections=sections, checks=[check("weak-slice", "errors", status)])).lead
    assert "the error rate is 25% (24% to 26%)" in lead and said in lead


def test_a_direction_that_fails_is_told_when_none_holds():
    importance = {"features": [{"name": "age", "loss": interval(0.1)}]}
    effects = {"rows": 400, "features": [], "expectations": [{"name": "age", "direction": "increasing"}]}
    sections = {"explanations": {"importance": importance, "effects": effects}}
    checks, findings = [check("not-monotonic", "explanations")], [finding("not-monotonic", columns=["age"])]
    chapter = explanations.compose(record(sections=sections, checks=checks, findings=findings))
    assert chapter.values["shape"] == ["The output moves against the declared direction with “age”."]


def test_a_loss_that_cannot_be_estimated_is_not_read_as_none():
    features = [{"name": name, "loss": {}, "moved": moved} for name, moved in (("age", 0.2), ("weight", 0.8))]
    sections = {"explanations": {"importance": {"features": features, "metric": "roc_auc"}}}
    chapter = explanations.compose(record(sections=sections))
    assert chapter.heading == "What each feature is worth could not be measured"
    assert "Shuffling “weight” moves the output most, by 0.80 standard deviations." in chapter.lead


def test_without_outcomes_no_group_is_said_to_be_served_well():
    found = {"by_group": {"breakdowns": [{"columns": ["sex"], "groups": []}]}}
    found["gaps"] = {"metric": "recall", "comparisons": 2, "gaps": []}
    parts = {"sections": {"subgroups": found}, "checks": [check("subgroup-gap", "subgroups", "passed")]}
    pending = record(study={"sets": {"test": {"source": "test.csv", "rows": 900, "has_outcomes": False}}}, **parts)
    assert subgroups.compose(pending).heading == "How well each group is served is not known yet"
    assert not strengths(pending) and "no declared group served" in strengths(record(**parts))


@pytest.mark.parametrize(("reading", "notes"), [("material", ["The base rates differ."]), ("small", [])])
def test_criteria_are_said_to_conflict_only_where_they_do_not_all_hold(reading, notes):
    parity = {"metric": "recall", "own": interval(0.6), "reference": interval(0.5), "reading": reading}
    parity |= {"difference": interval(0.1), "ratio": interval(1.2)}
    pair = {"group": {"sex": "a"}, "reference": {"sex": "b"}, "parities": [parity], "base_rates": parity}
    pair["criteria"] = {"equal_opportunity": reading}
    found = {"by_group": {"breakdowns": []}, "criteria": {"pairs": [pair]}}
    audited = record({"columns": {"target": "back", "sensitive": ["sex"]}}, sections={"subgroups": found})
    assert [note.point for note in subgroups.compose(audited).values["pairs"][0].notes] == notes


@pytest.mark.parametrize(("high", "edge"), [(4e7, 10), (6, None)])
def test_one_vast_interval_does_not_flatten_the_other_groups(high, edge):
    groups = [{"group": {"zip": name}, "rows": 10} for name in "ab"]
    rows = [measure("observed_expected", 1, group={"zip": "a"})]
    rows += [measure("observed_expected", 2, group={"zip": "b"}, high=high)]
    found = {"by_group": {"breakdowns": [{"columns": ["zip"], "groups": groups}]}}
    metrics = METRICS | {"observed_expected": {"name": "observed_expected", "label": "O / E", "meaning": "A ratio."}}
    audited = record(metrics=metrics, measures=rows, comparisons=[], sections={"subgroups": found})
    figure = overview(audited, audited.sections.subgroups.by_group.breakdowns)
    assert figure.chart.panels[0].axis.limits == (None, edge) and ("right edge" in figure.caption) == bool(edge)


def test_a_sentence_may_end_on_a_short_number_and_not_on_an_initial():
    assert sentences("It is 0.5. It was 0. See J. Doe, e.g. Here.") == [
        "It is 0.5.",
        "It was 0.",
        "See J. Doe, e.g. Here.",
    ]


def test_the_glossary_explains_a_macro_average_once():
    macro = METRICS["recall"] | {"label": "macro recall", "meaning": "The share found. Each class counts alike."}
    terms = dict(glossary(record(metrics={"recall": macro}, measures=[measure("recall", 0.6)]), "Macro recall"))
    assert terms["Macro recall"] == "The share found." and "Macro" in terms
