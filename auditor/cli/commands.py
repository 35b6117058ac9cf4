"""The subcommands. Each imports what is slow only when it runs, as do the names that `auditor` exports."""

import json
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import auditor
from auditor.api.options import AUDIT_FORMATS, audit_formats, chosen
from auditor.cli import console
from auditor.cli.render_process import RenderProcess
from auditor.errors import InputError, nearest
from auditor.output import check_folder

SECTIONS = "data, design, performance, calibration, decisions, subgroups, errors, stress, drift, explanations"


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
Formats = Annotated[
    list[str] | None,
    Option("--format", help="Some of html, pdf, json, docx and xlsx, with commas. Default: the first three."),
]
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


def demo(
    name: Annotated[str, Argument(help="The example to build.")] = "readmission",
    output: Output = Path("demo"),
) -> None:
    """Build a bundled example study, and audit it. Of an example with several versions, also write their diff."""
    from auditor.api.saving import DIFF_FILES, audit_files, save_audit, save_diff
    from auditor.demo import build, cards_of, review_of

    older_folders = [output / f"version-{n}" for n in range(1, len(cards_of(name)))]
    for folder in (output, *older_folders):
        check_folder(folder, audit_files(folder))
    if older_folders:
        check_folder(output / "diff", DIFF_FILES)
    with RenderProcess(list(AUDIT_FORMATS)) as renderer, console.progress_bar() as progress:
        audits: list[auditor.Audit] = []
        for card in build(name, output / "study"):
            with review_of(card) as policy:
                against = audits[-1] if audits else None
                audits.append(auditor.audit(card, policy=policy, against=against, progress=progress))
        *older, newest = audits
        progress("Writing the documents", 9, 9)
        finish = renderer.start(newest.record, output)
        # Printing is the slow part, so an earlier version gets no PDF.
        others = [
            save_audit(each.record, folder, "html,json") for each, folder in zip(older, older_folders, strict=True)
        ]
        if changes := auditor.diff(*older, newest) if older else None:
            others.append(save_diff(changes.changes, output / "diff"))
        saved = finish()
    console.say(f"The example's card, data and model are in {card.parent}.\n")
    status = console.report(newest.record, saved)
    if changes:
        console.say()
        console.report_diff(changes)
    raise Exit(max([status, *map(console.report_files, others)]))


def init(
    data: Annotated[
        list[Path] | None, Argument(help="The table to test on, or one for each site.", show_default=False)
    ] = None,
    test: Annotated[Path | None, Option("--test", "--data", help="The same, as an option.")] = None,
    train: Annotated[Path | None, Option(help="The table that the model was trained on.")] = None,
    model: Annotated[str | None, Option(help="The model's file or folder, or module:function.")] = None,
    target: Annotated[str | None, Option(help="The column of outcomes, if the guess is wrong.")] = None,
    columns: Annotated[str | None, Option(help="The column names of files without a header, with commas.")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
    trust_model: TrustModel = False,
    output: Annotated[Path, Option("--output", "-o", help="The card to write.")] = Path("card.yaml"),
) -> None:
    """Look at a model and its data, and write a commented starter card."""
    tables = [*(data or []), *filter(None, [test])]
    if not (tables or (train and model)):
        raise InputError(
            "Name the table to test on, as in: auditor init test.csv --train train.csv --model model.skops. "
            "With no test set, give --train and --model alone to cross-validate."
        )
    from auditor.init import write_card

    header = [name.strip() for name in columns.split(",")] if columns else None
    console.say(
        write_card(
            output,
            test=tables[0] if len(tables) == 1 else None,
            sites=tables if tables[1:] else (),
            train=train,
            model=model,
            target=target,
            header=header,
            sheet=sheet,
            trust=trust_model,
        )
    )


def run(
    card: Annotated[Path, Argument(help="The model card, a YAML file.")],
    output: Output = Path("audit"),
    formats: Formats = None,
    only: Annotated[list[str] | None, Option(metavar="SECTIONS", help=f"Run only some of: {SECTIONS}.")] = None,
    skip: Annotated[list[str] | None, Option(metavar="SECTIONS", help="Leave these sections out.")] = None,
    trust_model: TrustModel = False,
    fail_on: FailOn = None,
    jobs: Jobs = None,
    policy: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The reviewers' own rules, findings and sign-off. It may be given more than once."),
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="OLD", help="An earlier audit, for a chapter on what changed.")
    ] = None,
    templates: Templates = None,
    logo: Logo = None,
    workpapers: Annotated[
        Path | None, Option(metavar="DIR", help="Write the real rows behind each finding here, for the validator.")
    ] = None,
    scheduler: Scheduler = None,
    allow_urls: AllowUrls = False,
) -> None:
    """Audit a model, and write its dossier, model card and record."""
    wanted = audit_formats(formats, "--format")
    with RenderProcess(wanted, jobs, templates, logo) as renderer, console.progress_bar() as progress:
        from auditor.api.saving import check_can_save
        from auditor.card.read import read_card

        check_can_save(output, wanted, templates)
        read_card(card)  # refuses a partial card, which Python would complete: a gate must not rest on guesses
        result = auditor.audit(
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


def diff(
    audits: Annotated[
        list[Path], Argument(metavar="OLD NEW", help="Audits, oldest first: each a folder, audit.json or dossier.pdf.")
    ],
    output: Output = Path("diff"),
    formats: Annotated[
        list[str] | None, Option("--format", help="Some of html, pdf, md and json, with commas. Default: all.")
    ] = None,
    fail_on: Annotated[
        GateLevel | None,
        Option(
            case_sensitive=False,
            help="Exit with 1 on a new finding this severe, a material worsening, or a loosened requirement or limit.",
        ),
    ] = None,
    templates: Templates = None,
    logo: Logo = None,
) -> None:
    """Compare two audits. Given more, also say which are not shown to be worse than the best."""
    from auditor.api.saving import save_diff

    if len(audits) < 2:
        raise InputError("A diff needs two audits. Give the earlier one, and then the later one.")
    result = auditor.diff(*audits)
    saved = save_diff(result.changes, output, formats, templates, logo)
    console.report_diff(result)
    status = console.report_files(saved)
    if fail_on and (failures := result.failures(fail_on.value)):
        console.complain(f"\n--fail-on {fail_on.value} was reached:", *console.bullets(failures))
        status = status or console.Exit.GATE_REACHED
    raise Exit(status)


def render(
    audit: StoredAudit,
    output: Output = Path("audit"),
    formats: Formats = None,
    policy: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A review to add: an opinion, findings, comments, waivers and sign-offs."),
    ] = None,
    templates: Templates = None,
    logo: Logo = None,
) -> None:
    """Draw the documents again, from the record alone, and add a review to them if one is given."""
    # Saving replaces all of a folder's audit, so the record always goes along: this may be its only copy.
    wanted = audit_formats(formats and [*formats, "json"], "--format")
    with RenderProcess(wanted, None, templates, logo) as renderer:
        from auditor.api.saving import check_can_save

        check_can_save(output, wanted, templates)
        stored = auditor.load(audit)
        record = (stored.reviewed(policy) if policy else stored).record
        saved = renderer.save(record, output)
    console.report_review(record)
    raise Exit(console.report_files(saved))


def verify(
    audit: StoredAudit,
    card: Annotated[Path, Argument(help="The card of the inputs that it is said to describe.")],
    trust_model: TrustModel = False,
    jobs: Jobs = None,
    policy: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The policy that it should be under. Default: the one in its record."),
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="OLD", help="The earlier audit of its chapter on what changed.")
    ] = None,
    templates: Templates = None,
    logo: Logo = None,
    scheduler: Scheduler = None,
    allow_urls: AllowUrls = False,
) -> None:
    """Check a stored audit and its documents against its card, model and data, by running it again."""
    with console.progress_bar() as progress:
        found = auditor.verify(
            audit,
            card,
            trust_model=trust_model,
            jobs=jobs,
            policy=policy,
            against=against,
            templates=templates,
            logo=logo,
            scheduler=scheduler,
            allow_urls=allow_urls,
            progress=progress,
        )
    raise Exit(console.report_verification(found, has_own_look=bool(templates or logo)))


def export(
    audit: StoredAudit,
    to: Annotated[str, Option(metavar="FORMAT", help="One of huggingface, cyclonedx, csv, junit and periodic-review.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="PATH", help="A folder, or a file such as results.xml.")
    ] = Path("export"),
) -> None:
    """Write an audit in another tool's format, from the record alone."""
    for path in auditor.load(audit).export(to, output):
        console.say(f"Wrote {path}")


def inventory(
    audits: Annotated[
        list[Path], Argument(metavar="AUDIT...", help="Filed dossiers and records, or folders to search for them.")
    ],
    output: Output = Path("inventory"),
    formats: Annotated[
        list[str] | None, Option("--format", help="Some of html, pdf and json, with commas. Default: all.")
    ] = None,
    templates: Templates = None,
    logo: Logo = None,
) -> None:
    """List many models, each as its latest audit has it. Those that need attention come first."""
    from auditor.api.saving import INVENTORY_FILES, save_inventory

    wanted = chosen(formats, AUDIT_FORMATS, "--format", AUDIT_FORMATS)
    check_folder(output, INVENTORY_FILES)
    found = auditor.inventory(audits).record
    saved = save_inventory(found, output, wanted, templates, logo)
    console.say(found.headline, bold=True)
    console.say("\n".join([found.summary, *console.bullets([row.name for row in found.models if row.attention])]))
    raise Exit(console.report_files(replace(saved, problems=[*found.unreadable, *saved.problems])))


def checks(code: Annotated[str | None, Argument(help="The check to explain.")] = None) -> None:
    """List the checks, or explain one."""
    from auditor.sections.catalogue import catalogue

    entries = {entry.code: entry for entry in catalogue()}
    if code is None:
        for section in dict.fromkeys(entry.section for entry in entries.values()):
            console.say(section, bold=True)
            for entry in (entry for entry in entries.values() if entry.section == section):
                console.say(f"  {entry.code:<{max(map(len, entries))}}  {entry.question}")
        return
    if (found := entries.get(code.lower())) is None:
        raise InputError(f"There is no check '{code}'. {nearest(code, entries)}")
    console.say(f"{found.code}: {found.question}", bold=True)
    console.say(f"\n{found.explanation}")
    if found.limit is not None:
        console.say(f"\nThe limit is {found.limit:g}. A card changes it with `limits: {{{found.code}: …}}`.")


def schema() -> None:
    """Print the card's JSON Schema, with which editors complete and check it."""
    from auditor.card.read import card_schema

    print(json.dumps(card_schema(), indent=1))


COMMANDS = (demo, init, run, diff, render, verify, export, inventory, checks, schema)
