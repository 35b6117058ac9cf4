"""The requirements of two audits, matched by what they measure."""

from dataclasses import dataclass
from math import inf, isinf

from auditor.record.changes import RequirementChange
from auditor.record.record import Record
from auditor.record.rows import VERDICTS, Finding, RequirementResult, Verdict
from auditor.wording import between, capital, spaced, under


@dataclass(frozen=True)
class Demand:
    """All that an audit requires of one measure."""

    label: str
    by: str | None
    scenario: str | None
    results: list[RequirementResult]

    @property
    def name(self) -> str:
        return self.label + (f" by {spaced(self.by)}" if self.by else "") + under(self.scenario)

    @property
    def least(self) -> float:
        return max((row.min for row in self.results if row.min is not None), default=-inf)

    @property
    def most(self) -> float:
        return min((row.max for row in self.results if row.max is not None), default=inf)

    @property
    def limit(self) -> str:
        return between(*(None if isinf(end) else end for end in (self.least, self.most)))

    @property
    def verdict(self) -> Verdict:
        return min((row.status for row in self.results), key=VERDICTS.index)

    def is_blurred_in(self, later: "Demand") -> bool:
        """Whether the later audit has an estimate past the limits, or none for a group that had one."""
        values = {tuple(row.group.items()): row.value for row in later.results if row.value is not None}
        had = {tuple(row.group.items()) for row in self.results if row.value is not None}
        return not had <= values.keys() or any(not later.least <= value <= later.most for value in values.values())

    def is_looser_than(self, other: "Demand") -> bool:
        return self.least < other.least or self.most > other.most

    def is_met_by(self, other: "Demand") -> bool:
        """Whether the other's results are within these limits, whatever its own are."""
        if any(row.status != "met" and (row.unanswered or row.set_aside) for row in other.results):
            return False  # its verdict may rest on more than its numbers show
        if other.verdict == "not_met" and not self.is_looser_than(other):
            return False
        return all(
            row.low is not None and row.high is not None and self.least <= row.low and row.high <= self.most
            for row in other.results
            if not self.by or row.value is not None  # a group that is too small to show cannot hold it open for ever
        ) and any(row.value is not None for row in other.results)

    def raised(self, finding: Finding) -> bool:
        about = self.label + under(self.scenario)
        return (finding.about, finding.columns) == (about, [self.by] if self.by else [])


def demands(record: Record) -> dict[tuple, Demand]:
    found: dict[tuple, Demand] = {}
    declared = dict(enumerate(record.card.requirements))
    for row in record.requirements:
        by = declared[row.index].by if row.index in declared else next(iter(row.group), None)
        at = record.cut_off(row.metric, row.at)
        demand = Demand(record.label(row.metric, at), by, row.scenario, [])
        found.setdefault((row.metric, at, by, row.scenario), demand).results.append(row)
    return found


def requirement_changes(old: Record, new: Record) -> list[RequirementChange]:
    before, after = demands(old), demands(new)
    return [
        RequirementChange(
            name=capital(demand.name),
            old_limit=before[key].limit if key in before else None,
            new_limit=after[key].limit if key in after else None,
            old=before[key].verdict if key in before else None,
            new=after[key].verdict if key in after else None,
        )
        for key, demand in (before | after).items()
    ]
