import subprocess
import sys

import pytest
import yaml

from auditor import __version__
from auditor.cli.commands import SECTIONS as SECTIONS_IN_HELP
from auditor.record.record import SECTIONS
from auditor.sections.catalogue import CHECKS
from auditor.sections.performance import claim_not_reproduced
from tests.command import auditor
from tests.studies import card, record_of, scored

FILES = ["audit.json", "dossier.html", "dossier.pdf", "model-card.html", "model-card.pdf"]
QUICK = ["--only", "performance", "--format", "json"]


@pytest.fixture
def write_card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1800000000")
    scored(500).to_csv("test.csv", index=False)

    def write(target="y", **keys):
        content = card(columns={"target": target, "probability": "p"}, data={"test": "test.csv"}, **keys)
        (tmp_path / "card.yaml").write_text(yaml.safe_dump(content))
        return "card.yaml"

    return write


def contents(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.glob("[!.]*"))}


def test_run_writes_five_files_that_render_draws_again_from_the_pdf(write_card, tmp_path):
    run = auditor("run", write_card(claims={"roc_auc": 0.95}), "-o", "out", "--only", "data,performance")
    assert run.status == 0 and list(contents(tmp_path / "out")) == FILES
    assert "was not reproduced" in run.out and "dossier.pdf" in run.out
    assert auditor("render", "out/dossier.pdf", "-o", "again").status == 0
    assert contents(tmp_path / "again") == contents(tmp_path / "out")


def test_rendering_into_an_audits_own_folder_keeps_its_record(write_card, tmp_path):
    auditor("run", write_card(), "-o", "out", *QUICK)
    record = (tmp_path / "out/audit.json").read_bytes()
    assert auditor("render", "out", "-o", "out", "--format", "html").status == 0
    assert (tmp_path / "out/audit.json").read_bytes() == record


@pytest.mark.parametrize(("claim", "gate", "status"), [(0.95, "high", 1), (0.95, "medium", 1), (0.6, "medium", 0)])
def test_fail_on_is_a_gate(write_card, claim, gate, status):
    assert auditor("run", write_card(claims={"roc_auc": claim}), "--fail-on", gate, *QUICK).status == status


@pytest.mark.parametrize(
    ("target", "options", "said"),
    [
        ("yy", [], "Did you mean 'y'?"),
        ("y", ["--only", "perfomance"], "'performance'"),
        ("y", ["--format", "slides"], "pdf"),
    ],
)
def test_bad_input_leaves_the_earlier_audit_whole(write_card, tmp_path, target, options, said):
    auditor("run", write_card(), *QUICK)
    before = contents(tmp_path / "audit")
    run = auditor("run", write_card(target), *options)
    assert run.status == 2 and said in run.err and contents(tmp_path / "audit") == before


def test_an_analysis_that_raises_gives_a_partial_audit(write_card, tmp_path, monkeypatch):
    monkeypatch.setattr(claim_not_reproduced, "_against_measure", lambda *arguments: 1 / 0)
    run = auditor("run", write_card(claims={"roc_auc": 0.8}), *QUICK)
    assert run.status == 3 and "ZeroDivisionError" in run.err and (tmp_path / "audit/audit.json").exists()


def test_control_codes_in_a_card_do_not_reach_the_terminal(write_card):
    assert "\x1b" not in auditor("run", write_card(model={"name": "A\x1b[2J"}), *QUICK).out


def test_checks_are_listed_and_explained():
    assert "no-better-than-baseline" in auditor("checks").out
    assert "--policy" in auditor("checks", "missing-declaration").out
    assert "The limit is 0.01" in auditor("checks", "claim-not-reproduced").out
    assert "claim-not-reproduced" in auditor("checks", "claims-not-reproduced").err


def test_version_and_help():
    assert auditor("--version").out == f"auditor {__version__}\n"
    assert ", ".join(SECTIONS) == SECTIONS_IN_HELP


@pytest.mark.parametrize("limits", [{}, {"miscalibraton": 0.1}])
def test_a_mistyped_card_is_refused_without_loading_pandas_unless_it_names_a_check(write_card, limits):
    script = "import sys, atexit; atexit.register(lambda: print('pandas' in sys.modules))\n"
    script += "from auditor.cli import main; main()"
    mistyped = write_card("yy", limits=limits, requirements=[{"metric": "recal", "min": 0.5}])
    run = subprocess.run([sys.executable, "-c", script, "run", mistyped], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (2, f"{bool(limits)}\n")
    meant = ["y", "recall", *["miscalibration"] * len(limits)]
    assert all(f"Did you mean '{name}'?" in run.stderr for name in meant)


def test_a_card_may_name_every_check():
    limits = {rule.code: rule.limit for rule in CHECKS if rule.limit is not None}
    assert record_of(card(columns={"probability": "p"}, limits=limits), test=scored()).card.limits == limits


@pytest.mark.parametrize(
    "options", [["-o", "test.csv"], ["-o", "test.csv/out"], ["-o", "."], ["--workpapers", "."], ["-o", "x" * 300]]
)
def test_an_unusable_folder_is_refused_before_the_audit(write_card, tmp_path, monkeypatch, options):
    monkeypatch.setattr("auditor.study.loading.load_study", lambda *_, **__: pytest.fail("The audit began."))
    write_card()
    for name in ("README.txt", "model-card.pdf"):
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    assert auditor("run", "card.yaml", *options, *QUICK).status == 2
    assert contents(tmp_path) == before and len(list(tmp_path.iterdir())) == len(before)
