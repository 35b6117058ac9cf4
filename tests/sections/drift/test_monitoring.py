"""What is said of later data. All data is simulated."""

import numpy as np
import pandas as pd
import pytest

from auditor.record.base import Interval
from auditor.report.documents import render
from auditor.sections.calibration import chapter
from auditor.sections.drift import chapter as drift
from auditor.sections.explanations.results import Explanations, Importance, PermutationImportance
from tests.sections.drift.customers import FEATURES, customers, drift_of, with_outcomes
from tests.studies import card, check, findings, record_of


def later(rows=4000, factor=1.0, seed=7):
    table = customers(rows, seed, "2024-11-01", 120)
    return table.assign(p=(table["p"] / factor).clip(upper=1))


def limited(**ends):
    return {"monitoring": {"limits": [{"metric": "observed_expected", **ends}]}}


def test_a_crossed_limit_names_the_data_the_measure_its_value_and_the_limit():
    rows = later(20_000, 1.08)
    described = card(columns={"probability": "p", "features": FEATURES}, **limited(min=0.97, max=1.03))
    record = record_of(described, only=["calibration", "drift"], test=customers(), monitoring=rows)
    (found,), ratio = record.findings, rows["y"].sum() / rows["p"].sum()
    assert found.title == f"In the monitoring data, observed / expected is {ratio:.2f}, past its limit of 0.97 to 1.03"
    assert (found.severity, found.dataset) == ("medium", "monitoring")
    assert drift.compose(record).heading == found.title
    assert "not every result holds in the monitoring data" in chapter.compose(record).heading


def test_an_estimate_past_the_limit_within_chance_is_a_question():
    rows = later(500)
    record = drift_of(keys=limited(max=rows["y"].sum() / rows["p"].sum() - 0.01), test=customers(), monitoring=rows)
    assert [each.code for each in record.questions] == ["monitoring-limit"] and not record.findings
    assert drift.compose(record).heading == record.questions[0].title


@pytest.mark.parametrize("factor", [0.8, 1.0, 1.3])
@pytest.mark.parametrize(("task", "ideals"), [("binary", 1), ("regression", 2)])
def test_proposed_limits_hold_a_perfect_model(factor, task, ideals):
    record = drift_of(task=task, test=later(8000, factor))
    proposed = [(record.metrics[each.metric].ideal, each) for each in record.sections.drift.proposed.proposals]
    assert sum(ideal is not None for ideal, _ in proposed) == ideals
    for ideal, each in proposed:
        if ideal is not None:
            assert each.rollback[0] <= each.limits[0] < ideal < each.limits[1] <= each.rollback[1]
            assert each.limits[0] < each.tested < each.limits[1]


def test_an_earlier_rise_does_not_hide_a_fall_in_the_monitoring_set():
    test = customers(12_000)
    test = with_outcomes(test, strength=np.where(test["seen"] < "2024-03-01", 0.1, 1))
    rows = with_outcomes(later(3000), strength=0.5)
    (found,) = findings(drift_of({"time": "seen"}, test=test, monitoring=rows), "performance-change")
    assert (found.dataset, found.severity) == ("monitoring", "medium")


def test_performance_is_not_said_to_hold_on_a_few_later_cases():
    for seed in range(3):
        record = drift_of(test=customers(), monitoring=later(30, seed=seed))
        assert check(record, "performance-change").status == "inconclusive"


def test_a_shift_without_an_interval_is_not_ruled_out():
    shift = drift_of(test=customers(), monitoring=later()).sections.drift.predictions[0].shift
    assert shift.is_within(0.25) and not shift.model_copy(update={"psi": Interval()}).is_within(0.25)


def test_every_column_that_is_past_the_limit_has_a_finding():
    rows = later().assign(sex=np.resize(["female"] * 9 + ["male"], 4000), visits=lambda t: t["visits"] + 2)
    record = drift_of({"sensitive": ["sex"]}, test=customers(), monitoring=rows)
    past = {each.name for each in record.sections.drift.inputs[0].columns if each.is_past(0.25)}
    assert past == {"sex", "visits"} == {name for each in record.findings for name in each.columns}
    assert {each.dataset for each in record.findings} == {"monitoring"}


def test_a_steady_model_raises_nothing_on_later_data():
    described = card(columns={"probability": "p", "features": FEATURES, "time": "seen", "segments": ["plan"]})
    for seed in range(4):
        tables = {"test": customers(1500, seed), "monitoring": later(1500, seed=100 + seed)}
        assert not record_of(described, only=["data", "calibration", "drift"], **tables).findings


def test_seed_order_id_names_and_units_change_no_finding():
    tables = {"test": customers(), "monitoring": with_outcomes(customers(3000, 7, spend=0.8), strength=0.4)}

    def serious(change=lambda table: table, columns=None, keys=None):
        record = drift_of(columns, keys, **{role: change(table) for role, table in tables.items()})
        return {(each.code, each.severity, each.dataset) for each in record.findings if each.is_serious}

    expected = serious()
    assert {"covariate-shift", "performance-change"} <= {code for code, _, _ in expected}
    assert serious(lambda table: table[::-1], keys={"evaluation": {"seed": 3}}) == expected
    assert serious(lambda table: table.assign(row=pd.RangeIndex(len(table))), {"id": "row"}) == expected
    assert serious(lambda table: table.assign(cents=100 * table["spend"]), {"features": ["cents", "plan"]}) == expected


def test_shifts_are_ranked_by_reliance_where_it_is_known():
    test = customers(seed=2, spend=0.7)
    record = drift_of(train=customers(seed=1), test=test.assign(visits=test["visits"] + 3))
    assert [each.name for each in drift.compose(record).values["columns"]] == ["visits", "spend", "plan"]

    losses = {"plan": 0.3, "spend": 0.2, "visits": 0.0}
    features = [
        PermutationImportance.model_construct(name=name, loss=Interval(value=v, low=v, high=v))
        for name, v in losses.items()
    ]
    explanations = Explanations.model_construct(importance=Importance.model_construct(features=features))
    record = record.replace(sections=record.sections.model_copy(update={"explanations": explanations}))
    chapter = drift.compose(record)
    assert [each.name for each in chapter.values["columns"]] == ["spend", "visits", "plan"]
    assert "relies most on “spend”" in chapter.lead
    assert b"Reliance is how much worse" in render(record, ["html"]).files["dossier.html"]


def test_an_estimate_is_shown_with_its_assumption():
    later = customers(seed=3, start="2025-01-01").drop(columns="y")
    out = render(drift_of({"time": "seen"}, test=customers(), monitoring=later), ["html"])
    assert not out.problems
    assert b"turn out as they did in the test set" in out.files["dossier.html"]
