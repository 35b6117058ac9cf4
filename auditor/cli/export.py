from pathlib import Path
from typing import Annotated

from typer import Option

from auditor.cli import console, options


def export(
    audit: options.StoredAudit,
    to: Annotated[str, Option(metavar="FORMAT", help="One of huggingface, cyclonedx, csv and junit.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="PATH", help="A folder, or a file such as results.xml.")
    ] = Path("export"),
) -> None:
    """Write an audit in another tool's format, from the record alone."""
    from auditor.api.result import load

    for path in load(audit).export(to, output):
        console.say(f"Wrote {path}")
