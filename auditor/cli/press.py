"""Writes documents in another process, which loads its libraries, templates and fonts while the audit runs."""

import atexit
import gc
import multiprocessing
import os
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def press(formats: list[str], jobs: int | None) -> Iterator[Executor]:
    """With one core, one job or nothing to draw, the work stays in this process."""
    if formats == ["json"] or min(jobs or 2, os.cpu_count() or 1) == 1:
        with ThreadPoolExecutor(1) as thread:
            yield thread
        return
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _warm_up, ("pdf" in formats,)) as pool:
        pool.submit(int)  # the process starts with its first task
        try:
            yield pool
        except BaseException:  # a refusal should not wait for the warm-up
            for child in multiprocessing.active_children():
                child.terminate()
            raise


def _warm_up(for_pdf: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command decides when this process stops
    gc.disable()  # it lives for a few documents, and frees little before then
    atexit.register(gc.freeze)
    from auditor.report.documents import warm_up

    warm_up(for_pdf)
    signal.signal(signal.SIGTERM, _unwind)  # from here on, a stop must let it put back any files that it has moved


def _unwind(*signalled: object) -> None:
    raise SystemExit
