"""The differences of measures, against simulations with a known truth and against DeLong's formula."""

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import rankdata

from auditor.compare.changes import compare, failures
from auditor.compare.conclusion import main_changes
from tests.compare.versions import CARD, equal_pairs, measured, row_of, version
from tests.report import records
from tests.studies import card, record_of
from tests.tasks import simulated


def delong_width(old, new):
    events = old["y"].to_numpy() == 1
    variance = 0
    for side in (events, ~events):
        placed = [(rankdata(table["p"])[side] - rankdata(table["p"][side])) / (~side).sum() for table in (old, new)]
        variance += np.var(placed[1] - placed[0], ddof=1) / side.sum()
    return 2 * 1.96 * variance**0.5


def test_equally_good_models_are_seldom_told_apart():
    diffs = list(equal_pairs(60))
    for paired in (True, False):
        alike = [changes for changes in diffs if changes.paired == paired]
        assert len(alike) == 60
        assert sum(bool(failures(changes, "high")) for changes in alike) <= 3
        rows = [row for changes in alike for row in changes.measures if row.paired == paired and row.metric != "ece"]
        assert 0.93 <= np.mean([row.low <= 0 <= row.high for row in rows]) <= 0.97


def test_a_paired_interval_is_delongs_in_any_row_order():
    old, new = version(0.5, rows=5000), version(0.1, model=1, rows=5000)
    changes = compare([measured(old), measured(new.sample(frac=1, random_state=0))])
    row = row_of(changes, "roc_auc")
    assert changes.paired and row.paired and (row.change, row.material) == ("better", True)
    assert row.high - row.low == pytest.approx(delong_width(old, new), rel=0.15)
    assert row_of(changes, "brier").change == "better" and row_of(changes, "brier").difference < 0


def test_the_same_audit_is_unclear_in_every_row_whatever_the_order():
    table = version()
    changes = compare([measured(table), measured(table[::-1])])
    assert {(row.change, row.difference) for row in changes.measures} == {("unclear", 0)}
    assert changes.conclusion.headline == "No material change in performance was found"


def classes():
    table = version().assign(y=lambda rows: rows["area"], p=lambda rows: rows["area"].mask(rows["p"] > 0.5, "city"))
    return card("multiclass", {"prediction": "p"}), {"test": table}


@pytest.mark.parametrize("make", [simulated.forecast, simulated.ranking, classes])
def test_other_tasks_are_compared(make):
    study, inputs = make()
    record = record_of(study, **inputs)
    changes = compare([record, record])
    assert changes.paired and {row.change for row in changes.measures} == {"unclear"}
    assert "stayed at" in changes.conclusion.text


def test_a_group_that_lost_leads_although_the_average_gained():
    changes = compare([measured(version(0.9, rows=8000)), measured(version(0.1, rural_noise=2, model=1, rows=8000))])
    assert changes.conclusion.headline == "Better overall, but worse where area is “rural”"
    assert changes.conclusion.sentences[0].startswith("ROC AUC where area is “rural” fell")


def test_groups_that_only_moved_with_the_whole_are_not_told_again():
    changes = compare([measured(version(0.1, rows=8000)), measured(version(1, model=1, rows=8000))])
    assert row_of(changes, "roc_auc", area="city").material
    assert [(row.metric, row.group) for row in main_changes(changes.measures, changes.key_metrics, "worse")] == [
        ("roc_auc", {})
    ]


def test_an_intersection_is_told_only_where_it_fell_further_than_its_wider_group():
    def audit(*values):
        groups = [{"sex": "f"}, *({"sex": sex, "area": area} for sex, area in (("f", "a"), ("f", "b"), ("m", "a")))]
        rows = [records.measure("roc_auc", value, group=group) for value, group in zip(values, groups, strict=True)]
        return records.record(measures=rows)

    changes = compare([audit(0.8, 0.8, 0.8, 0.8), audit(0.7, 0.7, 0.5, 0.7)])
    told = {" ".join(row.group.values()) for row in main_changes(changes.measures, changes.key_metrics, "worse")}
    assert told == {"f", "f b", "m a"}


def test_a_real_change_can_be_too_small_to_matter():
    changes = compare([measured(version(0, rows=30_000)), measured(version(0.12, rows=30_000))])
    row = row_of(changes, "roc_auc")
    assert (row.change, row.material) == ("worse", False) and -0.01 < row.difference < 0


@pytest.mark.parametrize(("old", "new", "change"), [(0, 0.6, "worse"), (-0.6, 0, "better"), (-0.3, 0.3, "changed")])
def test_a_metric_with_an_ideal_is_better_when_nearer_to_it(old, new, change):
    table = version(0, rows=5000)
    changes = compare([measured(table.assign(p=expit(logit(table["p"]) + shift))) for shift in (old, new)])
    assert row_of(changes, "calibration_intercept").change == change
    assert row_of(changes, "selection_rate").change == "changed"


def test_a_lower_confidence_level_does_not_narrow_the_diff():
    old, new = measured(version()), version(cases=1)
    usual, lower = (compare([old, measured(new, CARD | {"evaluation": {"confidence": c}})]) for c in (0.95, 0.8))
    assert lower.confidence == 0.95
    assert row_of(lower, "brier").high == pytest.approx(row_of(usual, "brier").high, abs=2e-4)


def test_an_error_is_judged_in_any_unit():
    rng = np.random.default_rng(0)
    y, error = rng.normal(size=(2, 2000))
    for unit in (1e-4, 1e6):
        tables = [version().assign(y=unit * y, p=unit * (y + size * error)) for size in (1, 1.005, 1.2)]
        first, *others = (record_of(card("regression", {"prediction": "p"}), test=table) for table in tables)
        assert [row_of(compare([first, other]), "rmse").material for other in others] == [False, True]


def test_a_withheld_value_and_a_baseline_conclude_nothing():
    withheld = {"metric": "roc_auc", "group": {"sex": "x"}, "n": 4, "reason": "Withheld."}
    old = records.record(measures=[records.measure("roc_auc", 0.9, subject="rule"), withheld])
    changes = compare([old, records.record(measures=[records.measure("roc_auc", 0.6, subject="rule"), withheld])])
    assert [(row.change, row.material) for row in changes.measures] == [("worse", False), ("unclear", False)]
    assert changes.measures[1].reason == "Withheld."


@pytest.mark.parametrize(
    ("scenario", "metric", "value", "material"),
    [
        ("Noise", "roc_auc", 0.6, True),
        ("Noise", "roc_auc", 0.755, False),
        ("Noise", "recall", 0.6, False),
        ("Outage", "recall", 0.755, True),
    ],
)
def test_a_built_in_scenario_needs_a_larger_loss_than_a_declared_one(scenario, metric, value, material):
    declared = {"stress": {"scenarios": [{"name": "Outage", "kind": "missing"}]}}
    rows = (records.measure(metric, each, scenario=scenario) for each in (0.8, value))
    (row,) = compare([records.record(declared, measures=[each]) for each in rows]).measures
    assert (row.change, row.material) == ("worse", material)
