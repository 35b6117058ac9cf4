"""The data files that tie threats, stages and clauses to checks, parts of the record and card keys."""

from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict

from auditor.card.declarations import Framework, Threat


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)


class Ask(Entry):
    """What a review asks for. Any one of its checks, parts or curves measures it; all of its keys declare it."""

    asks: str
    checks: list[str] = []
    parts: list[str] = []  # dotted paths in the record; that of an analysis starts with its section
    curves: list[str] = []  # by name, each after its section: decisions.decision_curve
    card: list[str] = []
    outcomes: bool = False  # whether it is measured only where the test set has outcomes
    impact: list[str] = []  # keys of `categories`: it is measured by the impact ratios of just these columns


class Clause(Ask):
    clause: str


class FrameworkMap(Entry):
    title: str
    edition: str
    note: str
    clauses: list[Clause]


class ThreatMap(Ask):
    """`asks` is how it is assessed."""

    key: Threat
    validity: str
    name: str
    meaning: str
    built_in: str | None = None  # what the audit itself does about it
    unseen: str | None = None  # what no check can see, and so why passing them does not rule it out


class Stage(Entry):
    name: str
    needs: list[Ask]


class Topic(Entry):
    title: str
    keys: dict[str, str]  # each with its label
    optional: list[str] = []  # shown if given, and never listed as missing


class Strength(Entry):
    check: str
    says: str  # what its pass shows


class Term(Entry):
    term: str
    pattern: str | None = None  # how it is found in the text, if not by its own name
    meaning: str


E = TypeVar("E", bound=Entry)


def entries(name: str, kind: type[E]) -> list[E]:
    return [kind.model_validate(each) for each in _read(name)]


def framework(name: Framework) -> FrameworkMap:
    return FrameworkMap.model_validate(_read(f"frameworks/{name}"))


@cache
def _read(name: str) -> Any:
    return yaml.safe_load((Path(__file__).parent / f"{name}.yaml").read_bytes())
