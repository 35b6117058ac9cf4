"""`auditor render` and `auditor export`, which work from a stored audit alone."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from auditor.api.options import AUDIT_FORMATS, chosen
from auditor.cli import console, options
from auditor.cli.render_process import RenderProcess
from auditor.output import check_folder


def render(
    audit: options.StoredAudit,
    output: options.Output = Path("audit"),
    formats: options.Formats = None,
    templates: options.Templates = None,
    logo: options.Logo = None,
) -> None:
    """Draw the documents again, from the record alone."""
    # Saving replaces all of a folder's audit, so the record always goes along: this may be its only copy.
    wanted = chosen(formats and [*formats, "json"], AUDIT_FORMATS, "--format", AUDIT_FORMATS)
    with RenderProcess(wanted, None, templates, logo) as renderer:
        from auditor.api.result import load
        from auditor.api.saving import AUDIT_FILES

        check_folder(output, AUDIT_FILES)
        saved = renderer.save(load(audit).record, output)
    raise Exit(console.report_files(saved))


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
