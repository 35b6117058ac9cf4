"""`auditor run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from auditor.api.options import AUDIT_FORMATS, chosen
from auditor.cli import console, options
from auditor.cli.render_process import RenderProcess
from auditor.output import check_folder

SECTIONS = "data, design, performance, calibration, decisions, subgroups, errors, stress, drift, explanations"


def run(
    card: Annotated[Path, Argument(help="The model card, a YAML file.")],
    output: options.Output = Path("audit"),
    formats: options.Formats = None,
    only: Annotated[list[str] | None, Option(metavar="SECTIONS", help=f"Run only some of: {SECTIONS}.")] = None,
    skip: Annotated[list[str] | None, Option(metavar="SECTIONS", help="Leave these sections out.")] = None,
    trust_model: options.TrustModel = False,
    fail_on: options.FailOn = None,
    jobs: options.Jobs = None,
    policy: Annotated[
        Path | None, Option(metavar="FILE", help="The reviewers' own requirements, limits, waivers and sign-off.")
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="OLD", help="An earlier audit, for a chapter on what changed.")
    ] = None,
    templates: options.Templates = None,
    logo: options.Logo = None,
    workpapers: Annotated[
        Path | None, Option(metavar="DIR", help="Write the real rows behind each finding here, for the validator.")
    ] = None,
    scheduler: options.Scheduler = None,
    allow_urls: options.AllowUrls = False,
) -> None:
    """Audit a model, and write its dossier, model card and record."""
    wanted = chosen(formats, AUDIT_FORMATS, "--format", AUDIT_FORMATS)
    with RenderProcess(wanted, jobs, templates, logo) as renderer, console.progress_bar() as progress:
        from auditor.api.auditing import audit
        from auditor.api.saving import AUDIT_FILES

        check_folder(output, AUDIT_FILES)
        result = audit(
            card,
            trust_model=trust_model,
            only=only,
            skip=skip,
            jobs=jobs,
            policy=policy,
            against=against,
            workpapers=workpapers,
            scheduler=scheduler,
            allow_urls=allow_urls,
            progress=progress,
        )
        progress("Writing the documents", 9, 9)
        saved = renderer.save(result.record, output)
    status = console.report(result.record, saved)
    failing = {"high", fail_on.value} if fail_on else set()
    if not status and any(finding.severity in failing and not finding.waiver for finding in result.record.findings):
        status = console.Exit.GATE_REACHED
    raise Exit(status)
