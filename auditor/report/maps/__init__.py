"""The YAML maps of threats, stages and clauses, and the evidence that a record holds for each of their items."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict

from auditor.card.declarations import Framework, Threat
from auditor.policy.declared import lookup, undeclared
from auditor.record.record import SECTIONS, Record
from auditor.record.rows import Check
from auditor.report.causes import NumberedFinding, numbered
from auditor.sections.subgroups.results import ImpactTable
from auditor.wording import is_date


class MapEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)


class ReviewItem(MapEntry):
    """Something that a review asks for.

    It is measured if any of its checks, parts or curves exists, and declared if all of its card keys are given.
    """

    asks: str
    checks: list[str] = []
    parts: list[str] = []  # dotted paths in the record; that of an analysis starts with its section
    curves: list[str] = []  # by name, each after its section: decisions.decision_curve
    card: list[str] = []
    outcomes: bool = False  # whether it is measured only where the test set has outcomes
    impact: list[str] = []  # keys of `categories`: it is measured by the impact ratios of just these columns


class Clause(ReviewItem):
    clause: str


class FrameworkMap(MapEntry):
    title: str
    edition: str
    note: str
    clauses: list[Clause]


class ThreatMap(ReviewItem):
    """A threat to validity. Its `asks` says how it is assessed."""

    key: Threat
    validity: str
    name: str
    meaning: str
    built_in: str | None = None  # what the audit itself does about it
    unseen: str | None = None  # what no check can detect, so that passing does not rule the threat out


class Stage(MapEntry):
    name: str
    needs: list[ReviewItem]


class Topic(MapEntry):
    title: str
    keys: dict[str, str]  # each with its label
    optional: list[str] = []  # shown if given, and never listed as missing


class Strength(MapEntry):
    """A check whose pass is worth stating in the conclusion."""

    check: str
    says: str  # what its pass shows


class Term(MapEntry):
    term: str
    pattern: str | None = None  # a regular expression that finds it, if its name does not
    meaning: str


E = TypeVar("E", bound=MapEntry)


def entries(name: str, kind: type[E]) -> list[E]:
    """Return the validated entries of `<name>.yaml`."""
    return [kind.model_validate(each) for each in _read(name)]


def framework(name: Framework) -> FrameworkMap:
    return FrameworkMap.model_validate(_read(f"frameworks/{name}"))


def preload() -> None:
    """Read the maps that every dossier uses."""
    for path in Path(__file__).parent.glob("*.yaml"):
        _read(path.stem)


@cache
def _read(name: str) -> Any:
    return yaml.safe_load((Path(__file__).parent / f"{name}.yaml").read_bytes())


EvidenceState = Literal["measured", "declared", "missing"]
# The dossier's anchors for parts of the record outside the sections, and for card keys outside the context chapter.
ANCHORS = {"study": "data", "policy": "review", "fairness": "subgroups", "columns": "data", "model": "summary"}
DATES = "data.*.dates"  # a time column shows them, so the card need not
HOW_TO_SUPPLY = {"changes": "Run with `--against` an earlier audit.", "policy": "Add it to the `--policy` file."}


@dataclass(frozen=True)
class ItemEvidence:
    """Whether a review item is measured, declared or missing, and the checks and findings that show it."""

    ask: ReviewItem
    state: EvidenceState
    checks: list[Check]  # those that apply
    findings: list[NumberedFinding]
    absent: list[str]  # card keys
    anchors: list[str]  # where the evidence may be, the most exact place first
    why: str  # the reason to give if it is missing
    applies: bool


def evidence_for(record: Record, ask: ReviewItem) -> ItemEvidence:
    named = [check for code in ask.checks if (check := record.check(code))]
    checks = [check for check in named if check.applies]
    performed = sorted((check for check in checks if check.was_made), key=lambda check: check.status != "flagged")
    parts = [path for path in ask.parts if _part(record, path)]
    parts += [path for path in ask.curves if record.curves_named(path.partition(".")[2])]
    if impact_tables(record, ask):
        parts.append("impact-ratios")
    keys = [*ask.card, *(f"categories.{key}" for key in ask.impact)]
    if shows_dates := DATES in keys and _is_dated(record):
        keys.remove(DATES)
        parts.append("design" if len(record.study.sets) > 1 else "data")
    absent = undeclared(record.card, keys, record.study.sets)
    lacks_outcomes = ask.outcomes and not record.study.sets["test"].has_outcomes
    lacks_evidence = (ask.checks or ask.impact or ask.parts) and not (performed or parts)
    is_measurable = shows_dates or ask.checks or ask.impact or any(not path.startswith("policy") for path in ask.parts)
    return ItemEvidence(
        ask=ask,
        state="missing" if absent or lacks_outcomes or lacks_evidence else "measured" if is_measurable else "declared",
        checks=checks,
        findings=[each for each in numbered(record.findings) if each.finding.code in ask.checks],
        absent=absent,
        anchors=_anchors(ask, performed, parts),
        why="The test set has no outcomes." if lacks_outcomes else _missing_reason(record, ask, checks or named),
        applies=bool(checks or not named or ask.parts),
    )


def _is_dated(record: Record) -> bool:
    """Return whether the period of every set is known as dates."""
    return all(facts.period and is_date(facts.period[0]) for facts in record.study.sets.values())


def _anchors(ask: ReviewItem, performed: list[Check], parts: list[str]) -> list[str]:
    """Return the dossier's anchors at which the evidence may be, the most specific first."""
    anchors = [anchor for check in performed for anchor in (f"evidence-{check.code}", check.section)]
    anchors += [ANCHORS.get(start := path.partition(".")[0], start) for path in parts]
    return anchors + (["checks"] if performed else [_anchor_of(key) for key in ask.card])


def _part(record: Record, path: str) -> Any:
    """Return the part of the record at a dotted path, or None."""
    part: Any = record.sections if path.partition(".")[0] in SECTIONS else record
    for step in path.split("."):
        part = getattr(part, step, None)
    return part


def impact_tables(record: Record, ask: ReviewItem) -> list[ImpactTable]:
    """Return the impact ratio tables for exactly the columns that the item asks about."""
    columns = {lookup(record.card.categories, key) for key in ask.impact}
    ratios = record.sections.subgroups.impact_ratios
    return [table for table in (ratios.tables if ratios else []) if set(table.columns) == columns]


def _anchor_of(key: str) -> str:
    """Return the anchor of the chapter that shows a card key."""
    start = key.partition(".")[0]
    return "sheets" if start == "data" else ANCHORS.get(start, "context")


def _missing_reason(record: Record, ask: ReviewItem, checks: list[Check]) -> str:
    """Return why the item is missing, or how to supply it."""
    reasons = [check.reason for check in checks]
    reasons += [row.reason for row in record.omissions if f"{row.section}.{row.analysis}" in ask.parts]
    reasons += [HOW_TO_SUPPLY.get(path.partition(".")[0]) for path in ask.parts]
    otherwise = "Name the columns under `columns.sensitive`." if ask.impact else "This audit did not measure it."
    return next(filter(None, reasons), otherwise)
