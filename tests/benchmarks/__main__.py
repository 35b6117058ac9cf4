"""Times every command on each workload. Run it as `python -m tests.benchmarks`, on an idle machine."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import yaml

from tests.benchmarks.workloads import WORKLOADS, build

AUDITOR = str(Path(sys.executable).with_name("auditor"))
RUN = [AUDITOR, "run", "card.yaml", "--trust-model"]
OTHERS = {
    "Python, no files": [sys.executable, "-c", "import auditor; auditor.audit('card.yaml', trust_model=True)"],
    "verify": [AUDITOR, "verify", "audit", "card.yaml", "--trust-model"],
    "render": [AUDITOR, "render", "audit/dossier.pdf", "-o", "again"],
    "diff": [AUDITOR, "diff", "audit", "again"],
}
REFUSED = 2


def timed(command, folder, status=0):
    """Seconds, and the gigabytes of the largest process."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, env=environment)
    _, ended, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(ended) != status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def init_command(folder):
    card = yaml.safe_load((folder / "card.yaml").read_text())
    sets = [word for role, path in card["data"].items() for word in (f"--{role}", path)]
    model = ["--model", card["model"]["path"], "--trust-model"] if "path" in card["model"] else []
    return [AUDITOR, "init", *sets, *model, "-o", "starter.yaml"]


def start_up(folder):
    """The quick answers. The first run compiles the bytecode and fills the font cache."""
    timed(RUN, folder)
    (folder / "mistyped.yaml").write_text((folder / "card.yaml").read_text().replace("sensitive", "sensitve"))
    helped, _ = timed([AUDITOR, "--help"], folder)
    refused, _ = timed([AUDITOR, "run", "mistyped.yaml"], folder, REFUSED)
    print(f"--help: {helped:.2f} s. A mistyped card: {refused:.2f} s.\n")


def main(names, run_only):
    usual = None
    for name in dict.fromkeys(["usual", *names]):
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            # In a process of its own, since a command inherits the peak memory of the one that starts it.
            with ProcessPoolExecutor(1, get_context("spawn")) as builder:
                builder.submit(build, name, folder).result()
            commands = {"run": RUN} | ({} if run_only else OTHERS | {"init": init_command(folder)})
            if usual is None:
                start_up(folder)
                print(f"| Workload | Seconds | GB | {' | '.join(commands)} |\n|---|--:|--:|{'--:|' * len(commands)}")
            seconds, gigabytes = zip(*(timed(command, folder) for command in commands.values()), strict=True)
        usual = usual or seconds[0]
        ratios = " | ".join(f"{each / usual:.1f}" for each in seconds)
        print(f"| `{name}` | {seconds[0]:.1f} | {max(gigabytes):.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"Default: all, which are {', '.join(WORKLOADS)}.")
    parser.add_argument("--run-only", action="store_true", help="Time `auditor run` and no other command.")
    arguments = parser.parse_args()
    main(arguments.workloads or list(WORKLOADS), arguments.run_only)
