"""Each export, read back by its format's own reader or schema."""

import json
from xml.etree import ElementTree

import pandas as pd
import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from huggingface_hub import ModelCard
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

import auditor
from auditor.report.exports import EXPORTS
from tests import command
from tests.report.audits import ODD_GROUPS, ODD_NAME, WAIVER, odd_audit
from tests.report.records import check, finding, record, requirement
from tests.studies import record_of
from tests.tasks import simulated


@pytest.fixture
def audit():
    return odd_audit()


def test_the_hub_reads_the_results(audit, tmp_path):
    (path,) = audit.export("huggingface", tmp_path)
    data = ModelCard.load(path).data
    results = {each.metric_type: each for each in data.eval_results}
    auc = audit.record.measure("roc_auc")
    assert path.name == "README.md" and data.model_name == f"{ODD_NAME} 1.10"
    assert len(results) == len(data.eval_results) and results["roc_auc"].task_type == "tabular-classification"
    assert (results["roc_auc"].metric_value, results["roc_auc"].metric_args["low"]) == (auc.value, auc.low)


def test_text_in_the_hubs_card_stays_text(audit, tmp_path):
    text = ModelCard.load(audit.export("huggingface", tmp_path)[0]).text
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert not [tag for tag in ("<b>", "<script", "<img", "<a ", "<hr") if tag in html] and html.count("<h1>") == 1
    assert all(f"<td>band “{group.replace('<', '&lt;')}”</td>" in html for group in ODD_GROUPS)
    assert "<li>two</li>" in html and "waived until 1\N{NO-BREAK SPACE}January 2999" in html and "Secret" in html
    (tiny,) = [line for line in text.splitlines() if line.startswith("| band “(rare values)”")]
    assert "0." not in tiny and "tiny" not in text


def test_cyclonedx_passes_its_schema(audit, tmp_path):
    text = audit.export("cyclonedx", tmp_path)[0].read_text()
    assert JsonStrictValidator(SchemaVersion.V1_7).validate_str(text) is None
    (model,) = json.loads(text)["components"]
    rows = {
        (row["type"], row["slice"]): row for row in model["modelCard"]["quantitativeAnalysis"]["performanceMetrics"]
    }
    recall, row = audit.record.measure("recall", group={"band": "=1+1"}), rows["recall", "test; band==1+1"]
    assert (model["type"], model["name"], model["version"]) == ("machine-learning-model", ODD_NAME, "1.10")
    assert (float(row["value"]), float(row["confidenceInterval"]["upperBound"])) == (recall.value, recall.high)
    assert not [key for key in rows if "tiny" in key[1] or "rare values" in key[1]]


def test_pandas_reads_the_tables(audit, tmp_path):
    tables = {path.stem: pd.read_csv(path) for path in audit.export("csv", tmp_path)}
    assert {name: len(table) for name, table in tables.items()} == {
        name: len(getattr(audit.record, name)) for name in tables
    }
    measures = tables["measures"]
    pd.testing.assert_series_equal(measures["value"], audit.measures["value"])
    assert set(measures["group"].dropna()) == {*ODD_GROUPS[:-1], "'=1+1", "(rare values)"}
    assert measures.query("group == '(rare values)'")[["value", "low", "high", "count"]].isna().all(axis=None)
    assert tables["findings"].set_index("code").loc["claim-not-reproduced", "waived_until"] == "2999-01-01"


def outcomes(path):
    return {case.name: [type(each) for each in case.result] for suite in JUnitXml.fromfile(str(path)) for case in suite}


def test_junit_of_a_whole_audit(audit, tmp_path):
    (path,) = audit.export("junit", tmp_path)
    cases, stated = outcomes(path), JUnitXml.fromfile(str(path))
    assert cases["Recall: at least 0.99"] == [Failure] and cases["ROC AUC: at least 0.6"] == []
    assert cases["claim-not-reproduced"] == [Skipped]
    in_jenkins_schema = {"name", "time", "tests", "failures", "disabled", "errors"}
    assert set(ElementTree.parse(path).getroot().attrib) <= in_jenkins_schema
    assert (stated.tests, stated.failures) == (len(cases), list(cases.values()).count([Failure]))


def test_only_what_counts_is_a_junit_failure(tmp_path):
    statuses = {"passed": "passed", "open": "inconclusive", "absent": "not_assessed", "broken": "error"}
    waiver = {"code": "waived", **WAIVER}
    made = record(
        checks=[check(code, status=status) for code, status in statuses.items()]
        + [check(code) for code in ("low", "waived", "partly", "expired")],
        findings=[
            finding("low", "low"),
            finding("waived", waiver=waiver),
            finding("partly", waiver=waiver),
            finding("partly", "medium"),
            finding("expired", expired_waiver=waiver),
        ],
        requirements=[requirement(0, "not_met", waived=True)],
        omissions=[{"section": "drift", "analysis": "shifts", "title": "", "status": "error", "reason": "It raised."}],
    )
    assert outcomes(auditor.Audit(made).export("junit", tmp_path)[0]) == {
        **{name: [] for name in ("passed", "low")},
        **{name: [Skipped] for name in ("open", "absent", "waived", "Recall: at least 0.6")},
        **{name: [Failure] for name in ("partly", "expired")},
        **{name: [Error] for name in ("broken", "shifts")},
    }


@pytest.mark.parametrize("task", ["forecast", "ranking", None])
def test_other_tasks_and_an_audit_without_measures(task, tmp_path):
    if task:
        card, inputs = getattr(simulated, task)()
    audit = auditor.Audit(record_of(card, **inputs) if task else record(measures=[], comparisons=[]))
    paths = {name: audit.export(name, tmp_path)[0] for name in EXPORTS if name != "periodic-review"}
    assert JsonStrictValidator(SchemaVersion.V1_7).validate_str(paths["cyclonedx"].read_text()) is None
    assert bool(ModelCard.load(paths["huggingface"]).data.eval_results) == bool(task)


def test_the_command_writes_to_a_folder_or_a_file(audit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    audit.save("audit", "json")
    for output in ([], ["-o", "v1.2"], ["-o", "ci/results.xml"]):
        assert command.auditor("export", "audit", "--to", "JUnit", *output).status == 0
    assert (
        len({(tmp_path / name).read_bytes() for name in ("export/junit.xml", "v1.2/junit.xml", "ci/results.xml")}) == 1
    )
    assert "cyclonedx" in command.auditor("export", "audit", "--to", "cyclondx").err
    assert command.auditor("export", "audit", "--to", "cyclonedx", "-o", "audit/audit.json").status == 2
    assert auditor.load("audit").record.card == audit.record.card


def test_a_readme_is_replaced_only_as_we_wrote_it(audit, tmp_path):
    (readme,) = auditor.Audit(record()).export("huggingface", tmp_path)
    audit.export("huggingface", tmp_path)
    ours = readme.read_bytes()
    assert b"Readmission risk" not in ours
    for theirs in (b"# Our project\n", ours + b"A note.\n", ours.replace(b"Ranks", b"Sorts")):
        readme.write_bytes(theirs)
        for format, path in (("huggingface", tmp_path), ("huggingface", readme), ("csv", readme)):
            with pytest.raises(auditor.InputError, match="was kept"):
                audit.export(format, path)
        assert readme.read_bytes() == theirs
