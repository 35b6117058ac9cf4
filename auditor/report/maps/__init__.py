"""Loads the YAML files that map threats, stages and clauses to checks, parts of the record and card keys."""

from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict

from auditor.card.declarations import Framework, Threat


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


@cache
def _read(name: str) -> Any:
    return yaml.safe_load((Path(__file__).parent / f"{name}.yaml").read_bytes())
