"""The inventory, from records that are written by hand."""

import json
from datetime import date
from pathlib import Path

import pytest
from pypdf import PdfReader, PdfWriter
from typer.testing import CliRunner

import auditor
from auditor.cli import app
from auditor.record.storage import _only_attachment, to_json
from auditor.report.rendered import in_formats
from tests.report.records import check, finding, measure, record

pytestmark = pytest.mark.any_versions


@pytest.fixture(autouse=True)
def on_1_october_2026(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1790812800")


def filed(name, version="1", day="2026-07-01", auc=0.76, rules=None, target="back", **parts):
    card = {"model": {"name": name, "version": version}, "risk_tier": "2", "columns": {"target": target}}
    policy = rules and {"rules": rules, "digest": "ab", "first_requirement": 0, "opinion": rules.get("opinion")}
    made = record(card, measures=[measure("roc_auc", auc)], comparisons=[], policy=policy, **parts)
    provenance = made.provenance.model_copy(update={"created": date.fromisoformat(day)})
    return auditor.Audit(made.replace(provenance=provenance))


def entry(id, due, **keys):
    return {"id": id, "title": "Overrides are not logged", "severity": "medium", "due": due} | keys


def waiver(expires):
    return {"code": "overfitting", "reason": "Known.", "owner": "Risk", "expires": expires}


def test_those_that_need_attention_come_first():
    register = [entry("V-1", "2026-10-01"), entry("V-2", "2026-09-30"), entry("V-3", "2026-01-01", status="closed")]
    ends = ["2026-06-30", "2026-09-30", "2026-12-30", "2026-12-31"]
    found = auditor.inventory(
        filed("A quiet one"),
        [filed("Falling", day="2026-01-01"), filed("Falling", "2", auc=0.66)],
        filed("Waived", rules={"waivers": [waiver(each) | {"about": each} for each in ends]}),
        filed("Late", rules={"findings": register}),
        filed("Qualified", findings=[finding("overfitting", "medium")], checks=[check("overfitting")]),
        filed("Wrong", findings=[finding("duplicate-rows")], checks=[check("duplicate-rows")]),
    )
    models = found.models.set_index("name")
    assert list(models.index) == ["Wrong", "Late", "Waived", "Falling", "Qualified", "A quiet one"]
    assert list(models.attention) == [["adverse"], ["overdue"], ["waiver"], ["worse"], [], []]
    assert (models.open["Late"], models.overdue["Late"]) == (["V-2", "V-1"], ["V-2"])
    waivers = [(str(each.expires), each.expired) for each in found.record.models[2].waivers]
    assert waivers == [("2026-09-30", True), ("2026-12-30", False)]
    assert found.record.headline == "4 of the 6 models need attention"


def test_a_renewed_waiver_and_a_quarter_s_page_need_no_attention(tmp_path):
    filed("Renewed", rules={"waivers": [waiver("2027-09-30"), waiver("2026-09-30")]}).save(tmp_path, "json")
    (tmp_path / "periodic-review.pdf").write_bytes(b"%PDF")
    found = auditor.inventory(tmp_path)
    assert not found.record.models[0].attention and not found.unreadable


def test_the_row_is_the_latest_audit_whatever_the_order():
    opinion = {"opinion": {"rating": "Fit for use"}}
    audits = [filed("churn ", "9", auc=0.75), filed("Churn", "10"), filed("Churn", "10", rules=opinion)]
    audits.append(filed("Churn", "11", day="2025-01-01", auc=0.5))
    for given in (audits, audits[::-1]):
        (row,) = auditor.inventory(given).record.models
        assert (row.version, row.opinion, row.audits) == ("10", "Fit for use", 3)
        assert (row.trend.version, row.trend.old, row.trend.change) == ("9", 0.75, "unclear")
        assert row.trend.difference.high == pytest.approx(0.01 + 0.02 * 2**0.5, abs=1e-3)  # independent errors


def test_a_fall_from_a_leaky_result_needs_no_attention():
    leaky = filed("M", auc=0.95, findings=[finding("duplicate-rows")], checks=[check("duplicate-rows")])
    (row,) = auditor.inventory(leaky, filed("M", "2")).record.models
    assert (row.trend.change, row.trend.was_faulty, row.attention) == ("worse", True, [])


def test_another_outcome_gives_no_trend():
    (row,) = auditor.inventory(filed("M", target="died", auc=0.95), filed("M", "2")).record.models
    assert row.trend.change is None and not row.attention


def test_unreadable_files_are_named_and_the_rest_are_shown(tmp_path):
    rules = {"opinion": {"rating": "Fit <b>for</b> use"}, "findings": [entry("V-7", "2026-09-01")]}
    stored = to_json(filed("Fraud screen", rules=rules).record)
    pdf = in_formats("a", "<head></head>a", ["pdf"], date(2026, 7, 1), {"audit.json": stored}).files["a.pdf"]
    assert _only_attachment(pdf) == stored
    (folder := tmp_path / "filed/2026").mkdir(parents=True)
    (folder / "fraud.pdf").write_bytes(pdf)
    (folder / "periodic-review.pdf").write_bytes(b"%PDF")
    (folder / "cut.pdf").write_bytes(pdf[:-300])
    PdfWriter(clone_from=folder / "fraud.pdf").write(folder / "saved again.pdf")
    released = Path(__file__).parents[1] / "record/stored"
    old = [str(path) for path in sorted(released.rglob("*.json"))]
    arguments = ["inventory", str(folder.parent), *old, str(tmp_path / "absent"), "-o", str(folder / "all")]

    done = CliRunner().invoke(app, arguments)
    assert done.exit_code == 3 and "cut.pdf" in done.output
    found = json.loads((folder / "all/inventory.json").read_text("utf-8"))
    assert old and len(found["models"]) > 1 and len(found["unreadable"]) == 2
    printed = "".join("".join(page.extract_text() for page in PdfReader(folder / "all/inventory.pdf").pages).split())
    assert all(each in printed for each in ("Fraudscreen", "Fit<b>for</b>use", "OverdueV-7", "cut.pdf"))
    assert len(auditor.inventory(folder).unreadable) == 1  # its own files are not taken for audits
    with pytest.raises(auditor.InputError, match=r"cut\.pdf"):
        auditor.inventory(folder / "cut.pdf")
