"""What a record holds for something that a review asks for."""

from dataclasses import dataclass
from typing import Any, Literal

from auditor.policy.declared import lookup, undeclared
from auditor.record.record import Record
from auditor.record.rows import Check, Finding
from auditor.record.sections import SECTIONS
from auditor.record.sections.subgroups import ImpactTable
from auditor.report.maps import Ask

State = Literal["measured", "declared", "missing"]
MADE = ("passed", "flagged", "inconclusive")
# Where the dossier shows the parts of the record that are no section's, and the card keys that are no prose.
PLACES = {"study": "data", "policy": "review", "fairness": "subgroups", "columns": "data", "model": "summary"}
HOW_TO_SUPPLY = {"changes": "Run with `--against` an earlier audit.", "policy": "Add it to the `--policy` file."}


@dataclass(frozen=True)
class Support:
    ask: Ask
    state: State
    checks: list[Check]  # those that apply
    findings: list[tuple[int, Finding]]  # each with its number in the dossier
    absent: list[str]  # card keys
    anchors: list[str]  # where the evidence may be, the most exact place first
    why: str  # it is missing
    applies: bool

    @property
    def open_findings(self) -> list[tuple[int, Finding]]:
        return [(number, finding) for number, finding in self.findings if not finding.waiver]


def support(record: Record, ask: Ask) -> Support:
    named = [check for code in ask.checks for check in record.checks if check.code == code]
    checks = [check for check in named if check.applies]
    made = sorted((check for check in checks if check.status in MADE), key=lambda check: check.status != "flagged")
    parts = [path for path in ask.parts if _part(record, path)] + ["impact-ratios"] * bool(impact_tables(record, ask))
    absent = undeclared(record.card, [*ask.card, *(f"categories.{key}" for key in ask.impact)], record.study.sets)
    lacks_outcomes = ask.outcomes and not record.study.sets["test"].has_outcomes
    is_measurable = ask.checks or ask.impact or any(not path.startswith("policy") for path in ask.parts)
    state: State = "measured" if is_measurable else "declared"
    if absent or lacks_outcomes or ((is_measurable or ask.parts) and not (made or parts)):
        state = "missing"
    anchors = [anchor for check in made for anchor in (f"evidence-{check.code}", check.section)]
    anchors += [PLACES.get(start := path.partition(".")[0], start) for path in parts]
    anchors += ["checks"] if made else [_place_of(key) for key in ask.card]
    applies = bool(checks or not named or ask.parts)
    findings = [(number, each) for number, each in enumerate(record.findings, 1) if each.code in ask.checks]
    why = "The test set has no outcomes." if lacks_outcomes else _why(record, ask, checks or named)
    return Support(ask, state, checks, findings, absent, anchors, why, applies)


def _part(record: Record, path: str) -> Any:
    part: Any = record.sections if path.partition(".")[0] in SECTIONS else record
    for step in path.split("."):
        part = getattr(part, step, None)
    return part


def impact_tables(record: Record, ask: Ask) -> list[ImpactTable]:
    columns = {lookup(record.card.categories, key) for key in ask.impact}
    ratios = record.sections.subgroups.impact_ratios
    return [table for table in (ratios.tables if ratios else []) if set(table.columns) == columns]


def _place_of(key: str) -> str:
    start = key.partition(".")[0]
    return "sheets" if start == "data" else PLACES.get(start, "context")


def _why(record: Record, ask: Ask, checks: list[Check]) -> str:
    reasons = [check.reason for check in checks]
    reasons += [row.reason for row in record.omissions if f"{row.section}.{row.analysis}" in ask.parts]
    reasons += [HOW_TO_SUPPLY.get(path.partition(".")[0]) for path in ask.parts]
    reasons += ["Name the columns under `columns.sensitive`."] * bool(ask.impact)
    return next(filter(None, reasons), "This audit did not measure it.")
