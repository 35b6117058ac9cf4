from auditor.record.base import Interval
from auditor.report.documents import render
from auditor.sections.drift.chapter import compose
from auditor.sections.explanations.results import Explanations, Importance, PermutationImportance
from tests.sections.drift.customers import customers, drift_of


def test_shifts_are_ranked_by_reliance_where_it_is_known():
    test = customers(seed=2, spend=0.7)
    record = drift_of(train=customers(seed=1), test=test.assign(visits=test["visits"] + 3))
    assert [each.name for each in compose(record).values["columns"]] == ["visits", "spend", "plan"]

    losses = {"plan": 0.3, "spend": 0.2, "visits": 0.0}
    features = [
        PermutationImportance.model_construct(name=name, loss=Interval(value=v, low=v, high=v))
        for name, v in losses.items()
    ]
    explanations = Explanations.model_construct(importance=Importance.model_construct(features=features))
    record = record.replace(sections=record.sections.model_copy(update={"explanations": explanations}))
    chapter = compose(record)
    assert [each.name for each in chapter.values["columns"]] == ["spend", "visits", "plan"]
    assert "relies most on “spend”" in chapter.lead
    assert b"Reliance is how much worse" in render(record, ["html"]).files["dossier.html"]


def test_an_estimate_is_shown_with_its_assumption():
    later = customers(seed=3, start="2025-01-01").drop(columns="y")
    out = render(drift_of({"time": "seen"}, test=customers(), monitoring=later), ["html"])
    assert not out.problems
    assert b"turn out as they did in the test set" in out.files["dossier.html"]
