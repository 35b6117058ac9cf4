"""Threads on this machine. Partitions wait in a private temporary folder, and are mapped into memory in turn."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from auditor.errors import InputError
from auditor.workers.base import Kept, T, Workers


def quietly(function: Callable[[Any], T], item: Any) -> T:
    """NaN is how the statistics say "no value", so NumPy need not warn of it."""
    with np.errstate(all="ignore"):
        return function(item)


class LocalWorkers(Workers):
    @cached_property
    def _folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="auditor-"))

    def close(self) -> None:
        if "_folder" in vars(self):
            shutil.rmtree(self._folder, ignore_errors=True)

    def each(self, function: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        """Only a few results are ever waiting, which bounds memory."""
        waiting: list[Future[T]] = []
        with ThreadPoolExecutor(self.jobs, initializer=threadpool_limits, initargs=(1, "openmp")) as pool:
            for item in items:
                waiting.append(pool.submit(quietly, function, item))
                if len(waiting) > self.jobs:
                    yield waiting.pop(0).result()
            while waiting:
                yield waiting.pop(0).result()

    def keep(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Kept:
        import joblib

        folder = Path(tempfile.mkdtemp(dir=self._folder))

        def store(index: int) -> Path:
            value, path = function(items[index]), folder / str(index)
            try:
                joblib.dump(value, path)
            except OSError as error:
                raise InputError(
                    f"A partition could not be set aside in {self._folder.parent} ({error.strerror}). "
                    "Free some space, or set TMPDIR to a larger disk."
                ) from None
            return path

        paths = self.map("Scoring the partitions", store, range(len(items)))
        return lambda visit: self.each(lambda path: visit(joblib.load(path, mmap_mode="r")), paths)
