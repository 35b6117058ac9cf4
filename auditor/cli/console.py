"""What the command prints, and how it exits. Users' text is never read as markup or as a control code."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING

import typer

from auditor.wording import counted

if TYPE_CHECKING:
    from auditor.api.saving import Saved
    from auditor.record.record import Record

TOP_FINDINGS = 5
COLOURS = {"high": "red", "medium": "yellow"}


class Exit(IntEnum):
    WRITTEN = 0
    GATE_REACHED = 1
    UNUSABLE_INPUT = 2
    WRITTEN_IN_PART = 3


def say(text: str = "", *, bold: bool = False, colour: str | None = None, error: bool = False) -> None:
    typer.secho(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), bold=bold or None, fg=colour, err=error)


def complain(*problems: str) -> None:
    for problem in problems:
        say(problem, colour="red", error=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a function that reports progress, which is shown on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda title, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading the inputs", total=None)
        yield lambda title, done, total: bar.update(task, description=title, completed=done, total=total + 1)


def report(record: "Record", saved: "Saved") -> Exit:
    """Print the conclusion, the top findings and questions, the paths, and whatever went wrong."""
    from auditor.report.conclusion import conclusion

    result = conclusion(record)
    say(f"{record.card.title}: {result.headline}", bold=True)
    say(f"{result.body}\n")
    for finding in record.findings[:TOP_FINDINGS]:
        label = "waived" if finding.waiver else finding.severity
        say(f"  {label.capitalize():<8} {finding.title}", colour=COLOURS.get(label))
    if (more := len(record.findings) - TOP_FINDINGS) > 0:
        say(f"  and {counted(more, 'more finding')}")
    for question in record.questions[:TOP_FINDINGS]:
        say(f"  Question {question.title} Answer it under `{question.answered_by}`.", colour=COLOURS["medium"])
    if (more := len(record.questions) - TOP_FINDINGS) > 0:
        say(f"  and {counted(more, 'more question')}")
    for unused in record.unused_keys:
        say(f"  Not used `{unused.key}` of the card. {unused.reason}")
    failures = [f"{row.title}: {row.reason}" for row in record.omissions if row.status == "error"]
    reasons = {row.reason for row in record.omissions}
    failures += [
        f"{row.code}: {row.reason}" for row in record.checks if row.status == "error" and row.reason not in reasons
    ]
    complain(*failures)
    return max(report_files(saved), Exit.WRITTEN_IN_PART if record.is_partial else Exit.WRITTEN)


def report_files(saved: "Saved") -> Exit:
    say()
    for path in saved.paths:
        say(f"Wrote {path}")
    for notice in saved.notices:
        say(notice, colour="yellow", error=True)
    complain(*saved.problems)
    return Exit.WRITTEN_IN_PART if saved.problems else Exit.WRITTEN
