"""The process's surroundings: the bundled folders, imports from threads, and the working folder.

The working folder may come from the party under review, so it must not configure or run anything.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, contextmanager
from datetime import UTC, date, datetime
from importlib import import_module
from pathlib import Path
from threading import RLock

# Analyses run in threads, and import slow libraries only when they need them. The modules of scikit-learn and SciPy
# import each other, so two threads at once can be handed half-made ones.
IMPORT_LOCK = RLock()

PYARROW_FOR_NUMPY_1 = "pyarrow<26"  # later releases refuse to load beside NumPy 1, and do not tell installers so


def bundled(name: str) -> Path:
    """Return the folder `templates` or `examples`: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parent / name


def today() -> date:
    """Return the date in UTC, or the one that SOURCE_DATE_EPOCH fixes."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    return (datetime.fromtimestamp(int(epoch), UTC) if epoch.isdigit() else datetime.now(UTC)).date()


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
