"""The declared requirements as the documents show them: one row each, with its worst group."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import RequirementResult, worst_first

WORST_FIRST = ("not_met", "inconclusive", "waived", "met")
MOST_LEADING = 5
BORDERLINE, HOPELESS = 1.1, 100  # the cases that would settle a requirement, over those that were tested


@dataclass(frozen=True)
class RequirementRow:
    label: str  # as it is written inside a sentence
    results: list[RequirementResult]  # for each group, the worst first
    is_policy: bool = False  # set by the policy, and not by the card
    unit: str | None = None

    @property
    def name(self) -> str:
        return wording.with_unit(wording.capital(self.label), self.unit)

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
        RequirementRow(
            _label(record, rows[0]),
            sorted(rows, key=worst_first),
            index >= first_of_policy,
            record.unit_of(rows[0].metric),
        )
        for index, rows in sorted(by_index.items())
    ]


def leading(declared: list[RequirementRow]) -> list[RequirementRow]:
    """Return all the requirements in their order or, where they are too many for a summary, the worst."""
    if len(declared) <= MOST_LEADING:
        return declared
    return sorted(declared, key=lambda requirement: WORST_FIRST.index(requirement.status))[:MOST_LEADING]


def unsettled_note(record: Record, declared: list[RequirementRow]) -> str:
    """Return why the first inconclusive requirement is so, and what would settle it."""
    if not (row := next((each for each in declared if each.worst.status == "inconclusive"), None)):
        return ""
    why = wording.lower_first(row.worst.reason or "the interval spans the limit.")
    return wording.paragraph(f"{row.name}: {why}", settling(record, row.worst))


def settling(record: Record, result: RequirementResult) -> str:
    """Return a sentence on how many more cases would settle a requirement."""
    if not result.needed:
        return ""
    cases = record.terms.cases + (" in that group" if result.group else "")
    if result.needed > HOPELESS * result.n:
        return f"The estimate lies so near the limit that more {cases} are unlikely to settle it."
    is_near = result.needed <= max(BORDERLINE * result.n, result.n + 1)
    more = "Slightly" if is_near else f"About {wording.about(result.needed - result.n)}"
    return f"{more} more {cases} would settle it, if the estimate holds."


def _label(record: Record, result: RequirementResult) -> str:
    name = record.label(result.metric, result.at)
    by = f" by {wording.listed(map(record.column_label, result.group))}" if result.group else ""
    return name + by + wording.under(result.scenario)
