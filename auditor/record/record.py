"""The record as a whole, and the ways to look things up in it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

from auditor.card.schema import Card
from auditor.record.base import Part
from auditor.record.changes import Changes
from auditor.record.facts import MetricFacts, Provenance, StudyFacts, Terms
from auditor.record.policy import AppliedPolicy
from auditor.record.rows import (
    MODEL,
    Check,
    Comparison,
    Curve,
    Finding,
    Measure,
    MeasureKey,
    Omission,
    RequirementResult,
)
from auditor.record.sections import Sections


class Record(Part):
    format: Literal[1] = 1
    provenance: Provenance
    card: Card  # as in force: with what a policy adds and tightens
    policy: AppliedPolicy | None = None
    study: StudyFacts
    metrics: dict[str, MetricFacts]
    findings: list[Finding] = []  # the most severe first
    checks: list[Check] = []
    requirements: list[RequirementResult] = []
    comparisons: list[Comparison] = []
    measures: list[Measure] = []
    curves: list[Curve] = []
    sections: Sections = Sections()
    omissions: list[Omission] = []
    changes: Changes | None = None  # since an earlier audit, if one was given

    @cached_property
    def measures_by_key(self) -> dict[MeasureKey, Measure]:
        return {measure.key: measure for measure in self.measures}

    def measure(
        self,
        metric: str | None,
        *,
        dataset: str = "test",
        subject: str = MODEL,
        group: Mapping[str, str] | None = None,
        at: float | None = None,
        scenario: str | None = None,
    ) -> Measure | None:
        """One row of `measures`: by default the model's, on the whole test set."""
        at = self._at(metric or "", at)
        key = MeasureKey(metric or "", dataset, subject, tuple(sorted((group or {}).items())), at, scenario)
        return self.measures_by_key.get(key)

    def curves_named(self, name: str) -> list[Curve]:
        return [curve for curve in self.curves if curve.name == name]

    def label(self, metric: str, at: float | None = None) -> str:
        """A metric's name inside a sentence."""
        label = self.metrics[metric].label if metric in self.metrics else metric
        return label if (at := self._at(metric, at)) is None else f"{label} at {at:g}"

    def _at(self, metric: str, at: float | None) -> float | None:
        return self.metrics[metric].at if at is None and metric in self.metrics else at

    def __getstate__(self) -> dict[Any, Any]:
        """Without the cache, which another thread may be filling while the record is sent to be printed."""
        return super().__getstate__() | {"__dict__": {name: getattr(self, name) for name in Record.model_fields}}

    def replace(self, **changes: Any) -> "Record":
        """A copy with some fields changed, and without what was cached from the old ones."""
        return Record.model_construct(**{name: getattr(self, name) for name in Record.model_fields} | changes)

    @property
    def terms(self) -> Terms:
        return self.study.terms

    @property
    def is_partial(self) -> bool:
        """Whether an analysis or a check raised."""
        return "error" in [row.status for row in self.omissions] + [row.status for row in self.checks]
