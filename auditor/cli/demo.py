from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from auditor.cli import console, options
from auditor.cli.diff import summarise


def demo(
    name: Annotated[str, Argument(help="The example to build.")] = "readmission",
    output: options.Output = Path("demo"),
) -> None:
    """Build a bundled example study, and audit it. Of an example with several versions, also write their diff."""
    from auditor.api.auditing import audit
    from auditor.api.diffing import diff
    from auditor.demo import build

    with console.progress_bar() as progress:
        *older_cards, card = build(name, output / "study")
        older = [audit(each, progress=progress) for each in older_cards]
        newest = audit(card, against=older[-1] if older else None, progress=progress)
        progress("Writing the documents", 9, 9)
        saved = console.save(newest, output, None)
        saved_older = [console.save(each, output / f"version-{place}", None) for place, each in enumerate(older, 1)]
    console.say(f"The example's card, data and model are in {card.parent}.\n")
    statuses = [console.report(newest.record, saved)]
    if older:
        changes = diff(*older, newest)
        console.say()
        summarise(changes)
        statuses += map(console.report_files, [*saved_older, console.save(changes, output / "diff", None)])
    raise Exit(max(statuses))
