"""`auditor verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from auditor.cli import console, options
from auditor.wording import counted, listed

if TYPE_CHECKING:
    from auditor.record.changes import KeyChange

MOST_LISTED = 12
LONGEST_VALUE = 60


def verify(
    audit: options.StoredAudit,
    card: Annotated[Path, Argument(help="The card of the inputs that it is said to describe.")],
    trust_model: options.TrustModel = False,
    jobs: options.Jobs = None,
    policy: Annotated[
        Path | None, Option(metavar="FILE", help="The policy that it should be under. Default: the one in its record.")
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="OLD", help="The earlier audit of its chapter on what changed.")
    ] = None,
    templates: options.Templates = None,
    logo: options.Logo = None,
    scheduler: options.Scheduler = None,
    allow_urls: options.AllowUrls = False,
) -> None:
    """Check a stored audit and its documents against its card, model and data, by running it again."""
    from auditor.api.verifying import verify

    with console.progress_bar() as progress:
        found = verify(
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
    if found.holds:
        same = f"all {counted(found.measures, 'measure')}, every finding and the conclusion came out the same"
        console.say(f"Verified. These are the audited inputs, and {same}.", bold=True, colour="green")
        if found.checked:
            console.say(f"Checked against the record: {listed(found.checked)}.")
    else:
        console.say("Not verified.", bold=True, colour="red")
        inputs = f"Not the audited ones: {', '.join(found.inputs)}." if found.inputs else "They are the audited ones."
        console.say(f"\nInputs. {inputs}")
        _list("The card differs:", _described(found.card))
        _list("Results that differ:", _described(found.results), otherwise="The results are the same.")
        _list("Documents that differ from the record:", found.documents)
        if found.documents and not (templates or logo):
            console.say("If they were made with --templates or --logo, give the same here.")
    _list("Not compared:", found.not_compared)
    _list("The software has changed since:", _described(found.software))
    raise Exit(console.Exit.WRITTEN if found.holds else console.Exit.GATE_REACHED)


def _list(title: str, lines: list[str], otherwise: str = "") -> None:
    if lines or otherwise:
        console.say(f"\n{title if lines else otherwise}")
    for line in lines[:MOST_LISTED]:
        console.say(f"  {' '.join(line.split())}")
    if len(lines) > MOST_LISTED:
        console.say(f"  and {len(lines) - MOST_LISTED:,} more")


def _described(changes: "list[KeyChange]") -> list[str]:
    return [f"{each.key}: {_short(each.old)} in the audit, {_short(each.new)} now" for each in changes]


def _short(value: object) -> str:
    from auditor.report.phrases import shortened

    text = "absent" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return shortened(text, LONGEST_VALUE)
