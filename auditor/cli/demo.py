"""`auditor demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from auditor.api.options import AUDIT_FORMATS
from auditor.cli import console, options
from auditor.cli.diff import summarise
from auditor.cli.render_process import RenderProcess
from auditor.output import check_folder


def demo(
    name: Annotated[str, Argument(help="The example to build.")] = "readmission",
    output: options.Output = Path("demo"),
) -> None:
    """Build a bundled example study, and audit it. Of an example with several versions, also write their diff."""
    from auditor.api.auditing import audit
    from auditor.api.result import diff
    from auditor.api.saving import AUDIT_FILES, DIFF_FILES, save_audit, save_diff
    from auditor.demo import build, cards_of

    older_folders = [output / f"version-{n}" for n in range(1, len(cards_of(name)))]
    for folder in (output, *older_folders):
        check_folder(folder, AUDIT_FILES)
    if older_folders:
        check_folder(output / "diff", DIFF_FILES)
    with RenderProcess(list(AUDIT_FORMATS)) as renderer, console.progress_bar() as progress:
        *older_cards, card = build(name, output / "study")
        older = [audit(each, progress=progress) for each in older_cards]
        newest = audit(card, against=older[-1] if older else None, progress=progress)
        progress("Writing the documents", 9, 9)
        finish = renderer.start(newest.record, output)
        # Printing is the slow part, so an earlier version gets no PDF.
        others = [
            save_audit(each.record, folder, "html,json") for each, folder in zip(older, older_folders, strict=True)
        ]
        if changes := diff(*older, newest) if older else None:
            others.append(save_diff(changes.changes, output / "diff"))
        saved = finish()
    console.say(f"The example's card, data and model are in {card.parent}.\n")
    status = console.report(newest.record, saved)
    if changes:
        console.say()
        summarise(changes)
    raise Exit(max([status, *map(console.report_files, others)]))
