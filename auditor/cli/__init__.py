"""The `auditor` command."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from auditor.cli.commands import COMMANDS
from auditor.cli.console import Exit, complain
from auditor.cli.lifetime import stoppable
from auditor.environment import PYARROW_FOR_NUMPY_1, ignore_local_matplotlibrc, safe_child_processes
from auditor.errors import InputError
from auditor.version import VERSION

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in COMMANDS:
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"auditor {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Audit a trained model, and write its model card and evaluation dossier."""


def main() -> None:
    # Imports and layout make millions of objects that stay. Looking among them for garbage costs a tenth of a run.
    gc.set_threshold(10_000_000)
    atexit.register(gc.freeze)
    # The audit has threads of its own. Those of the numerical libraries would spin on the cores that they need.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # so that NumPy can use what Arrow has freed
    sys.path[:] = filter(None, sys.path)  # `python -c` puts the working folder there, as ""
    ignore_local_matplotlibrc()
    try:
        with stoppable(), safe_child_processes():
            app()
    except InputError as error:
        complain(*error.problems)
        sys.exit(Exit.UNUSABLE_INPUT)
    except ImportError as error:
        if not str(error).startswith("pyarrow requires NumPy 2"):
            raise
        complain(f'{error}. To keep this NumPy, run: pip install "{PYARROW_FOR_NUMPY_1}"')
        sys.exit(Exit.UNUSABLE_INPUT)
