"""The card's assumptions, each with the requirements and checks that test it."""

from dataclasses import dataclass

from auditor.card.declarations import Assumption
from auditor.policy.governed import tests_of
from auditor.record.record import Record
from auditor.report.requirements import requirements


@dataclass(frozen=True)
class Test:
    name: str
    status: str
    anchors: list[str]


def assumption_tests(record: Record) -> list[list[Test]]:
    """For each of the card's assumptions."""
    measured = {row.worst.index: row for row in requirements(record)}
    found = []
    for assumption in record.card.assumptions:
        rows = [measured[index] for index in tests_of(assumption, record.card.requirements) if index in measured]
        checks = [check for check in record.checks if check.code == assumption.check]
        found.append(
            [Test(f"{row.name}, {row.limit}", row.worst.status, ["requirements", "summary"]) for row in rows]
            + [Test(row.question, row.status, [f"evidence-{row.code}", row.section, "checks"]) for row in checks]
        )
    return found


def failed_assumptions(record: Record) -> list[Assumption]:
    tested = zip(record.card.assumptions, assumption_tests(record), strict=True)
    return [each for each, tests in tested if any(test.status in ("not_met", "flagged") for test in tests)]
