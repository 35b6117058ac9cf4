"""Describes the changes in the reviewers' policy."""

from collections.abc import Iterator

from auditor.card.policy import Policy, Waiver
from auditor.compare.tree import differences
from auditor.record.record import Record
from auditor.wording import group, listed

RULES = {"requirements", "limits", "confidence", "required_declarations", "undeclared_severity", "appendices"}


def policy_changes(old: Record, new: Record) -> list[str]:
    """Return a sentence for each change, waivers first. Comments and sign-offs are not changes of policy."""
    was, now = rules_of(old), rules_of(new)
    kept = {finding.title for finding in now.findings}
    withdrawn = [each.title for each in was.findings if new.policy and each.title not in kept]
    return [
        *_waivers(was.waivers, now.waivers),
        *_rules(old, new),
        *(f"The validator withdrew the finding “{title}”." for title in withdrawn),
    ]


def rules_of(record: Record) -> Policy:
    return record.policy.rules if record.policy else Policy()


def _rules(old: Record, new: Record) -> Iterator[str]:
    was, now = rules_of(old), rules_of(new)
    if not new.policy:  # one that is gone is a loosening
        return
    if not old.policy:
        yield f"The audit is now made under {policy_name(now)}."
        return
    if policy_name(was) != policy_name(now):
        yield f"The audit is now made under {policy_name(now)}, in place of {policy_name(was)}."
    changes = differences(was.model_dump(mode="json", include=RULES), now.model_dump(mode="json", include=RULES))
    if keys := [change.key for change in changes]:
        yield f"The policy changed in {listed(keys)}."


def policy_name(policy: Policy) -> str:
    name = " ".join(filter(None, [policy.name, policy.version]))
    return f"the policy “{name}”" if name else "a policy"


def _waivers(old: list[Waiver], new: list[Waiver]) -> Iterator[str]:
    before, after = _by_scope(old), _by_scope(new)
    for scope, now in after.items():
        terms = f"until {now.expires}, by {now.owner}: {' '.join(now.reason.split())}"
        if (was := before.get(scope)) is None:
            yield f"New waiver of {scope}, {terms}"
        elif now != was:
            yield f"The waiver of {scope} was {'extended' if now.expires > was.expires else 'changed'}, {terms}"
    yield from (f"The waiver of {scope} was withdrawn." for scope in before if scope not in after)


def _by_scope(waivers: list[Waiver]) -> dict[str, Waiver]:
    """Key waivers by their scope. Of several with one scope, the last to expire is kept."""
    return {_scope(each): each for each in sorted(waivers, key=lambda each: each.expires)}


def _scope(waiver: Waiver) -> str:
    within = [group(waiver.group), ", ".join(waiver.columns), waiver.about and f"“{waiver.about}”"]
    return waiver.code + (f" for {', '.join(filter(None, within))}" if any(within) else "")
