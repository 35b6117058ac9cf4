"""Cards that are guessed for a time to an event, and tables that only look like one."""

import numpy as np
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

import auditor
from auditor.card.read import read_card
from auditor.init import write_card
from tests.tasks.test_survival import followed, outcomes


def guessed(folder, table):
    table.to_csv(folder / "test.csv", index=False)
    summary = write_card(folder / "card.yaml", test=folder / "test.csv")
    return read_card(folder / "card.yaml").card, summary


def patients(**names):
    table = followed(deaths=0.08)[["x", "y", "years", "p"]]
    return table.assign(y=np.array(["censored", "relapsed", "died"])[table["y"]]).rename(
        columns={"y": "status"} | names
    )


def test_the_event_its_rivals_and_the_horizon_are_found(tmp_path):
    card, _ = guessed(tmp_path, patients(p="risk_60m"))
    named = card.columns
    assert (card.task, named.target, named.duration, named.probability) == ("survival", "status", "years", "risk_60m")
    assert (named.positive, named.competing, card.evaluation.horizon) == ("relapsed", ["died"], 5)
    assert not auditor.audit(tmp_path / "card.yaml", only=["performance", "calibration"]).record.findings


def test_the_horizon_of_a_stored_risk_is_asked_for(tmp_path):
    card, summary = guessed(tmp_path, patients(p="risk"))
    assert card.task == "survival" and card.evaluation.horizon is None and "By which time is 'risk'" in summary


def test_a_chance_of_survival_is_read_as_a_reversed_score(tmp_path):
    table = followed()[["y", "years", "p"]].assign(p=lambda rows: 1 - rows["p"])
    named = guessed(tmp_path, table.rename(columns={"y": "event", "p": "prob"}))[0].columns
    assert (named.positive, named.probability, named.score, named.score_direction) == ("1", None, "prob", "lower")


def test_a_duration_that_is_a_feature_leaves_the_task_binary(tmp_path):
    table = followed(longest=1e6).assign(
        status=lambda rows: 1 * (rows["years"] < 5), duration=lambda rows: rows["entered"]
    )
    assert guessed(tmp_path, table[["status", "duration", "p"]])[0].task == "binary"


def test_scikit_survival_needs_no_card():
    train, test = followed(400, 1), followed(400)
    model = CoxPHSurvivalAnalysis().fit(train[["x", "z"]], outcomes(train))
    for x in (test[["x", "z"]], test[["x", "z"]].to_numpy()):
        record = auditor.audit(model=model, test=(x, outcomes(test)), only=["performance"]).record
        assert record.horizon == "time 5" and record.study.features == ["x", "z"]
        assert record.measure("concordance").value > 0.68


def test_lifelines_names_its_own_columns():
    table = followed(400).rename(columns={"years": "weeks_out", "y": "back"})
    model = pytest.importorskip("lifelines").CoxPHFitter().fit(table, "weeks_out", "back", formula="x + ward")
    named = auditor.audit(model=model, test=table, only=["performance"]).record.card.columns
    assert (named.target, named.duration) == ("back", "weeks_out")
