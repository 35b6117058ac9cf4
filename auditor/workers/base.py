"""The interface of the workers. Results come back in order, so they never depend on scheduling."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # what is being done, how many steps are finished, and of how many
Handle = Any  # refers to a value that the workers hold until the handle is garbage-collected


class Workers(ABC):
    are_remote = False

    def __init__(self, jobs: int, progress: Progress | None = None) -> None:
        self.jobs = jobs
        self.progress: Progress = progress or (lambda title, done, total: None)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Pickle as None: a study that is sent to a worker starts no work of its own there."""
        return type(None), ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def each(self, function: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        """Yield `function` of each item. A `Handle`, also inside a tuple, is replaced by its value."""

    @abstractmethod
    def keep(self, title: str, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Handle]:
        """Compute `function` of each item, and return handles to the results, which need not fit in memory together."""

    @abstractmethod
    def exchange(
        self,
        title: str,
        kept: Sequence[Handle],
        cut: Callable[[Any, int], T],
        join: Callable[[list[T]], Any],
        count: int,
    ) -> list[Handle]:
        """Shuffle into `count` new values: the nth is `join` of `cut(value, n)` for every value in `kept`."""

    def map(self, title: str, function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """Like `each`, with progress."""
        results = []
        for result in self.each(function, items):
            results.append(result)
            self.progress(title, len(results), len(items))
        return results
