"""Workers on an existing Dask cluster, which holds the partitions and recomputes any that are lost."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import is_dataclass
from io import BytesIO
from threading import Lock
from typing import Any

from threadpoolctl import threadpool_limits

from auditor.errors import InputError
from auditor.version import VERSION
from auditor.workers.base import Handle, Progress, T, Workers
from auditor.workers.local import without_numpy_warnings

CONNECT_TIMEOUT = 5  # seconds to wait for the scheduler, and then for a first worker


class ClusterWorkers(Workers):
    """Objects of the `heavy` types are sent once, however many functions refer to them."""

    are_remote = True

    def __init__(self, address: str, heavy: tuple[type, ...], jobs: int, progress: Progress | None = None) -> None:
        super().__init__(jobs, progress)
        self._client, self._heavy = _connect(address), heavy
        self._sent: dict[int, tuple[Any, Any]] = {}  # by id: the object, which must outlive its id, and its future
        self._sending = Lock()
        self._cleanup = ExitStack()
        self._cleanup.callback(self._client.close)
        self._cleanup.enter_context(_large_tasks_allowed())

    def close(self) -> None:
        self._cleanup.close()

    def each(self, function: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        futures = list(map(self._submitter(function), items))
        while futures:
            yield _result(futures.pop(0))

    def keep(self, title: str, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Handle]:
        return list(map(self._submitter(function), items))

    def exchange(
        self,
        title: str,
        kept: Sequence[Handle],
        cut: Callable[[Any, int], T],
        join: Callable[[list[T]], Any],
        count: int,
    ) -> list[Handle]:
        """Cut each piece on the worker that holds its value, so that only the pieces are transferred."""
        piece = self._submitter(lambda item: cut(*item))
        return self.keep(title, join, [[piece((each, place)) for each in kept] for place in range(count)])

    def _submitter(self, function: Callable[[Any], Any]) -> Callable[[Any], Handle]:
        """Return a function that submits `function` for an item and returns the future."""
        import cloudpickle

        shared, stream = [], BytesIO()

        def shared_index(value: Any) -> int | None:
            if not isinstance(value, self._heavy):
                return None
            shared.append(self._send(value))
            return len(shared) - 1

        class Pickler(cloudpickle.Pickler):
            persistent_id = staticmethod(shared_index)

            def reducer_override(self, value: Any) -> Any:
                """Write a copy of a dataclass's state, to which another thread may be adding a cached result."""
                if not is_dataclass(type(value)):
                    return super().reducer_override(value)
                return tuple(
                    part.copy() if isinstance(part, dict) else part for part in value.__reduce_ex__(self.proto)
                )

        Pickler(stream).dump(function)
        payload = self._client.submit(bytes, stream.getvalue(), pure=False)
        return lambda item: self._client.submit(_call, payload, item, *shared, pure=False)

    def _send(self, value: Any) -> Any:
        """Send a value once, as a task: scattered data could not be recovered if its worker were lost."""
        import cloudpickle

        with self._sending:
            if id(value) not in self._sent:
                try:
                    content = cloudpickle.dumps(value)
                except (TypeError, pickle.PicklingError) as error:
                    raise InputError(
                        f"The model cannot be sent to a cluster ({error}). Leave out --scheduler."
                    ) from None
                self._sent[id(value)] = value, self._client.submit(pickle.loads, content, pure=False)
            return self._sent[id(value)][1]


def _call(payload: bytes, item: Any, *shared: Any) -> Any:
    unpickler = type("Unpickler", (pickle.Unpickler,), {"persistent_load": staticmethod(shared.__getitem__)})
    function = unpickler(BytesIO(payload)).load()
    with threadpool_limits(1):
        return without_numpy_warnings(function, item)


def _result(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except (KilledWorker, FileNotFoundError, ImportError) as error:
        raise InputError(
            f"The cluster could not do its part ({type(error).__name__}). Its workers need enough memory, the model's "
            "libraries, and the data at the same path."
        ) from error


def _large_tasks_allowed() -> AbstractContextManager:
    """Silence Dask's advice to scatter the model and the samples, which are sent as tasks on purpose."""
    import dask

    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. In auditor\'s folder, run: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}. Start one, or correct --scheduler.") from None
    try:
        client.wait_for_workers(1, timeout=CONNECT_TIMEOUT)
        versions = set(client.run(lambda: __import__("auditor").__version__).values())
    except (TimeoutError, ImportError):
        versions = set()
    if versions != {VERSION}:
        client.close()
        raise InputError(
            f"The scheduler at {address} needs workers, each with auditor {VERSION}. Start or update them."
        )
    return client
