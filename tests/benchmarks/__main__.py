"""Times whole commands on each workload: `python -m tests.benchmarks [WORKLOAD ...]`, on an idle machine."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from tests.benchmarks.workloads import WORKLOADS, build

AUDITOR = str(Path(sys.executable).with_name("auditor"))
API = "import auditor; auditor.audit('card.yaml', trust_model=True)"
RUN = [AUDITOR, "run", "card.yaml", "--trust-model"]
ON_THE_USUAL = {
    "Python API, no files": [sys.executable, "-c", API],
    "render": [AUDITOR, "render", "audit/dossier.pdf", "-o", "again"],
    "diff": [AUDITOR, "diff", "audit", "again"],
    "verify": [AUDITOR, "verify", "audit", "card.yaml", "--trust-model"],
    "init": [AUDITOR, "init", "test.parquet", "--model", "model.joblib", "--trust-model", "-o", "new.yaml"],
    "--help": [AUDITOR, "--help"],
}


def timed(command, folder):
    """Seconds, and the gigabytes of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def main(names):
    print("| Work | Times the usual run | Seconds | GB |\n|---|--:|--:|--:|")
    usual = None
    for name in dict.fromkeys(["usual", *names]):
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, since a command inherits the peak memory of the one that starts it.
            with ProcessPoolExecutor(1, get_context("spawn")) as builder:
                builder.submit(build, name, Path(folder)).result()
            if usual is None:
                timed(RUN, folder)  # compiles the bytecode and fills the font cache
            for title, command in ({name: RUN} | (ON_THE_USUAL if usual is None else {})).items():
                seconds, gigabytes = timed(command, folder)
                usual = usual or seconds
                print(f"| {title} | {seconds / usual:.2f} | {seconds:.1f} | {gigabytes:.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(WORKLOADS))
