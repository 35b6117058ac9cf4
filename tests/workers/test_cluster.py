"""A Dask cluster gives the record that one machine gives."""

import socket
import subprocess
import sys

import pytest
from distributed import Client
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

import auditor
from auditor import InputError
from auditor.record.storage import to_json
from tests.studies import card, record_of, scored
from tests.workers import layouts


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Dask's own command starts a local scheduler, with two workers."""
    folder = tmp_path_factory.mktemp("cluster")
    dask, known = [sys.executable, "-m", "dask"], ["--scheduler-file", str(folder / "scheduler.json")]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", *known]
    worker = ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", str(folder), *local]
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


@pytest.mark.parametrize(
    ("layout", "fits"),
    [
        (layouts.predictions_apart, True),
        (layouts.predictions_apart, False),
        (layouts.ranking, False),
        (layouts.back_test, False),
    ],
)
def test_rows_are_regrouped_alike(layout, fits, tmp_path, shrink_memory, cluster):
    study = layout(tmp_path)
    if not fits:
        shrink_memory()
    assert to_json(record_of(only=["data"], scheduler=cluster[0], **study)) == to_json(
        record_of(only=["data"], **study)
    )


def test_an_onnx_model_is_sent_to_the_workers(tmp_path, shrink_memory, cluster):
    table = scored(3000).astype({"p": "float32"})
    model = LogisticRegression().fit(table[["p"]].to_numpy(), table["y"])
    (tmp_path / "model.onnx").write_bytes(to_onnx(model, table[["p"]].to_numpy()[:1]).SerializeToString())
    table.to_parquet(tmp_path / "test.parquet", row_group_size=500)
    written = card(columns={"features": ["p"]}, data={"test": tmp_path / "test.parquet"})
    written["model"]["path"] = tmp_path / "model.onnx"
    shrink_memory()
    record = record_of(written, scheduler=cluster[0])
    assert record.study.sets["test"].partitions > 1
    assert record.measure("accuracy").value == pytest.approx(model.score(table[["p"]].to_numpy(), table["y"]))


def test_the_record_is_the_same_even_if_a_worker_is_stopped_half_way(tmp_path, shrink_memory, cluster):
    """The last to use the cluster. The lost partitions are read and regrouped again."""
    address, workers = cluster
    study = layouts.forecast(tmp_path) | {"only": ["design", "performance", "calibration", "stress"]}
    shrink_memory()

    def stop_a_worker(title, done, total):
        if total > 20 and done == total // 2:
            workers[0].kill()

    here = record_of(**study)
    there = record_of(scheduler=address, progress=stop_a_worker, **study)
    assert workers[0].poll() is not None and to_json(there) == to_json(here)


def test_a_scheduler_that_does_not_answer_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("auditor.workers.cluster.CONNECT_TIMEOUT", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            auditor.audit(scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}", **layouts.split(tmp_path))
