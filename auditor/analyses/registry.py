"""What an analysis and a check are. Both are found by their place in a section's package."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from inspect import cleandoc
from typing import Any, Generic, TypeVar

import pandas as pd

from auditor.record.record import Record
from auditor.record.rows import Comparison, Curve, Finding, Measure, Question, RequirementResult
from auditor.record.sections import SECTIONS
from auditor.study.study import Study

P = TypeVar("P")
T = TypeVar("T")
Raised = Sequence[Finding | Question]


class NotAssessed(Exception):
    """An input is missing. The message names the card key that would supply it."""


class NotApplicable(NotAssessed):
    """It has no meaning for this task or design, so the documents do not list it as a gap."""


class Inconclusive(Exception):
    """The evidence allows neither a finding nor a pass. The message says what would settle it."""


@dataclass(frozen=True)
class Evidence(Generic[P]):
    """What an analysis found. `part` is stored in its section of the record, under the analysis's name."""

    part: P
    measures: Sequence[Measure] = ()
    curves: Sequence[Curve] = ()
    comparisons: Sequence[Comparison] = ()
    requirements: Sequence[RequirementResult] = ()
    # Real rows, for the validator alone, by file name. They are gathered only when workpapers are asked for.
    workpapers: Mapping[str, Callable[[], pd.DataFrame]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Analysis(Generic[P]):
    section: str
    name: str
    title: str
    run: Callable[[Study], Evidence[P]]
    is_long: bool = False


@dataclass(frozen=True, eq=False)
class Rule:
    """A check. It sees the record and no rows, so every finding can be traced to stored numbers."""

    code: str
    section: str
    question: str
    explanation: str
    reads: Analysis | None
    judge: Callable[[Any, Record, Any], Raised]
    limit: float | None = None
    related: Sequence[str] = ()
    explains: Sequence[str] = ()
    distorts: str | None = None
    invalidates: bool = False
    always: bool = False  # whether it is judged even if its section is not run; it then gets no part


def analysis(title: str, *, is_long: bool = False) -> Callable[[Callable[[Study], Evidence[P]]], Analysis[P]]:
    """One that `is_long` starts first, so that it does not finish alone."""
    return lambda run: Analysis(run.__module__.split(".")[2], run.__name__, title, run, is_long)


def check(
    code: str,
    question: str,
    *,
    reads: Analysis[P],
    limit: float | None = None,
    related: Sequence[str] = (),
    explains: Sequence[str] = (),
    distorts: str | None = None,
    invalidates: bool = False,
    always: bool = False,
) -> Callable[[Callable[[P, Record, Any], Raised]], Rule]:
    """Define a check by a function of the analysis's part, the record, and the limit in force.

    It returns findings and questions: with a finding it is flagged, with questions alone inconclusive, and with
    neither passed. The docstring explains the check, and its limit, to users. A higher limit is looser.
    `related` names checks whose findings may share a cause with this one's. `explains` names those whose
    findings, on the same set, are symptoms of this one's: the cause then leads, and replaces their advice. A
    fault that `distorts` one metric explains only the findings that rest on that metric alone. A high finding of a
    check that `invalidates`, as every check of the design does, puts all measured results in doubt.
    """

    def define(judge: Callable[[P, Record, Any], Raised]) -> Rule:
        section = judge.__module__.split(".")[2]
        explanation = cleandoc(judge.__doc__ or "")
        return Rule(
            code, section, question, explanation, reads, judge, limit, related, explains, distorts, invalidates, always
        )

    return define


def defined(kind: type[T], sections: Sequence[str] = SECTIONS) -> list[T]:
    """All analyses, or all checks, in the order of their sections and then of their files."""
    found: dict[int, T] = {}
    for section in sections:
        package = import_module(f"auditor.analyses.{section}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            found |= {id(each): each for each in vars(import_module(module.name)).values() if isinstance(each, kind)}
    return list(found.values())
