import json
import re
import shutil
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from pypdf import PdfReader, PdfWriter
from pypdf.annotations import FreeText

from auditor import Audit, verify
from auditor.api.verifying import _check_file
from auditor.compare.verification import DocumentComparison, against_record, against_rendered, verification
from auditor.record.storage import load_record
from auditor.report.documents import dossier, model_card
from tests.command import auditor
from tests.report import records
from tests.studies import card, record_of, scored

RELEASED = Path(__file__).parents[1] / "record/stored/format-1"
CARD = card(columns={"probability": "p"}, data={"test": "test.csv"}, requirements=[{"metric": "recall", "min": 0.9}])


@pytest.fixture
def filed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scored(400).to_csv("test.csv", index=False)
    (tmp_path / "card.yaml").write_text(yaml.safe_dump(CARD))
    (tmp_path / "policy.yaml").write_text("requirements: [{metric: brier, max: 0.3}]")
    assert (
        auditor("run", "card.yaml", "--policy", "policy.yaml", "--only", "performance", "--format", "json").status == 0
    )
    return tmp_path


def test_the_audited_inputs_verify_on_a_later_day_and_with_new_comments(filed, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "4000000000")
    (filed / "card.yaml").write_text("# Checked.\n" + yaml.safe_dump(CARD, sort_keys=False))
    run = auditor("verify", "audit", "card.yaml")
    assert run.status == 0 and run.out.startswith("Verified")
    assert all(each in run.out.partition("Not compared")[2] for each in ("The date", "The policy", "calibration"))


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


WAIVER = {"code": "requirement-not-met", "reason": "Agreed.", "owner": "Model risk", "expires": "2099-01-01"}
QUESTION = {"code": "target-leakage", "title": "Is it known?", "message": "", "answered_by": "columns.features"}
EDITS = {
    "waived|waiver": lambda record: record["findings"][0].update(waiver=WAIVER),
    "policy.digest": lambda record: record["policy"]["rules"].update(waivers=[WAIVER | {"code": "overfitting"}]),
    "findings": lambda record: record.update(findings=[]),
    "severity|low": lambda record: record["findings"][0].update(severity="low"),
    "findings.*sex": lambda record: record["findings"][0].update(group={"sex": "f"}),
    "conclusion.status": lambda record: record["conclusion"].update(status="clear"),
    "questions": lambda record: record.update(questions=[QUESTION]),
    "requirements": lambda record: record["requirements"].pop(),
    "provenance.seed": lambda record: record["provenance"].update(seed=7),
    "replicates": lambda record: next(m for m in record["measures"] if m["replicates"])["replicates"].update(step=1),
    "approved": lambda record: record.update(approved=True),
}


def verify_edited(edit, version=None):
    record = json.loads(Path("audit/audit.json").read_text())
    edit(record)
    record["provenance"]["version"] = version or record["provenance"]["version"]
    Path("edited.json").write_text(json.dumps(record))
    return auditor("verify", "edited.json", "card.yaml")


@pytest.mark.parametrize("version", [None, "0.0.1"])
def test_no_edit_to_a_verdict_passes_under_any_version_number(filed, version):
    for said, edit in EDITS.items():
        run = verify_edited(edit, version)
        assert run.status == 1 and re.search(said, run.out), said


def test_only_another_release_may_use_other_words_and_measure_less(filed):
    def edit(record):
        record["findings"][0]["message"] = "Other words."
        record["measures"] = [row for row in record["measures"] if row["metric"] != "mcc"]
        del record["conclusion"]

    assert verify_edited(edit).status == 1
    run = verify_edited(edit, "0.0.1")
    assert run.status == 0 and "wording, which is that of auditor 0.0.1" in run.out and "measures[mcc" in run.out


def test_a_waiver_is_judged_as_on_the_day_and_against_the_policy_that_is_given(filed, monkeypatch):
    Path("lenient.yaml").write_text(yaml.safe_dump({"waivers": [WAIVER]}))
    auditor("run", "card.yaml", "--policy", "lenient.yaml", "--only", "performance", "--format", "json")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "5000000000")
    assert auditor("verify", "audit", "card.yaml", "--policy", "lenient.yaml").status == 0
    assert auditor("verify", "audit", "card.yaml", "--policy", "policy.yaml").status == 1


def test_every_document_in_a_folder_is_checked(filed):
    Audit(load_record(Path("audit"))).save("audit", "html,json")
    Audit(records.record()).save("other", "html")
    shutil.copy(RELEASED / "dossier.pdf", "audit/copy.pdf")
    shutil.copy("other/model-card.html", "audit")
    Path("audit/notes.html").write_text("Mine.")
    found = verify("audit", "card.yaml")
    assert [each.partition(":")[0] for each in found.documents] == ["copy.pdf", "model-card.html"]
    assert not found.holds and len(found.checked) == 3 and "notes.html" in found.not_compared[-1]


def edited_pdf(pdf, edit):
    edit(writer := PdfWriter(clone_from=BytesIO(pdf)))
    writer.write(out := BytesIO())
    return out.getvalue()


def test_a_pdf_is_compared_by_its_pages():
    def replace_first(writer):
        writer.insert_page(PdfReader(RELEASED / "dossier.pdf").pages[0], 0)
        writer.remove_page(1)

    record = records.record(findings=[records.finding("overfitting", title="It has learnt its rows")])
    pdf = model_card(record, ["pdf"], None, None).files["model-card.pdf"]
    note = FreeText(text="Approved", rect=(50, 550, 200, 650))
    assert against_rendered(edited_pdf(pdf, lambda writer: None), pdf) == DocumentComparison()
    assert "page 1 says" in against_rendered(edited_pdf(pdf, replace_first), pdf).differences[0]
    assert "annotations" in against_rendered(edited_pdf(pdf, lambda w: w.add_annotation(0, note)), pdf).differences[0]
    assert "pages" in against_rendered(edited_pdf(pdf, lambda writer: writer.add_blank_page()), pdf).differences[0]


def test_another_releases_pdf_must_show_its_own_record():
    pdf, record = (RELEASED / "dossier.pdf").read_bytes(), load_record(RELEASED / "dossier.pdf")
    outcome = against_record(pdf, record, is_dossier=True)
    assert outcome.not_compared and not outcome.differences
    other = dossier(records.record(), ["html"], None, None).files["dossier.html"]
    assert against_record(other, record, is_dossier=True).differences


def test_a_page_that_cannot_be_rendered_again_must_show_its_conclusion(filed):
    record = load_record(Path("audit"))
    page = dossier(record, ["html"], None, None).files["dossier.html"]
    assert not against_record(page, record, is_dossier=True).differences
    softened = page.replace(record.conclusion.headline.encode(), b"No serious fault was found")
    assert "the conclusion" in against_record(softened, record, is_dossier=True).differences[0]


def test_a_released_record_holds_no_unknown_keys():
    path = RELEASED / "audit.json"
    assert _check_file(path, path.name, load_record(path), None) == DocumentComparison()
