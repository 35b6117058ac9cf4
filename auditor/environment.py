"""Keeps the working folder, which may come from the party under review, from configuring or running anything."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, contextmanager
from importlib import import_module
from pathlib import Path


@contextmanager
def variables(**values: str) -> Iterator[None]:
    """Set environment variables for the length of a block."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


def safe_child_processes() -> AbstractContextManager[None]:
    """Keep Python processes that libraries start, as joblib does, from importing from the working folder."""
    return variables(PYTHONSAFEPATH="1")


def ignore_local_matplotlibrc() -> None:
    """Import matplotlib from elsewhere, since it would read and partly evaluate this file in the working folder."""
    if Path("matplotlibrc").exists():
        with chdir(Path(__file__).parent):
            import_module("matplotlib")
