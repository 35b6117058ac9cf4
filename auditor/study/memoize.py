"""Thread-safe caching of results on the object that they belong to."""

from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class _Cache(dict):
    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Pickle as empty, so that cached results are not sent to workers."""
        return _Cache, ()


def memoize(function: F) -> F:
    """Cache a function's result on its first argument, keyed by the other positional arguments."""

    @wraps(function)
    def cached(owner: Any, *arguments: Any) -> Any:
        lock, result = vars(owner).setdefault("_once", _Cache()).setdefault((function, arguments), (Lock(), []))
        with lock:
            if not result:
                result.append(function(owner, *arguments))
        return result[0]

    return cast(F, cached)
