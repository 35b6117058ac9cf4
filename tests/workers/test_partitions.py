"""A Parquet set that is audited in partitions, here or on a Dask cluster, gives the audit that it gives in memory."""

import socket
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.linear_model import LogisticRegression

import auditor
from auditor import InputError
from auditor.inputs import partitions
from auditor.record.storage import to_json
from tests.studies import card, record_of

ROWS = 6000
FEATURES = ["a", "b", "c"]
FROM_HISTOGRAMS = {"roc_auc", "gini", "ks", "average_precision", "ece", "calibration_slope", "calibration_intercept"}


def simulated(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=FEATURES).assign(
        person=rng.integers(0, 2500, ROWS) + 2400 * seed,
        area=np.repeat(["town", "city", "rural"], ROWS // 3),  # so that no partition holds them all
        day=pd.Timestamp(2025 + seed, 1, 1) + pd.to_timedelta(rng.integers(0, 300, ROWS), "D"),
    )
    outcome = 1.0 * (table["a"] - table["b"] + rng.logistic(size=ROWS) > 1)
    return table.assign(y=outcome.mask(rng.random(ROWS) < 0.02))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, train = tmp_path_factory.mktemp("parquet"), simulated(0).dropna()
    train.to_parquet(folder / "train.parquet", row_group_size=2000)
    simulated(1).to_parquet(folder / "test.parquet", row_group_size=500)
    columns = {"entity": "person", "time": "day", "sensitive": ["area"]}
    data = {role: str(folder / f"{role}.parquet") for role in ("train", "test")}
    model = LogisticRegression().fit(train[FEATURES], train["y"])
    return {"card": card(columns=columns, data=data, baselines=[{"name": "rule", "score": "a"}]), "model": model}


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 1000)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 2000)


def test_partitions_give_the_audit_in_memory_and_leave_no_rows_behind(study, request, tmp_path, monkeypatch):
    whole = record_of(only=None, **study)
    request.getfixturevalue("small_memory")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    parted = record_of(only=None, **study)

    assert parted.study.sets["test"] == whole.study.sets["test"].model_copy(update={"partitions": 3})
    assert parted.provenance == whole.provenance and not list(tmp_path.iterdir())
    assert [(row.code, row.status) for row in parted.checks] == [(row.code, row.status) for row in whole.checks]
    assert parted.measures_by_key.keys() == whole.measures_by_key.keys()
    for row in whole.measures:
        other, tolerance = parted.measures_by_key[row.key], 2e-3 if row.metric in FROM_HISTOGRAMS else 1e-9
        assert (other.n, other.value, other.low) == pytest.approx((row.n, row.value, row.low), abs=tolerance), row.key
    error = abs(parted.measure("roc_auc").value - whole.measure("roc_auc").value)
    assert 0 < error <= parted.sections.performance.overall.auc_error_bound < 1e-3


def test_an_id_that_repeats_in_another_partition_is_refused(tmp_path, small_memory, monkeypatch):
    monkeypatch.setattr(partitions, "SAMPLE_ROWS", 100)
    simulated(0).assign(id=np.arange(ROWS) % (ROWS - 2)).to_parquet(tmp_path / "test.parquet", row_group_size=500)
    with pytest.raises(InputError, match="2 rows repeat an id"):
        auditor.audit(card(columns={"score": "a", "id": "id"}, data={"test": str(tmp_path / "test.parquet")}))


@pytest.mark.parametrize("name", ["test.parquet", "test.csv.gz"])
def test_a_url_is_read_only_with_consent(name, small_memory):
    url, table = f"memory://bucket/{name}", simulated(0)
    table.to_parquet(url, row_group_size=500) if name.endswith("parquet") else table.to_csv(url, index=False)
    asked = card(columns={"score": "a"}, data={"test": url})
    with pytest.raises(InputError, match="--allow-urls"):
        auditor.audit(asked)
    record = record_of(asked, allow_urls=True)
    assert record.measure("prevalence").value == pytest.approx(table["y"].mean())
    assert "bucket" not in record.model_dump_json()


@pytest.fixture
def cluster(tmp_path):
    """Dask's own command starts a local scheduler, with two workers."""
    dask, known = [sys.executable, "-m", "dask"], ["--scheduler-file", str(tmp_path / "scheduler.json")]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", *known]
    worker = ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", str(tmp_path), *local]
    commands = [["scheduler", "--port", "0", *local], worker, worker]
    processes = [subprocess.Popen([*dask, *command], stderr=subprocess.DEVNULL) for command in commands]
    try:
        with Client(scheduler_file=known[1], timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client.scheduler.address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_record_even_if_a_worker_is_stopped_half_way(study, small_memory, cluster):
    address, workers = cluster

    def stop_a_worker(title, done, total):
        if total > 20 and done == total // 2:
            workers[0].kill()

    here = record_of(only=None, **study)
    there = record_of(only=None, scheduler=address, progress=stop_a_worker, **study)
    assert workers[0].poll() is not None and to_json(there) == to_json(here)


def test_a_scheduler_that_does_not_answer_is_refused(study, monkeypatch):
    monkeypatch.setattr("auditor.workers.cluster.PATIENCE", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            auditor.audit(scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}", **study)
