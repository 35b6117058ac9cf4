"""What an analysis and a check are. Each package of `sections` lists its own in `checks.py`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from inspect import cleandoc
from typing import Any, Generic, TypeVar

import pandas as pd

from auditor.record.record import Record
from auditor.record.rows import Comparison, Curve, Finding, Measure, PooledMeasure, Question, RequirementResult
from auditor.study.study import Study

P = TypeVar("P")
Raised = Sequence[Finding | Question]


class NotAssessed(Exception):
    """An input is missing. The message names the card key that would supply it."""


class NotApplicable(NotAssessed):
    """It has no meaning for this task or design, so the documents do not list it as a gap."""


class Inconclusive(Exception):
    """Raise it in a check when the evidence allows neither a finding nor a pass, saying what would settle it."""


@dataclass(frozen=True)
class Evidence(Generic[P]):
    """What an analysis found. `part` is stored in its section of the record, under the analysis's key."""

    part: P
    measures: Sequence[Measure] = ()
    curves: Sequence[Curve] = ()
    comparisons: Sequence[Comparison] = ()
    requirements: Sequence[RequirementResult] = ()
    pooled: Sequence[PooledMeasure] = ()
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
    """A check. It sees the record and no rows, so every finding can be traced to stored numbers. See `check`."""

    code: str
    section: str
    question: str
    explanation: str
    reads: Analysis | None
    judge: Callable[[Any, Record, Any], Raised]
    limit: float | None = None
    tags: Sequence[str] = ()
    enforces: str | None = None
    fault: str | None = None
    related: "Sequence[Rule | str]" = ()
    explains: "Sequence[Rule | str]" = ()
    distorts: str | None = None
    always: bool = False
    explains_if: Callable[[Finding, Record], bool] | None = None

    @property
    def declarations(self) -> dict[str, Any]:
        """Return what the record keeps of it, for readers that do not know its code."""
        return {"tags": list(self.tags), "enforces": self.enforces, "fault": self.fault}

    def is_among(self, others: "Sequence[Rule | str]") -> bool:
        """Return whether it is one of these checks, or has one of these tags."""
        return self in others or any(tag in others for tag in self.tags)


def analysis(key: str, title: str, *, is_long: bool = False) -> Callable[[Callable[[Study], Evidence[P]]], Analysis[P]]:
    """Define an analysis, whose result is stored under `key`: "section.field". One that `is_long` starts first."""
    section, name = key.split(".")
    return lambda run: Analysis(section, name, title, run, is_long)


def check(
    code: str,
    question: str,
    *,
    reads: Analysis[P],
    limit: float | None = None,
    tags: Sequence[str] = (),
    enforces: str | None = None,
    fault: str | None = None,
    related: Sequence[Rule | str] = (),
    explains: Sequence[Rule | str] = (),
    distorts: str | None = None,
    always: bool = False,
    explains_if: Callable[[Finding, Record], bool] | None = None,
) -> Callable[[Callable[[P, Record, Any], Raised]], Rule]:
    """Define a check by a function of an analysis's result, the record, and the limit in force.

    The function returns findings and questions: with a finding the check is flagged, with questions alone
    inconclusive, and with neither passed. Its docstring explains the check and its limit to users.

    Args:
        code: The name by which cards, waivers and records know it.
        question: What it asks, worded so that a pass means yes.
        reads: The analysis whose result it judges. The check belongs to that analysis's section.
        limit: The default size at which it raises a finding. A higher limit is looser.
        tags: What kind of check it is (see `record.tags`).
        enforces: The card key that it holds the model to. A diff counts easing that key as hiding its findings.
        fault: What it finds, as a noun phrase for use inside a sentence. It may hold `{entities}`.
        related: Checks, or tags of checks, whose findings may share a cause with this one's.
        explains: Those whose findings on the same set are symptoms of this one's, which then replaces their advice.
        distorts: The one metric that the fault distorts. It then explains only findings that rest on that alone.
        always: Whether it is judged even if its section is not run. It then gets no result.
        explains_if: Which of its findings explain others, where not all do.
    """
    options = limit, tags, enforces, fault, related, explains, distorts, always, explains_if
    return lambda judge: Rule(code, reads.section, question, cleandoc(judge.__doc__ or ""), reads, judge, *options)
