"""Runs the `auditor` command in this process."""

import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from auditor.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


def auditor(*arguments):
    out, err = io.StringIO(), io.StringIO()
    argv = ["auditor", *map(str, arguments)]
    with patch("sys.argv", argv), redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop:
        main()
    return Run(stop.value.code or 0, out.getvalue(), err.getvalue())
