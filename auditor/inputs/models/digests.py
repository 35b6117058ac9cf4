"""Hashes a model that is given in memory."""

import sys
from pathlib import Path
from pickle import PicklingError
from types import CodeType, FunctionType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

INSTALLED = {"site-packages", "dist-packages"}
# How objects without a state to hash refuse to be pickled: locks, connections, C pointers and the like.
UNPICKLABLE = (PicklingError, TypeError, ValueError, AttributeError, RuntimeError, OSError)


def object_digest(model: Any) -> str:
    """Return the SHA-256 of an object's state, with the code of the user's own functions and the values they read."""
    return _Hasher(hash_name="sha256").hash(model)


class _Hasher(NumpyHasher):
    """Hashes the user's functions and classes by their code. Pickle writes only their names, and fails on a lambda."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return str, (value.__name__,)
        if isinstance(value, frozenset):  # whose order differs from one process to the next
            return set, (set(value),)
        if isinstance(value, CodeType):  # without its file and lines, which differ from one notebook run to the next
            return tuple, ((value.co_code, value.co_names, value.co_consts),)
        if isinstance(value, FunctionType) and _is_user_code(value):
            read = {
                name: value.__globals__[name] for name in _referenced_names(value.__code__) if name in value.__globals__
            }
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            # As state, which is written once the function is remembered, since a function may refer to itself.
            return object, (), (value.__code__, value.__defaults__, value.__kwdefaults__, cells, read)
        if isinstance(value, type) and _is_user_code(value):
            methods = {name: each for name, each in vars(value).items() if isinstance(each, FunctionType)}
            return object, (), (value.__qualname__, value.__bases__, methods)
        return NotImplemented

    def save_global(self, value: Any, name: str | None = None, *_: Any) -> None:
        self.save(f"{getattr(value, '__module__', '')}.{name or value.__qualname__}")

    def save(self, value: Any, *_: Any) -> None:
        try:
            super().save(value)
        except UNPICKLABLE:
            super().save(type(value).__qualname__)


def _is_user_code(value: FunctionType | type) -> bool:
    """Return whether it comes from neither Python nor an installed library, whose versions are recorded instead."""
    module = value.__module__ or ""
    if module == "__main__":
        return True
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] not in sys.stdlib_module_names and INSTALLED.isdisjoint(Path(file).parts)


def _referenced_names(code: CodeType) -> set[str]:
    """Return the names that a function reads, also within its comprehensions and inner functions."""
    return set(code.co_names).union(*(_referenced_names(each) for each in code.co_consts if isinstance(each, CodeType)))
