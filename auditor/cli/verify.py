from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit

from auditor.cli import console, options
from auditor.wording import counted

if TYPE_CHECKING:
    from auditor.record.changes import KeyChange

MOST_LISTED = 12
LONGEST_VALUE = 60


def verify(
    audit: options.StoredAudit,
    card: Annotated[Path, Argument(help="The card of the inputs that it is said to describe.")],
    trust_model: options.TrustModel = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    allow_urls: options.AllowUrls = False,
) -> None:
    """Check a stored audit against its card, model and data, by running it again."""
    from auditor.api.verifying import verify

    with console.progress_bar() as progress:
        found = verify(
            audit,
            card,
            trust_model=trust_model,
            jobs=jobs,
            scheduler=scheduler,
            allow_urls=allow_urls,
            progress=progress,
        )
    if found.holds:
        same = f"all {counted(found.measures, 'measure')} and every finding came out the same"
        console.say(f"Verified. These are the audited inputs, and {same}.", bold=True, colour="green")
    else:
        console.say("Not verified.", bold=True, colour="red")
        inputs = f"Not the audited ones: {', '.join(found.inputs)}." if found.inputs else "They are the audited ones."
        console.say(f"\nInputs. {inputs}")
        _list("The card differs:", found.card)
        _list("Results that differ:", found.results, otherwise="The results are the same.")
    _list("The software has changed since:", found.software)
    raise Exit(console.Exit.WRITTEN if found.holds else console.Exit.GATE_REACHED)


def _list(title: str, changes: "list[KeyChange]", otherwise: str = "") -> None:
    if changes or otherwise:
        console.say(f"\n{title if changes else otherwise}")
    for change in changes[:MOST_LISTED]:
        console.say(f"  {change.key}: {_short(change.old)} in the audit, {_short(change.new)} now")
    if len(changes) > MOST_LISTED:
        console.say(f"  and {len(changes) - MOST_LISTED:,} more")


def _short(value: object) -> str:
    from auditor.report.phrases import shortened

    text = "absent" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return shortened(text, LONGEST_VALUE)
