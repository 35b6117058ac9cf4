"""The declared requirements as the documents show them: one row each, with its worst group."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import RequirementResult, worst_first

WORST_FIRST = ("not_met", "inconclusive", "waived", "met")


@dataclass(frozen=True)
class RequirementRow:
    label: str  # as it is written inside a sentence
    results: list[RequirementResult]  # for each group, the worst first
    is_policy: bool = False  # set by the policy, and not by the card

    @property
    def name(self) -> str:
        return wording.capital(self.label)

    @property
    def status(self) -> str:
        return "waived" if self.worst.waived else self.worst.status

    @property
    def worst(self) -> RequirementResult:
        return self.results[0]

    @property
    def limit(self) -> str:
        return wording.between(self.worst.min, self.worst.max)

    @property
    def sketch(self) -> dict[str, float]:
        """The positions of the estimate, its interval and the limits on a scale from 0 to 100."""
        values = {name: getattr(self.worst, name) for name in ("value", "low", "high", "min", "max")}
        known = {name: value for name, value in values.items() if value is not None}
        low, high = min(known.values()), max(known.values())
        width = max(1.2 * (high - low), 0.4 * max(abs(low), abs(high))) or 1
        return {name: round(50 + 100 * (value - (low + high) / 2) / width, 1) for name, value in known.items()}


def requirements(record: Record) -> list[RequirementRow]:
    """Return the requirements in the order of their declaration."""
    by_index = defaultdict(list)
    for result in record.requirements:
        by_index[result.index].append(result)
    first_of_policy = record.policy.first_requirement if record.policy else inf
    return [
        RequirementRow(_label(record, rows[0]), sorted(rows, key=worst_first), index >= first_of_policy)
        for index, rows in sorted(by_index.items())
    ]


def _label(record: Record, result: RequirementResult) -> str:
    name = record.label(result.metric, result.at)
    by = f" by {wording.in_quotes(map(wording.spaced, result.group))}" if result.group else ""
    return name + by + wording.under(result.scenario)
