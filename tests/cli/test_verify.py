import json

import numpy as np
import pandas as pd
import pytest
import yaml

from auditor.compare.verification import verification
from tests.command import auditor
from tests.report import records
from tests.studies import card, record_of, scored

CARD = card(columns={"probability": "p"}, data={"test": "test.csv"}, requirements=[{"metric": "recall", "min": 0.9}])


@pytest.fixture
def filed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scored(400).to_csv("test.csv", index=False)
    (tmp_path / "card.yaml").write_text(yaml.safe_dump(CARD))
    (tmp_path / "policy.yaml").write_text("requirements: [{metric: brier, max: 0.3}]")
    assert auditor("run", "card.yaml", "--policy", "policy.yaml", "--skip", "errors", "--format", "json").status == 0
    return tmp_path


def test_the_audited_inputs_verify_on_a_later_day_and_with_new_comments(filed, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "4000000000")
    (filed / "card.yaml").write_text("# Checked.\n" + yaml.safe_dump(CARD, sort_keys=False))
    run = auditor("verify", "audit", "card.yaml")
    assert run.status == 0 and run.out.startswith("Verified")


def test_changed_data_is_named(filed):
    scored(400)[1:].to_csv("test.csv", index=False)
    run = auditor("verify", "audit", "card.yaml")
    assert run.status == 1 and "Not the audited ones: test." in run.out and "rows: 400 in the audit, 399 now" in run.out


def test_a_changed_card_is_named_by_its_key(filed):
    (filed / "card.yaml").write_text(yaml.safe_dump(CARD | {"decision": {"threshold": 0.3}}))
    run = auditor("verify", "audit", "card.yaml")
    assert run.status == 1 and "decision.threshold" in run.out


@pytest.mark.parametrize(("part", "said"), [("measures", "roc_auc"), ("findings", "requirement-not-met")])
def test_a_record_that_was_edited_is_found_out(filed, part, said):
    record = json.loads((filed / "audit/audit.json").read_text())
    if part == "measures":
        next(row for row in record["measures"] if (row["metric"], row["subject"]) == ("roc_auc", "model"))["value"] += (
            0.001
        )
    else:
        record["findings"] = []
    (filed / "audit/audit.json").write_text(json.dumps(record))
    run = auditor("verify", "audit", "card.yaml")
    assert run.status == 1 and "They are the audited ones" in run.out and said in run.out


def test_a_set_that_was_read_in_other_partitions_verifies(filed):
    record = json.loads((filed / "audit/audit.json").read_text())
    record["study"]["sets"]["test"]["partitions"] = 3
    (filed / "audit/audit.json").write_text(json.dumps(record))
    assert auditor("verify", "audit", "card.yaml").status == 0


def test_either_of_two_groups_may_be_named_as_the_easier_to_tell():
    def naming(sex, auc=0.7):
        recovery = {"group": {"sex": sex}, "is_feature": False, "auc": {"value": auc}, "features": [], "proxies": []}
        return records.record(sections={"subgroups": {"proxies": {"rows": 500, "recoveries": [recovery]}}})

    assert verification(naming("f"), naming("m")).holds
    assert not verification(naming("f"), naming("m", 0.8)).holds


def test_an_edit_is_found_out_where_the_outcome_comes_in_tiny_numbers():
    actual, error = np.random.default_rng(0).normal(size=(2, 300)) * 1e-8
    test = pd.DataFrame({"y": actual, "p": actual + error / 2})
    fresh = record_of(card("regression", {"prediction": "p"}), test=test)
    halved = [row.with_numbers(value=row.value / 2) if row is fresh.measure("mae") else row for row in fresh.measures]
    assert verification(fresh, fresh).holds and not verification(fresh.replace(measures=halved), fresh).holds
