import pytest

from auditor.sections.stress import chapter as stress
from tests.report.records import record


def interval(value, half=0.01):
    return {"value": value, "low": value - half, "high": value + half}


def scenario(name, change, half=0.01, kind="noise", declared=False):
    shift = {"metric": "roc_auc", "before": 0.76, "change": interval(change, half)}
    level = {"name": name, "magnitude": 1, "label": "1 SD", "shifts": [shift]}
    words = {"perturbation": "Noise is added.", "recovery": "Measure again.", "recovery_declared": False}
    return {"name": name, "kind": kind, "declared": declared, "levels": [level]} | words


@pytest.mark.parametrize(
    ("outcomes", "heading"),
    [
        ([scenario("b", -0.1, declared=True)], "The scenario “b” could take ROC AUC from 0.76 to 0.66"),
        (
            [scenario("a", -0.05), scenario("b", -0.1, kind="source")],
            "A failed source of data could take ROC AUC from 0.76 to 0.66",
        ),
        (
            [scenario("a", -0.05), scenario("b", -0.1, 0.2)],
            "Errors of measurement could take ROC AUC from 0.76 to 0.71",
        ),
        ([scenario("a", -0.03)], "The clearest loss under stress is slight: ROC AUC from 0.76 to 0.73"),
        ([scenario("a", 0.05)], "No scenario clearly worsens ROC AUC"),
        ([scenario("a", 0), scenario("b", -0.1, kind="extreme")], "No plausible scenario clearly worsens ROC AUC"),
        ([scenario("a", 0, declared=True), scenario("b", -0.1)], "No declared scenario clearly worsens ROC AUC"),
    ],
)
def test_the_stress_heading_names_a_clear_loss_and_never_a_gain(outcomes, heading):
    sections = {"stress": {"scenarios": {"rows": 8000, "outcomes": outcomes}}}
    assert stress.compose(record(sections=sections)).heading == heading


def test_a_failed_source_is_not_described_by_its_own_rationale():
    words = {"perturbation": "Features from one source fail together. They read zero.", "features": ["age"]}
    found = {"rows": 8000, "outcomes": [scenario("Source zero", -0.1, kind="source") | words]}
    (detail,) = stress.compose(record(sections={"stress": {"scenarios": found}})).values["details"]
    assert detail.what == "The values of age read zero."


@pytest.mark.parametrize(("study", "listed"), [({}, "abcd"), ({"task": "regression", "classes": []}, "cd")])
def test_only_scenarios_with_a_meaning_for_the_task_are_listed_as_not_run(study, listed):
    reasons = {"Rarer outcome": "a", "Manipulation": "b", "Delayed values": "c", "Commoner outcome": "d"}
    skipped = [{"name": name, "declared": why == "d", "reason": why} for name, why in reasons.items()]
    found = {"rows": 8000, "outcomes": [], "skipped": skipped}
    chapter = stress.compose(record(study=study, sections={"stress": {"scenarios": found}}))
    assert [line[-1] for line in chapter.values["skipped"]] == list(listed)
