"""What the command prints, and how it exits. Users' text is never read as markup or as a control code."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING

import typer

from auditor.wording import counted, listed

if TYPE_CHECKING:
    from auditor.api.result import Diff
    from auditor.api.saving import Saved
    from auditor.compare.verification import Verification
    from auditor.record.changes import Changes, KeyChange
    from auditor.record.record import Record

TOP_FINDINGS = 5
MOST_BULLETS, MOST_DIFFERENCES = 8, 12  # lines of each list of a diff, and of a verification
LONGEST_VALUE = 60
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
    report_review(record)
    failures = [f"{row.title}: {row.reason}" for row in record.omissions if row.status == "error"]
    reasons = {row.reason for row in record.omissions}
    failures += [
        f"{row.code}: {row.reason}" for row in record.checks if row.status == "error" and row.reason not in reasons
    ]
    complain(*failures)
    return max(report_files(saved), Exit.WRITTEN_IN_PART if record.is_partial else Exit.WRITTEN)


def report_review(record: "Record") -> None:
    """Print the opinion, and whatever was left off page one because it was given for another audit."""
    if record.policy:
        from auditor.policy.standing import not_shown

        if record.policy.opinion:
            say(f"  Opinion  {record.policy.opinion.rating}")
        for what, reason in not_shown(record):
            say(f'  Not shown: {what}. {reason}. To give it for this audit, write `audit: "{record.id}"` in it.')


def report_files(saved: "Saved") -> Exit:
    say()
    for path in saved.paths:
        say(f"Wrote {path}")
    for notice in saved.notices:
        say(notice, colour="yellow", error=True)
    complain(*saved.problems)
    return Exit.WRITTEN_IN_PART if saved.problems else Exit.WRITTEN


def report_diff(result: "Diff") -> None:
    """Print the last two audits' changes and, of more, their table: first, unless they are versions of one model."""
    changes = result.changes
    first, second = _report_changes, _report_candidates
    if changes.candidates and not changes.candidates.are_versions:
        first, second = second, first
    first(changes)
    if changes.candidates:
        say("\nThe last two in full:" if second is _report_changes else "")
        second(changes)


def _report_candidates(changes: "Changes") -> None:
    from auditor.report.diff.candidates import candidate_table

    if not (changes.candidates and (table := candidate_table(changes))):
        return
    say(_line(f"{table.title}: {changes.candidates.conclusion.headline}"), bold=True)
    say(_line(changes.candidates.conclusion.text) + "\n")
    rows = [[_line(cell) for cell in row] for row in table.cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say(f"  | {' | '.join(map(str.ljust, row, widths))}".rstrip())
    if lines := [*changes.candidates.caveats, *(f"{name}. {line}" for name, line in table.findings)]:
        say("\n".join(["", *bullets(lines)]))


def _report_changes(changes: "Changes") -> None:
    from auditor.report.diff.outline import finding_rows, goalposts, question_rows, title, verdict_rows

    say(_line(f"{title(changes)}: {changes.conclusion.headline}"), bold=True)
    say(_line(changes.conclusion.text))
    moved = [f"{kind}: {text}" for kind, text in goalposts(changes)]
    findings = [f"{row.state} ({row.finding.severity}): {row.finding.title}" for row in finding_rows(changes)]
    questions = [f"{row.state} question: {row.question.title}" for row in question_rows(changes)]
    verdicts = [f"{row.when} ({row.status.lower()}): {row.headline}" for row in verdict_rows(changes)]
    for lines, colour in ((verdicts, None), (moved, "red"), (findings, None), (questions, None)):
        if lines:
            say("\n".join(["", *bullets(lines)]), colour=colour)


def bullets(lines: list[str]) -> list[str]:
    more = [f"  and {counted(len(lines) - MOST_BULLETS, 'more', 'more')}"] if len(lines) > MOST_BULLETS else []
    return [f"  - {_line(line)}" for line in lines[:MOST_BULLETS]] + more


def _line(text: str) -> str:
    """Collapse white space, since a CI runner could take a line that a record's text starts for a command."""
    return " ".join(text.split())


def report_verification(found: "Verification", *, has_own_look: bool) -> Exit:
    if found.holds:
        same = f"all {counted(found.measures, 'measure')}, every finding and the conclusion came out the same"
        say(f"Verified. These are the audited inputs, and {same}.", bold=True, colour="green")
        if found.checked:
            say(f"Checked against the record: {listed(found.checked)}.")
    else:
        say("Not verified.", bold=True, colour="red")
        inputs = f"Not the audited ones: {', '.join(found.inputs)}." if found.inputs else "They are the audited ones."
        say(f"\nInputs. {inputs}")
        _list("The card differs:", _described(found.card))
        _list("Results that differ:", _described(found.results), otherwise="The results are the same.")
        _list("Documents that differ from the record:", found.documents)
        if found.documents and not has_own_look:
            say("If they were made with --templates or --logo, give the same here.")
    _list("Not compared:", found.not_compared)
    _list("The software has changed since:", _described(found.software))
    return Exit.WRITTEN if found.holds else Exit.GATE_REACHED


def _list(title: str, lines: list[str], otherwise: str = "") -> None:
    if lines or otherwise:
        say(f"\n{title if lines else otherwise}")
    for line in lines[:MOST_DIFFERENCES]:
        say(f"  {_line(line)}")
    if len(lines) > MOST_DIFFERENCES:
        say(f"  and {len(lines) - MOST_DIFFERENCES:,} more")


def _described(changes: "list[KeyChange]") -> list[str]:
    return [f"{each.key}: {_short(each.old)} in the audit, {_short(each.new)} now" for each in changes]


def _short(value: object) -> str:
    from auditor.report.phrases import shortened

    text = "absent" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return shortened(text, LONGEST_VALUE)
