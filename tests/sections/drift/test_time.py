import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import auditor
from auditor.errors import InputError
from auditor.report.documents import render
from tests.sections.drift.customers import customers, drift_of, with_outcomes
from tests.studies import card, check, findings, record_of
from tests.tasks import simulated

TIMED = {"time": "seen", "sensitive": ["sex"]}
PLANTED = pd.Timestamp("2024-07-10")


def later(rows=4000, **changes):
    return customers(rows, 7, "2024-11-01", 120, **changes)


def days_off(record):
    """How far the change was placed from the planted one, and the length of a window."""
    window = record.sections.drift.over_time.windows[0]
    at = pd.Timestamp(record.sections.drift.changes[0].at)
    return abs(at - PLANTED), pd.Timestamp(window.end) - pd.Timestamp(window.start)


def test_each_window_has_the_metrics_of_its_rows():
    test = customers(4000)
    found = drift_of(TIMED, test=test).sections.drift.over_time
    series = {(each.metric, *each.group.values()): each.values for each in found.series}
    assert found.windows[1].start < found.windows[0].end
    for index, window in enumerate(found.windows):
        rows = test[test["seen"].between(window.start, window.end)]
        women = rows[rows["sex"] == "female"]
        assert window.n == len(rows)
        assert series["roc_auc",][index].value == pytest.approx(roc_auc_score(rows["y"], rows["p"]))
        assert series["recall", "female"][index].value == pytest.approx(recall_score(women["y"], women["p"] >= 0.5))


def test_windows_have_the_declared_length():
    record = drift_of(TIMED, {"monitoring": {"window_days": 60}}, test=customers())
    lengths = {pd.Timestamp(each.end) - pd.Timestamp(each.start) for each in record.sections.drift.over_time.windows}
    assert lengths == {pd.Timedelta(days=59)}


@pytest.mark.parametrize("seed", range(4))
def test_a_planted_change_of_relationship_is_located_within_one_window(seed):
    test = customers(8000, seed)
    record = drift_of(TIMED, test=with_outcomes(test, seed, np.where(test["seen"] < PLANTED, 1, 0.4)))
    off, window = days_off(record)
    cause = record.sections.drift.changes[0].cause
    assert off <= window
    assert (cause.relationship_changed, cause.inputs) == (True, [])
    assert findings(record, "performance-change")[0].severity == "medium"


@pytest.mark.parametrize("seed", range(3))
def test_a_change_in_the_mix_of_cases_is_told_apart(seed):
    test = customers(8000, seed)
    test["spend"] *= np.where(test["seen"] < PLANTED, 1, 0.4)
    record = drift_of(TIMED, test=with_outcomes(test, seed))
    off, window = days_off(record)
    cause = record.sections.drift.changes[0].cause
    assert off <= window
    assert (cause.relationship_changed, cause.inputs) == (False, ["spend"])
    assert findings(record, "performance-change")[0].severity == "low"


def test_a_fall_in_one_groups_recall_is_found():
    test = customers(12_000)
    test.loc[(test["seen"] >= PLANTED) & (test["sex"] == "male"), "p"] *= 0.6
    (found,) = findings(drift_of(TIMED, test=test), "performance-change")
    assert "recall (where sex is “male”)" in (found.title + found.message).lower()
    assert "“female”" not in found.message


def test_steady_performance_and_passing_shocks_raise_nothing():
    for seed in range(4):
        test, rng = customers(4000, seed), np.random.default_rng(seed)
        shocked = test["spend"] + rng.normal(0, 0.5, 60)[test["seen"].dt.day_of_year // 7] + rng.normal(size=len(test))
        assert not drift_of(TIMED, test=test).findings
        assert not drift_of(TIMED, task="regression", test=test.assign(p=test["spend"], y=shocked)).findings


def test_without_a_time_the_two_sets_are_compared():
    record = drift_of(test=customers(), monitoring=with_outcomes(later(), strength=0.3))
    assert findings(record, "performance-change")[0].title.startswith("In the monitoring set, ROC AUC is")


def test_a_group_that_subtraction_would_expose_is_not_followed():
    test = customers(4000)
    test.loc[:39, "sex"] = "other"
    series = drift_of(TIMED, test=test).sections.drift.over_time.series
    assert len([each for each in series if each.group]) == 1


def test_the_estimate_matches_the_outcomes_that_were_held_back():
    hidden = later(20_000, spend=0.8)
    record = drift_of(TIMED, test=customers(20_000), monitoring=hidden.drop(columns="y"))
    estimated, flagged = record.sections.drift.pending.overall, hidden["p"] >= 0.5
    assert estimated["recall"].value == pytest.approx(recall_score(hidden["y"], flagged), abs=0.015)
    assert estimated["precision"].value == pytest.approx(precision_score(hidden["y"], flagged), abs=0.015)
    assert estimated["roc_auc"].value == pytest.approx(roc_auc_score(hidden["y"], hidden["p"]), abs=0.015)
    assert record.measure("recall", dataset="monitoring") is None
    assert record.measure("selection_rate", dataset="monitoring").value == pytest.approx(flagged.mean())


def test_known_outcomes_are_measured_and_the_others_estimated():
    rows = later()
    known = rows[rows["seen"] < "2025-02-01"]
    record = drift_of(TIMED, test=customers(), monitoring=rows.assign(y=known["y"]))
    measured = record.measure("roc_auc", dataset="monitoring")
    assert (measured.n, measured.value) == (len(known), pytest.approx(roc_auc_score(known["y"], known["p"])))
    assert record.sections.drift.pending.n == len(rows) - len(known)
    assert record.sections.drift.inputs[0].rows == record.measure("selection_rate", dataset="monitoring").n == len(rows)


def test_limits_are_held_to_the_whole_set_and_to_runs_of_windows():
    rows = later(6000)
    rows = with_outcomes(rows, strength=np.where(rows["seen"] < "2025-01-25", 1, 0))
    limits = [{"metric": "roc_auc", "min": 0.65}, {"psi": 0.25}, {"metric": "recall", "min": 0.9, "by": "sex"}]
    rollback = [{"metric": "roc_auc", "min": 0.65, "windows": runs} for runs in (2, 4)]
    record = drift_of(
        TIMED, {"monitoring": {"limits": limits, "rollback": rollback}}, test=customers(), monitoring=rows
    )
    results = record.sections.drift.limits
    assert [each.status for each in results] == ["not_met", "met", "not_met", "not_met", "met"]
    assert results[0].window.start >= "2025-01-25"
    assert [each.severity for each in findings(record, "monitoring-limit")] == ["high", "medium", "medium"]
    assert record.sections.drift.proposed is None
    assert not render(record, ["html"]).problems


def test_a_limit_without_outcomes_is_not_called_kept():
    keys = {"monitoring": {"limits": {"metric": "roc_auc", "min": 0.6}}}
    record = drift_of(keys=keys, test=customers(), monitoring=later().drop(columns="y"))
    assert check(record, "monitoring-limit").status == "inconclusive"


@pytest.mark.parametrize("limit", [{"metric": "recall"}, {"psi": 0.2, "min": 0}, {"metric": "recal", "min": 0.5}, {}])
def test_a_limit_that_says_nothing_clear_is_refused(limit):
    with pytest.raises(InputError, match="monitoring"):
        auditor.audit(card(columns={"probability": "p"}, monitoring={"limits": [limit]}), test=customers(100))


def test_proposed_limits_hold_most_later_batches_of_a_steady_model():
    found = drift_of(TIMED, test=customers(8000)).sections.drift.proposed
    auc = found.proposals[0]
    batches = [customers(found.rows, seed) for seed in range(1, 101)]
    values = np.array([roc_auc_score(batch["y"], batch["p"]) for batch in batches])
    assert auc.rollback[0] < auc.limits[0] < auc.tested
    assert np.mean(values < auc.limits[0]) < 0.1
    assert auc.tested - auc.limits[0] < 4 * values.std()


@pytest.mark.parametrize("make", [simulated.forecast, simulated.ranking])
@pytest.mark.parametrize("model", [False, True])
def test_sound_forecasts_and_rankings_raise_nothing(make, model):
    described, inputs = make(model=model)
    record = record_of(described, only=["drift"], **inputs)
    assert not record.findings
    assert not render(record, ["html"]).problems


def test_a_forecasts_inputs_may_follow_the_seasons_but_not_go_blank():
    described, inputs = simulated.forecast(200)
    described["columns"]["features"] = ["price"]
    price = inputs["test"]["price"]
    for changed, severity in [(price + 0.2, "low"), (price[::2], "medium"), (price * 100, "medium")]:
        record = record_of(described, only=["drift"], **inputs | {"test": inputs["test"].assign(price=changed)})
        assert [each.severity for each in record.findings] == [severity]


def test_a_limit_that_the_newest_window_seems_to_cross_is_not_called_kept():
    rows = later(6000)
    rows = with_outcomes(rows, strength=np.where(rows["seen"] < "2025-02-01", 1, 0.5))
    newest = drift_of(TIMED, test=customers(), monitoring=rows).sections.drift.over_time.series[0].values[-1]
    keys = {"monitoring": {"rollback": {"metric": "roc_auc", "min": newest.value + 0.01}}}
    record = drift_of(TIMED, keys, test=customers(), monitoring=rows)
    assert record.measure("roc_auc", dataset="monitoring").low > newest.value + 0.01
    assert check(record, "monitoring-limit").status == "inconclusive"
