"""Compares what two audits demand of the model: their requirements, and the reviewers' policy."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, isinf

from auditor.card.policy import Policy, Waiver
from auditor.compare.tree import differences
from auditor.record.changes import RequirementChange
from auditor.record.record import Record
from auditor.record.rows import VERDICTS, Finding, RequirementResult, Verdict
from auditor.wording import between, capital, group, listed, spaced, under

RULES = {*Policy.RULES, "appendices"}


@dataclass(frozen=True)
class CombinedRequirement:
    """All the requirements of one audit on one measure, combined into their strictest limits."""

    label: str
    by: str | None
    scenario: str | None
    results: list[RequirementResult]

    @property
    def name(self) -> str:
        return self.label + (f" by {spaced(self.by)}" if self.by else "") + under(self.scenario)

    @property
    def minimum(self) -> float:
        return max((row.min for row in self.results if row.min is not None), default=-inf)

    @property
    def maximum(self) -> float:
        return min((row.max for row in self.results if row.max is not None), default=inf)

    @property
    def limit(self) -> str:
        return between(*(None if isinf(end) else end for end in (self.minimum, self.maximum)))

    @property
    def verdict(self) -> Verdict:
        return min((row.status for row in self.results), key=VERDICTS.index)

    def is_obscured_in(self, later: "CombinedRequirement") -> bool:
        """Return whether the later audit has an estimate outside its limits, or lost a group's estimate."""
        values = {tuple(row.group.items()): row.value for row in later.results if row.value is not None}
        had = {tuple(row.group.items()) for row in self.results if row.value is not None}
        return not had <= values.keys() or any(not later.minimum <= value <= later.maximum for value in values.values())

    def is_looser_than(self, other: "CombinedRequirement") -> bool:
        return self.minimum < other.minimum or self.maximum > other.maximum

    def is_met_by(self, other: "CombinedRequirement") -> bool:
        """Return whether the other's results lie within these limits, whatever its own limits are."""
        if any(row.status != "met" and (row.unanswered or row.set_aside) for row in other.results):
            return False  # its verdict may rest on more than its numbers show
        if other.verdict == "not_met" and not self.is_looser_than(other):
            return False
        return all(
            row.low is not None and row.high is not None and self.minimum <= row.low and row.high <= self.maximum
            for row in other.results
            if not self.by or row.value is not None  # a group that is too small to show cannot hold it open for ever
        ) and any(row.value is not None for row in other.results)

    def raised(self, finding: Finding) -> bool:
        """Return whether a finding of an unmet requirement is about this one."""
        about = self.label + under(self.scenario)
        return (finding.about, finding.columns) == (about, [self.by] if self.by else [])


def combined_requirements(record: Record) -> dict[tuple, CombinedRequirement]:
    """Return the combined requirements by metric, cut-off, grouping column and scenario."""
    found: dict[tuple, CombinedRequirement] = {}
    declared = dict(enumerate(record.card.requirements))
    for row in record.requirements:
        by = declared[row.index].by if row.index in declared else next(iter(row.group), None)
        at = record.cut_off(row.metric, row.at)
        combined = CombinedRequirement(record.label(row.metric, at), by, row.scenario, [])
        found.setdefault((row.metric, at, by, row.scenario), combined).results.append(row)
    return found


def requirement_changes(old: Record, new: Record) -> list[RequirementChange]:
    before, after = combined_requirements(old), combined_requirements(new)
    return [
        RequirementChange(
            name=capital(combined.name),
            old_limit=before[key].limit if key in before else None,
            new_limit=after[key].limit if key in after else None,
            old=before[key].verdict if key in before else None,
            new=after[key].verdict if key in after else None,
        )
        for key, combined in (before | after).items()
    ]


def policy_changes(old: Policy | None, new: Record) -> list[str]:
    """Return a sentence for each change, waivers first. Comments and sign-offs are not changes of policy."""
    was, now = old or Policy(), rules_of(new)
    kept = {finding.title for finding in now.findings}
    withdrawn = [each.title for each in was.findings if new.policy and not each.id and each.title not in kept]
    return [
        *_waivers(was.waivers, now.waivers),
        *_rules(old, new),
        *(f"The validator withdrew the finding “{title}”." for title in withdrawn),
    ]


def rules_of(record: Record) -> Policy:
    return record.policy.rules if record.policy else Policy()


def _rules(old: Policy | None, new: Record) -> Iterator[str]:
    was, now = old or Policy(), rules_of(new)
    if not new.policy:  # one that is gone is a loosening
        return
    if old is None:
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
