from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from auditor.cli import console, options


def demo(
    name: Annotated[str, Argument(help="The example to build.")] = "readmission",
    output: options.Output = Path("demo"),
) -> None:
    """Build a bundled example study, and audit it."""
    from auditor.api.auditing import audit
    from auditor.demo import build

    with console.progress_bar() as progress:
        card = build(name, output / "study")[-1]
        result = audit(card, progress=progress)
        saved = console.save(result, output, None)
    console.say(f"The example's card, data and model are in {card.parent}.\n")
    raise Exit(console.report(result.record, saved))
