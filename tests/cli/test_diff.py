import json

import pytest
import yaml

import auditor
from tests.command import auditor as command
from tests.compare.versions import CARD, version

ONLY = ["performance", "subgroups"]


@pytest.fixture(scope="module")
def filed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filed")
    required = CARD | {"requirements": [{"metric": "roc_auc", "min": 0.6}]}
    named = required | {"model": {"name": "Risk\x1b[2J\n::error::forged"}}
    for name, card, noise in (
        ("old", required, 0.1),
        ("worse", required, 1.5),
        ("lax", CARD, 0.1),
        ("odd", named, 0.1),
    ):
        auditor.audit(card, test=version(noise), only=ONLY).save(folder / name, ["json"])
    return folder


def test_the_four_files_are_written_and_repeat(filed, tmp_path):
    runs = [command("diff", filed / "old", filed / "worse/audit.json", "-o", tmp_path / name) for name in "ab"]
    assert [run.status for run in runs] == [0, 0] and "ROC AUC got worse" in runs[0].out
    first, second = ({path.name: path.read_bytes() for path in (tmp_path / name).glob("[!.]*")} for name in "ab")
    assert first == second and set(first) == {"diff.html", "diff.pdf", "diff.md", "diff.json"}


@pytest.mark.parametrize(("new", "status", "said"), [("old", 0, ""), ("worse", 1, "fell"), ("lax", 1, "was dropped")])
def test_fail_on_is_a_gate(filed, tmp_path, new, status, said):
    run = command("diff", filed / "old", filed / new, "-o", tmp_path, "--format", "md", "--fail-on", "high")
    assert run.status == status and said in run.err and (tmp_path / "diff.md").exists()


def test_one_audit_or_a_missing_one_is_refused(filed, tmp_path):
    for audits, said in (([filed / "old"], "two audits"), ([filed / "old", filed / "none"], "No such file")):
        run = command("diff", *audits, "-o", tmp_path / "out")
        assert run.status == 2 and said in run.err and not (tmp_path / "out").exists()


def test_a_record_cannot_steer_the_terminal(filed, tmp_path):
    out = command("diff", filed / "old", filed / "odd", "-o", tmp_path, "--format", "json").out
    assert "forged" in out and "\x1b" not in out and "\n::" not in out


def test_run_against_an_earlier_audit_keeps_the_changes(filed, tmp_path):
    version(1.5).to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "card.yaml").write_text(yaml.safe_dump(CARD | {"data": {"test": "test.csv"}}))
    options = ["--only", ",".join(ONLY), "--format", "json", "-o", tmp_path / "out"]
    assert command("run", tmp_path / "card.yaml", "--against", filed / "old", *options).status == 0
    changes = json.loads((tmp_path / "out/audit.json").read_text())["changes"]
    assert changes["paired"] and changes["measures"][0]["change"] == "worse" and len(changes["measures"]) < 15


def test_the_python_interface_takes_audits_and_paths(filed):
    result = auditor.diff(auditor.load(filed / "old"), str(filed / "lax"), filed / "worse")
    assert len(result.changes.history.versions) == 3 and result.failures("medium")
    assert result.measures.query("material and metric == 'roc_auc'")["change"].eq("worse").all()
