"""Draws the dossier in another process, which loads its libraries, templates and fonts while the audit runs."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from auditor.api.saving import Saved
    from auditor.record.record import Record
    from auditor.report.rendered import Rendered


class Press:
    """With one core, one job or nothing to draw, the work stays in this process."""

    def __init__(
        self, formats: list[str], jobs: int | None = None, templates: Path | None = None, logo: Path | None = None
    ) -> None:
        self._formats, self._templates, self._logo = formats, templates, logo
        self._pool, self._others = None, set(multiprocessing.active_children())
        if {"html", "pdf"} & set(formats) and min(jobs or 2, os.cpu_count() or 1) > 1:
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _warm_up, (formats,))
            self._pool.submit(int)  # the process starts with its first task

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        """The other process writes no file, so nothing waits for it to finish or to tidy up."""
        if self._pool:
            for child in set(multiprocessing.active_children()) - self._others:
                child.terminate()
            self._pool.shutdown()

    def save(self, record: "Record", folder: Path) -> "Saved":
        try:
            finish = self.start(record, folder)
            return finish()
        except BrokenExecutor:  # it was killed, perhaps for memory, and a long audit must not be lost with it
            self._pool = None
            return self.save(record, folder)

    def start(self, record: "Record", folder: Path) -> Callable[[], "Saved"]:
        """Begin on an audit's documents. Calling the result finishes them, and writes the files."""
        from auditor.api.saving import file_audit, save_audit

        if self._pool is None:
            return partial(save_audit, record, folder, self._formats, self._templates, self._logo)
        draw = partial(_draw, record, self._formats, self._templates, self._logo)
        dossier = self._pool.submit(draw, "dossier")
        # Printing the dossier leaves this process the time to load all that the model card needs. HTML does not.
        card = partial(draw, "model_card") if "pdf" in self._formats else self._pool.submit(draw, "model_card").result

        def finish() -> "Saved":
            drawn = card()
            return file_audit(record, dossier.result() + drawn, folder, self._formats)

        return finish


def _draw(record: "Record", formats: list[str], templates: Path | None, logo: Path | None, which: str) -> "Rendered":
    from auditor.report import documents

    return getattr(documents, which)(record, formats, templates, logo)


def _warm_up(formats: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command decides when this process stops
    Thread(target=_end_with_the_command, daemon=True).start()
    gc.disable()  # it lives for one dossier, and frees little before then
    from auditor.report.documents import warm_up

    warm_up(formats)


def _end_with_the_command() -> None:
    """A command that is killed cannot stop this process, which would wait for work for ever."""
    if command := multiprocessing.parent_process():
        command.join()
        os._exit(1)
