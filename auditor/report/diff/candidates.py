"""The table of candidates as text, which the documents, the terminal and a notebook share."""

from collections import Counter
from typing import NamedTuple

from auditor import wording
from auditor.record.changes import Candidate, Candidates, Changes, LowestImpact, Standing

READINGS: dict[Standing, tuple[str, str]] = {  # in the table's order, each with its style
    "best": ("good", "Best"),
    "tied": ("good", "Not shown to be worse"),
    "slightly_worse": ("caution", "Slightly worse"),
    "worse": ("bad", "Worse"),
    "set_aside": ("bad", "Not ranked"),
    "not_measured": ("neutral", "Not measured"),
}


class CandidateRow(NamedTuple):
    candidate: Candidate
    look: str
    reading: str
    shortfall: str
    findings: str
    impacts: list[str]


class CandidateTable(NamedTuple):
    title: str
    heads: list[str]
    rows: list[CandidateRow]
    findings: list[tuple[str, str]]  # a candidate's name, and a line about it
    note: str

    @property
    def cells(self) -> list[list[str]]:
        """The heads and the rows, as plain text."""
        rows = (
            [
                row.candidate.name,
                wording.estimate(row.candidate.result),
                row.shortfall,
                row.reading,
                row.findings,
                "; ".join(row.impacts) or "–",
            ]
            for row in self.rows
        )
        return [self.heads, *(row[: len(self.heads)] for row in rows)]


def leading(changes: Changes) -> Candidates | None:
    """Return the candidates if they come first in a document. In a history, the last step does."""
    return changes.candidates if changes.candidates and not changes.candidates.are_versions else None


def candidate_table(changes: Changes) -> CandidateTable | None:
    if (found := changes.candidates) is None:
        return None
    order = list(READINGS)
    rows = sorted(found.rows, key=lambda row: (order.index(row.standing), row.shortfall and row.shortfall.value))
    has_impacts = any(row.impacts for row in rows)
    heads = ["Version" if found.are_versions else "Candidate", wording.capital(found.label), "Behind the best"]
    heads += ["Reading", "Serious findings", *["Lowest impact ratio"] * has_impacts]
    note = wording.paragraph(
        f"The intervals under “Behind the best” hold together at {wording.exact_percent(changes.confidence)} ("
        "multiple comparisons with the best). “Not shown to be worse” does not mean equal.",
        "An impact ratio is a group’s rate of the favourable decision over that of the reference or the most favoured "
        "group." * has_impacts,
        f"All were tested on the same {changes.terms.cases}." * all(row.paired for row in rows),
    )
    return CandidateTable(
        f"{len(rows)} {'versions' if found.are_versions else 'candidates'}",
        heads,
        [_row(row, found) for row in rows],
        [(row.name, line) for row in rows for line in _findings(row)],
        note,
    )


def _row(row: Candidate, found: Candidates) -> CandidateRow:
    look, reading = READINGS[row.standing]
    is_alternative = any(each.name == row.name for each in found.alternatives)
    counts = Counter("waived" if each.waiver else each.severity for each in row.findings)
    return CandidateRow(
        row,
        look,
        reading + ", less unequal" * is_alternative,
        wording.estimate(row.shortfall) if row.shortfall and row.shortfall.high else "–",
        ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "none",
        list(map(_impact, row.impacts)),
    )


def _impact(lowest: LowestImpact) -> str:
    return f"{wording.estimate(lowest)} {wording.where({lowest.column: lowest.group})}{lowest.proviso}"


def _findings(row: Candidate) -> list[str]:
    others = [each for each in row.findings if f"{each.title}." != row.reason]
    lines = [f"{wording.capital(each.severity)}{', waived' * bool(each.waiver)}: {each.title}." for each in others]
    return [f"Not ranked: {row.reason}", *lines] if row.reason else lines
