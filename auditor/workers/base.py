"""What the audit asks of its workers. Results come back in order, so they never depend on who was quickest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # what is being done, how many steps are finished, and of how many
Kept = Any  # stands for a value that the workers hold, for as long as anything refers to it


class Workers(ABC):
    are_remote = False

    def __init__(self, jobs: int, progress: Progress | None = None) -> None:
        self.jobs = jobs
        self.progress: Progress = progress or (lambda title, done, total: None)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A worker starts no work of its own, so a study reaches it with None here."""
        return type(None), ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def each(self, function: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        """In place of a `Kept`, also inside tuples, the function gets its value."""

    @abstractmethod
    def keep(self, title: str, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Kept]:
        """Work out values that are too large to hold together, so that they can be visited many times."""

    @abstractmethod
    def exchange(
        self, title: str, kept: Sequence[Kept], cut: Callable[[Any, int], T], join: Callable[[list[T]], Any], count: int
    ) -> list[Kept]:
        """Keep `count` new values. The nth is joined from the nth piece that is cut from each of the old ones."""

    def map(self, title: str, function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """Like `each`, with progress."""
        results = []
        for result in self.each(function, items):
            results.append(result)
            self.progress(title, len(results), len(items))
        return results
