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
from typing import Any
from uuid import uuid4
from weakref import finalize

import numpy as np
from threadpoolctl import threadpool_limits

from auditor.errors import InputError
from auditor.workers.base import Kept, Progress, T, Workers

ALIGNMENT, SMALL = 64, 4096  # bytes


def quietly(function: Callable[[Any], T], item: Any) -> T:
    """NaN is how the statistics say "no value", so NumPy need not warn of it."""
    with np.errstate(all="ignore"):
        return function(item)


class _Stored:
    """A pickle whose arrays lie in a file. Loading maps them, so only those that are then used are read."""

    def __init__(self, value: Any, path: Path) -> None:
        self._path = path
        self._spans: list[slice] = []
        finalize(self, path.unlink, missing_ok=True)
        with path.open("wb") as file:

            def write(array: pickle.PickleBuffer) -> bool:
                """True leaves it in the outline: a result that kept a small array would keep the whole file mapped."""
                if array.raw().nbytes < SMALL:
                    return True
                start = file.seek(file.tell() + -file.tell() % ALIGNMENT)
                self._spans.append(slice(start, start + file.write(array.raw())))
                return False

            self._outline = pickle.dumps(value, protocol=5, buffer_callback=write)

    def load(self) -> Any:
        if not self._spans:
            return pickle.loads(self._outline)
        with self._path.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return pickle.loads(self._outline, buffers=[content[span] for span in self._spans])


def _loaded(item: Any) -> Any:
    if type(item) is tuple:
        return tuple(map(_loaded, item))
    return item.load() if isinstance(item, _Stored) else item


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
                return quietly(function, _loaded(item))

        waiting: list[Future[T]] = []
        with ThreadPoolExecutor(self.jobs, initializer=threadpool_limits, initargs=(1, "openmp")) as pool:
            for item in items:
                waiting.append(pool.submit(in_turn, item))
                if len(waiting) > self.jobs:
                    yield waiting.pop(0).result()
            while waiting:
                yield waiting.pop(0).result()

    def keep(self, title: str, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Kept]:
        folder = self._folder

        def store(item: Any) -> _Stored:
            value = function(item)
            try:
                return _Stored(value, folder / uuid4().hex)
            except OSError as error:
                raise InputError(
                    f"A partition could not be set aside in {folder.parent} ({error.strerror}). "
                    "Free some space, or set TMPDIR to a larger disk."
                ) from None

        return self.map(title, store, items)

    def exchange(
        self, title: str, kept: Sequence[Kept], cut: Callable[[Any, int], T], join: Callable[[list[T]], Any], count: int
    ) -> list[Kept]:
        return self.keep(title, lambda place: join([cut(each.load(), place) for each in kept]), range(count))
