"""Ends a command promptly when it is told to stop, and leaves no temporary file behind: they may hold rows."""

import atexit
import os
import shutil
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread

from auditor.environment import variables

STOPPED = 130  # the exit status
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
GRACE = 1.0  # seconds in which the command may unwind by itself
SHOW_CURSOR = b"\x1b[?25h\n"  # the progress bar hides it


@contextmanager
def stoppable() -> Iterator[None]:
    """Give the command, its libraries and its children one temporary folder, which goes however the command ends."""
    folder = Path(tempfile.mkdtemp(prefix="auditor-"))
    remove = atexit.register(partial(_remove, folder))  # it runs after the exit handlers of the libraries
    usual, tempfile.tempdir = tempfile.tempdir, str(folder)
    try:
        with _stop_signals(remove), variables(TMPDIR=str(folder)):
            yield
    finally:
        tempfile.tempdir = usual


def _remove(folder: Path) -> None:
    """It is renamed first, so that threads that are still at work cannot add to it."""
    renamed = folder.with_name(f"{folder.name}-removed")
    with suppress(OSError):  # it is renamed already, or Windows holds a file open
        folder.rename(renamed)
    for each in (renamed, folder):
        shutil.rmtree(each, ignore_errors=True)


@contextmanager
def _stop_signals(clean_up: Callable[[], None]) -> Iterator[None]:
    """The first signal raises KeyboardInterrupt. If the process is still there after GRACE, a watchdog ends it.

    A thread cannot be interrupted, and nor can native code, so a model that hangs would otherwise keep it alive.
    """
    stopped = Event()

    def interrupt(*_: object) -> None:
        if not stopped.is_set():  # a second one would cut the clean-up short
            stopped.set()
            raise KeyboardInterrupt

    received, sender = socket.socketpair()
    sender.setblocking(False)
    Thread(target=_watch, args=(received, clean_up), daemon=True).start()
    with sender, ExitStack() as handlers:
        usual = signal.set_wakeup_fd(sender.fileno())
        try:
            for number in STOP_SIGNALS:
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    handlers.callback(signal.signal, number, signal.signal(number, interrupt))
            yield
        finally:
            signal.set_wakeup_fd(usual)
            if stopped.is_set():  # whatever a library has made of the interruption
                handlers.pop_all()
                sys.exit(STOPPED)


def _watch(received: socket.socket, clean_up: Callable[[], None]) -> None:
    """Python writes each signal's number to the socket at once, even while the main thread is in native code."""
    with received:
        if not any(byte[0] in STOP_SIGNALS for byte in iter(partial(received.recv, 1), b"")):
            return
        time.sleep(GRACE)
        try:
            clean_up()
            if os.isatty(2):
                os.write(2, SHOW_CURSOR)
        finally:
            os._exit(STOPPED)


def _detach() -> None:
    """A model may fork and then stop its own processes, which must not stop the command."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_detach)
