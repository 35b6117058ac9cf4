from typing import Annotated

from typer import Argument

from auditor.cli.console import say
from auditor.errors import InputError, nearest


def checks(code: Annotated[str | None, Argument(help="The check to explain.")] = None) -> None:
    """List the checks, or explain one."""
    from auditor.analyses.registry import Rule, defined

    rules = {rule.code: rule for rule in defined(Rule)}
    if code is None:
        for section in dict.fromkeys(rule.section for rule in rules.values()):
            say(section, bold=True)
            for rule in (rule for rule in rules.values() if rule.section == section):
                say(f"  {rule.code:<{max(map(len, rules))}}  {rule.question}")
        return
    if (found := rules.get(code.lower())) is None:
        raise InputError(f"There is no check '{code}'. {nearest(code, rules)}")
    say(f"{found.code}: {found.question}", bold=True)
    say(f"\n{found.explanation}")
    if found.limit is not None:
        say(f"\nThe limit is {found.limit:g}. A card changes it with `limits: {{{found.code}: …}}`.")
