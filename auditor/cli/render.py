from pathlib import Path

from typer import Exit

from auditor.cli import console, options


def render(
    audit: options.StoredAudit,
    output: options.Output = Path("audit"),
    formats: options.Formats = None,
    templates: options.Templates = None,
    logo: options.Logo = None,
) -> None:
    """Draw the documents again, from the record alone."""
    from auditor.api.result import load

    stored = load(audit)
    # Saving replaces all of a folder's audit, so the record always goes along: this may be its only copy.
    saved = console.save(stored, output, formats and [*formats, "json"], templates, logo)
    raise Exit(console.report_files(saved))
