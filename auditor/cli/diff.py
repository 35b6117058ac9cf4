"""`auditor diff`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from auditor.cli import console, options
from auditor.errors import InputError
from auditor.wording import counted

if TYPE_CHECKING:
    from auditor.api.result import Diff

MOST_LINES = 8  # of each list


def diff(
    audits: Annotated[
        list[Path], Argument(metavar="OLD NEW", help="Audits, oldest first: each a folder, audit.json or dossier.pdf.")
    ],
    output: options.Output = Path("diff"),
    formats: Annotated[
        list[str] | None, Option("--format", help="Some of html, pdf, md and json, with commas. Default: all.")
    ] = None,
    fail_on: Annotated[
        options.GateLevel | None,
        Option(
            case_sensitive=False,
            help="Exit with 1 on a new finding this severe, a material worsening, or a loosened requirement or limit.",
        ),
    ] = None,
    templates: options.Templates = None,
    logo: options.Logo = None,
) -> None:
    """Compare two audits. Given more, compare the last two and draw the history of all."""
    from auditor.api.result import diff
    from auditor.api.saving import save_diff

    if len(audits) < 2:
        raise InputError("A diff needs two audits. Give the earlier one, and then the later one.")
    result = diff(*audits)
    saved = save_diff(result.changes, output, formats, templates, logo)
    summarise(result)
    status = console.report_files(saved)
    if fail_on and (failures := result.failures(fail_on.value)):
        console.complain(f"\n--fail-on {fail_on.value} was reached:", *_listed(failures))
        status = status or console.Exit.GATE_REACHED
    raise Exit(status)


def summarise(result: "Diff") -> None:
    from auditor.report.diff.outline import finding_rows, goalposts, question_rows, title, verdict_rows

    changes = result.changes
    console.say(_line(f"{title(changes)}: {changes.conclusion.headline}"), bold=True)
    console.say(_line(changes.conclusion.text))
    moved = [f"{kind}: {text}" for kind, text in goalposts(changes)]
    findings = [f"{row.state} ({row.finding.severity}): {row.finding.title}" for row in finding_rows(changes)]
    questions = [f"{row.state} question: {row.question.title}" for row in question_rows(changes)]
    verdicts = [f"{row.when} ({row.status.lower()}): {row.headline}" for row in verdict_rows(changes)]
    for lines, colour in ((verdicts, None), (moved, "red"), (findings, None), (questions, None)):
        if lines:
            console.say("\n".join(["", *_listed(lines)]), colour=colour)


def _listed(lines: list[str]) -> list[str]:
    more = [f"  and {counted(len(lines) - MOST_LINES, 'more', 'more')}"] if len(lines) > MOST_LINES else []
    return [f"  - {_line(line)}" for line in lines[:MOST_LINES]] + more


def _line(text: str) -> str:
    """Collapse white space, since a CI runner could take a line that a record's text starts for a command."""
    return " ".join(text.split())
