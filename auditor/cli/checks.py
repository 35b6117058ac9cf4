"""`auditor checks`."""

from typing import Annotated

from typer import Argument

from auditor.cli.console import say
from auditor.errors import InputError, nearest


def checks(code: Annotated[str | None, Argument(help="The check to explain.")] = None) -> None:
    """List the checks, or explain one."""
    from auditor.api.catalogue import catalogue

    entries = {entry.code: entry for entry in catalogue()}
    if code is None:
        for section in dict.fromkeys(entry.section for entry in entries.values()):
            say(section, bold=True)
            for entry in (entry for entry in entries.values() if entry.section == section):
                say(f"  {entry.code:<{max(map(len, entries))}}  {entry.question}")
        return
    if (found := entries.get(code.lower())) is None:
        raise InputError(f"There is no check '{code}'. {nearest(code, entries)}")
    say(f"{found.code}: {found.question}", bold=True)
    say(f"\n{found.explanation}")
    if found.limit is not None:
        say(f"\nThe limit is {found.limit:g}. A card changes it with `limits: {{{found.code}: …}}`.")
