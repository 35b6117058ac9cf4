"""Threads on this machine. Partitions wait in a private temporary folder, and are mapped into memory in turn."""

import mmap
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from threading import Semaphore
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from auditor.errors import InputError
from auditor.workers.base import Kept, Progress, T, Workers

ALIGNMENT, SMALL = 64, 4096  # bytes


def quietly(function: Callable[[Any], T], item: Any) -> T:
    """NaN is how the statistics say "no value", so NumPy need not warn of it."""
    with np.errstate(all="ignore"):
        return function(item)


class _Stored(NamedTuple):
    """A pickle whose arrays lie in a file. Loading maps them, so only those that are then used are read."""

    outline: bytes
    path: Path
    spans: list[slice]

    @classmethod
    def of(cls, value: Any, path: Path) -> "_Stored":
        spans = []
        with path.open("wb") as file:

            def write(array: pickle.PickleBuffer) -> bool:
                """True leaves it in the outline: a result that kept a small array would keep the whole file mapped."""
                if array.raw().nbytes < SMALL:
                    return True
                start = file.seek(file.tell() + -file.tell() % ALIGNMENT)
                spans.append(slice(start, start + file.write(array.raw())))
                return False

            return cls(pickle.dumps(value, protocol=5, buffer_callback=write), path, spans)

    def load(self) -> Any:
        if not self.spans:
            return pickle.loads(self.outline)
        with self.path.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return pickle.loads(self.outline, buffers=[content[span] for span in self.spans])


class LocalWorkers(Workers):
    def __init__(self, jobs: int, progress: Progress | None = None) -> None:
        super().__init__(jobs, progress)
        self._turns = Semaphore(jobs)  # several analyses ask at once, and each item in hand takes memory

    @cached_property
    def _folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="auditor-"))

    def close(self) -> None:
        if "_folder" in vars(self):
            shutil.rmtree(self._folder, ignore_errors=True)

    def each(self, function: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        """Only a few results are ever waiting, which bounds memory."""

        def in_turn(item: Any) -> T:
            with self._turns:
                return quietly(function, item)

        waiting: list[Future[T]] = []
        with ThreadPoolExecutor(self.jobs, initializer=threadpool_limits, initargs=(1, "openmp")) as pool:
            for item in items:
                waiting.append(pool.submit(in_turn, item))
                if len(waiting) > self.jobs:
                    yield waiting.pop(0).result()
            while waiting:
                yield waiting.pop(0).result()

    def keep(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Kept:
        folder = Path(tempfile.mkdtemp(dir=self._folder))

        def store(index: int) -> _Stored:
            value, path = function(items[index]), folder / str(index)
            try:
                return _Stored.of(value, path)
            except OSError as error:
                raise InputError(
                    f"A partition could not be set aside in {self._folder.parent} ({error.strerror}). "
                    "Free some space, or set TMPDIR to a larger disk."
                ) from None

        stored = self.map("Scoring the partitions", store, range(len(items)))
        return lambda visit: self.each(lambda each: visit(each.load()), stored)
