from pathlib import Path

from typer import Exit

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
    with RenderProcess(wanted, None, templates, logo) as press:
        from auditor.api.result import load
        from auditor.api.saving import AUDIT_FILES

        check_folder(output, AUDIT_FILES)
        saved = press.save(load(audit).record, output)
    raise Exit(console.report_files(saved))
