"""Workers on this machine's threads. Partitions are spilled to a private temporary folder, and memory-mapped."""

import mmap
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from threading import Semaphore
from typing import Any
from uuid import uuid4
from weakref import finalize

import numpy as np
from threadpoolctl import threadpool_limits

from auditor.errors import InputError
from auditor.workers.base import Handle, Progress, T, Workers

ALIGNMENT, MIN_SPILLED_BYTES = 64, 4096  # bytes


def without_numpy_warnings(function: Callable[[Any], T], item: Any) -> T:
    """Return `function(item)` without floating-point warnings, since the statistics use NaN for undefined values."""
    with np.errstate(all="ignore"):
        return function(item)


class _Spilled:
    """A pickle whose arrays are in a file. Loading memory-maps them, so only those that are used are read."""

    def __init__(self, value: Any, path: Path) -> None:
        self._path = path
        self._spans: list[slice] = []
        finalize(self, path.unlink, missing_ok=True)
        with path.open("wb") as file:

            def write(array: pickle.PickleBuffer) -> bool:
                """Return True to keep a small array in the pickle, so that it cannot pin the whole mapping."""
                if array.raw().nbytes < MIN_SPILLED_BYTES:
                    return True
                start = file.seek(file.tell() + -file.tell() % ALIGNMENT)
                self._spans.append(slice(start, start + file.write(array.raw())))
                return False

            self._pickle = pickle.dumps(value, protocol=5, buffer_callback=write)

    def load(self) -> Any:
        if not self._spans:
            return pickle.loads(self._pickle)
        with self._path.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return pickle.loads(self._pickle, buffers=[content[span] for span in self._spans])


def _load_spilled(item: Any) -> Any:
    if type(item) is tuple:
        return tuple(map(_load_spilled, item))
    return item.load() if isinstance(item, _Spilled) else item


class LocalWorkers(Workers):
    def __init__(self, jobs: int, progress: Progress | None = None) -> None:
        super().__init__(jobs, progress)
        self._slots = Semaphore(jobs)  # several analyses ask at once, and each running item takes memory

    @cached_property
    def _folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="auditor-"))

    def close(self) -> None:
        if "_folder" in vars(self):
            shutil.rmtree(self._folder, ignore_errors=True)

    def each(self, function: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        """Submit only a few items ahead of the consumer, which bounds memory."""

        def run(item: Any) -> T:
            with self._slots:
                return without_numpy_warnings(function, _load_spilled(item))

        waiting: list[Future[T]] = []
        with ThreadPoolExecutor(self.jobs, initializer=threadpool_limits, initargs=(1, "openmp")) as pool:
            for item in items:
                waiting.append(pool.submit(run, item))
                if len(waiting) > self.jobs:
                    yield waiting.pop(0).result()
            while waiting:
                yield waiting.pop(0).result()

    def keep(self, title: str, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Handle]:
        folder = self._folder

        def store(item: Any) -> _Spilled:
            value = function(item)
            try:
                return _Spilled(value, folder / uuid4().hex)
            except OSError as error:
                raise InputError(
                    f"A partition could not be set aside in {folder.parent} ({error.strerror}). "
                    "Free some space, or set TMPDIR to a larger disk."
                ) from None

        return self.map(title, store, items)

    def exchange(
        self,
        title: str,
        kept: Sequence[Handle],
        cut: Callable[[Any, int], T],
        join: Callable[[list[T]], Any],
        count: int,
    ) -> list[Handle]:
        return self.keep(title, lambda place: join([cut(each.load(), place) for each in kept]), range(count))
