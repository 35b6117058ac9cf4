"""Options that several subcommands have."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class GateLevel(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"


def _readable(logo: Path | None) -> Path | None:
    """Refuse an unusable logo before the audit, and not after it."""
    if logo:
        from auditor.report.look import logo_data_url

        logo_data_url(logo)
    return logo


StoredAudit = Annotated[Path, Argument(help="An audit's folder, its audit.json or its dossier.pdf.")]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
Formats = Annotated[list[str] | None, Option("--format", help="Some of html, pdf and json, with commas. Default: all.")]
Templates = Annotated[
    Path | None, Option(metavar="DIR", exists=True, file_okay=False, help="Templates that replace the built-in ones.")
]
Logo = Annotated[
    Path | None, Option(metavar="FILE", callback=_readable, help="A PNG, JPEG or SVG logo for the first page.")
]
TrustModel = Annotated[
    bool, Option("--trust-model", help="Load a pickle, a joblib file or a Python function, which can run any code.")
]
FailOn = Annotated[
    GateLevel | None, Option(case_sensitive=False, help="Exit with 1 on a finding this severe, or more.")
]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="How many things to do at once.")]
AllowUrls = Annotated[bool, Option("--allow-urls", help="Let the card name its data by fsspec URLs, such as s3://.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run partitions and refits on this Dask cluster.")]
