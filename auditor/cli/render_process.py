"""Renders documents in another process, which loads its libraries, templates and fonts while the audit runs."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from auditor.api.options import OFFICE_FORMATS
from auditor.environment import ignore_local_matplotlibrc

if TYPE_CHECKING:
    from auditor.api.saving import Saved
    from auditor.record.record import Record
    from auditor.report.rendered import Rendered

# -P keeps the working folder off the module path.
COMMAND = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]


class RenderProcess:
    """Saves one audit. With one core, one job or no document to render, the work stays in this process."""

    def __init__(
        self, formats: list[str], jobs: int | None = None, templates: Path | None = None, logo: Path | None = None
    ) -> None:
        self._formats, self._templates, self._logo = formats, templates, logo
        self._process, self._waiter = None, ThreadPoolExecutor(1)
        if {"html", "pdf"} & set(formats) and min(jobs or 2, os.cpu_count() or 1) > 1:
            # In its own session it gets no signal from the terminal. It ends when its input is closed.
            self._process = subprocess.Popen(
                [*COMMAND, *formats],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        if self._process:
            with self._process, self._waiter:
                self._process.kill()

    def save(self, record: "Record", folder: Path) -> "Saved":
        return self.start(record, folder)()

    def start(self, record: "Record", folder: Path) -> Callable[[], "Saved"]:
        """Start rendering, and return a function that finishes it and writes the files."""
        from auditor.api.saving import file_audit, save_audit

        if self._process is None:
            return partial(save_audit, record, folder, self._formats, self._templates, self._logo)
        render = partial(_render, record, self._formats, self._templates, self._logo)
        # Printing the dossier leaves this process the time to load all that the model card needs. HTML does not.
        remote, local = (["dossier"], ["model_card"]) if "pdf" in self._formats else (["dossier", "model_card"], [])
        local.append("office")
        process = self._process
        reply = self._waiter.submit(_exchange, process, pickle.dumps(partial(render, remote)))

        def finish() -> "Saved":
            rest, output = render(local), reply.result()
            # If that process was killed or raised, its work is done here, where an error is reported as usual.
            first = pickle.loads(output) if process.returncode == 0 else render(remote)
            return file_audit(record, first + rest, folder, self._formats)

        return finish


def _exchange(process: subprocess.Popen, job: bytes) -> bytes:
    """Send the job in one write, and return the reply. `communicate` alone would wait for the GIL after each 4 KB."""
    assert process.stdin
    with suppress(OSError):  # the process has ended, as its exit status will show
        process.stdin.write(job)
    return process.communicate()[0]


def _render(
    record: "Record", formats: list[str], templates: Path | None, logo: Path | None, names: list[str]
) -> "Rendered":
    from auditor.report.rendered import Rendered

    if names == ["office"] and set(formats).isdisjoint(OFFICE_FORMATS):
        return Rendered()
    from auditor.report import documents

    return sum((getattr(documents, name)(record, formats, templates, logo) for name in names), Rendered())


def serve() -> None:
    """Run in the child process: warm up, run the one job on standard input, and write its result to standard output."""
    gc.disable()  # it lives for one dossier, and frees little before then
    result, sys.stdout = sys.stdout.buffer, sys.stderr
    ignore_local_matplotlibrc()
    from auditor.report.documents import warm_up

    warm_up(sys.argv[1:])
    pickle.dump(pickle.load(sys.stdin.buffer)(), result)
    result.flush()
    os._exit(0)  # the command waits for this process, and freeing its objects would take a while
