"""The command as a process: what it runs, how it stops, and what it leaves behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import skops.io
import yaml
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression

from tests.studies import card, scored

AUDITOR = str(Path(sys.executable).with_name("auditor"))
HANGING_MODEL = """
import threading, time

def predict(rows):
    if threading.current_thread() is not threading.main_thread():
        print("hanging", flush=True)
        time.sleep(600)
    return rows["p"]
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    scored(500).to_parquet("test.parquet", row_group_size=100)
    return folder


def write_card(model):
    content = card(columns={"features": ["p"]}, data={"test": "test.parquet"}, model={"name": "M", "path": model})
    Path("card.yaml").write_text(yaml.safe_dump(content))


def stoppable(body):
    script = f"from auditor.cli.lifetime import stoppable\nwith stoppable():\n    {body}"
    return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_nothing_in_the_working_folder_runs_or_is_read_as_settings(temporary):
    """The model's `n_jobs` makes joblib start processes of its own."""
    rows = scored(500)
    model = BaggingClassifier(LogisticRegression(), 2).fit(rows[["p"]], rows["y"]).set_params(n_jobs=2)
    skops.io.dump(model, "model.skops")
    write_card("model.skops")
    for module in ("signal", "pickle", "socket", "random", "numpy", "joblib", "auditor", "multiprocessing"):
        Path(f"{module}.py").write_text("open('ran', 'w')")
    Path("matplotlibrc").write_text("a setting: that matplotlib would complain of")
    run = subprocess.run([AUDITOR, "run", "card.yaml", "--only", "data"], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "") and not Path("ran").exists()
    assert not list(temporary.iterdir())


def test_a_closed_terminal_ends_a_hanging_model_and_leaves_no_rows(temporary):
    Path("hanging.py").write_text(HANGING_MODEL)
    write_card("hanging:predict")
    script = "from auditor.inputs import partitions; partitions.ROWS_IN_MEMORY = 100\n"
    script += "from auditor.cli import main; main()"
    command = [sys.executable, "-c", script, "run", "card.yaml", "--trust-model", "--jobs", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        assert "hanging" in run.stdout.readline() and list(temporary.iterdir())
        run.send_signal(signal.SIGHUP)
        assert (run.wait(60), run.stderr.read()) == (130, "")
    assert not list(temporary.iterdir()) and not Path("audit").exists()


@pytest.mark.parametrize(
    ("number", "hang"),
    [
        (signal.SIGTERM, "time.sleep(600)"),
        (signal.SIGINT, "hashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1)"),  # native code, deaf to signals
    ],
)
def test_one_signal_is_enough(temporary, number, hang):
    with stoppable(f"import hashlib, tempfile, time; print(tempfile.mkstemp()[1], flush=True); {hang}") as run:
        assert Path(run.stdout.readline().strip()).is_relative_to(temporary)
        os.kill(run.pid, number)
        assert (run.wait(60), run.stderr.read()) == (130, "")
    assert not list(temporary.iterdir())


def test_a_model_may_stop_processes_of_its_own(temporary):
    body = "import multiprocessing as m, time; child = m.get_context('fork').Process(target=time.sleep, args=[60]); "
    with stoppable(f"{body}child.start(); time.sleep(0.3); child.terminate(); time.sleep(1.2)") as run:
        assert (run.wait(60), run.stderr.read()) == (0, "")
