"""Work that several analyses need is done once, by whichever thread asks first."""

from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class _Results(dict):
    def __reduce__(self) -> tuple[type, tuple[()]]:
        """They stay behind when their owner is sent to a worker."""
        return _Results, ()


def memoize(function: F) -> F:
    """Keep the result on the first argument, for each value of the other (positional) ones."""

    @wraps(function)
    def remembered(owner: Any, *arguments: Any) -> Any:
        lock, result = vars(owner).setdefault("_once", _Results()).setdefault((function, arguments), (Lock(), []))
        with lock:
            if not result:
                result.append(function(owner, *arguments))
        return result[0]

    return cast(F, remembered)
