"""The record as a whole, and the ways to look things up in it."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal

from auditor import wording
from auditor.card.policy import AUDIT_ID_LENGTH
from auditor.card.schema import Card
from auditor.record.base import Part
from auditor.record.changes import Changes
from auditor.record.custom import Result
from auditor.record.facts import REVIEW, AppliedPolicy, MetricFacts, Provenance, StudyFacts, Terms, UnusedKey
from auditor.record.rows import (
    MODEL,
    AuditConclusion,
    Check,
    Comparison,
    Curve,
    Finding,
    Measure,
    MeasureKey,
    Omission,
    PooledMeasure,
    Question,
    RequirementResult,
)
from auditor.sections.calibration.results import CalibrationResults
from auditor.sections.data.results import DataResults
from auditor.sections.decisions.results import Decisions
from auditor.sections.drift.results import DriftResults
from auditor.sections.errors.results import Errors
from auditor.sections.explanations.results import Explanations
from auditor.sections.folds.results import FoldResults
from auditor.sections.leakage.results import LeakageResults
from auditor.sections.outputs.results import OutputResults
from auditor.sections.performance.results import Performance
from auditor.sections.refit.results import RefitResults
from auditor.sections.sites.results import SiteResults
from auditor.sections.stress.results import StressResults
from auditor.sections.subgroups.results import Subgroups
from auditor.sections.validation.results import ValidationResults
from auditor.tasks.traits import Traits, traits_of
from auditor.wording import exact

TIME_UNIT = re.compile(r"(?<![a-z])(hour|day|week|month|year)s?(?![a-z])")  # in the name of a column


class Design(FoldResults, RefitResults, OutputResults, ValidationResults, LeakageResults):
    """Users know five packages as one section."""


class PerformanceSection(SiteResults, Performance):
    """Users know two packages as one section."""


class Sections(Part):
    """Each section's own results: a field for each analysis, empty where it did not run."""

    data: DataResults = DataResults()
    design: Design = Design()
    performance: PerformanceSection = PerformanceSection()
    calibration: CalibrationResults = CalibrationResults()
    decisions: Decisions = Decisions()
    subgroups: Subgroups = Subgroups()
    errors: Errors = Errors()
    stress: StressResults = StressResults()
    drift: DriftResults = DriftResults()
    explanations: Explanations = Explanations()


SECTIONS = tuple(Sections.model_fields)
# A dictionary's entry is a label if it is two to five plain words with no full stop. Others define, as "Days." does.
LABEL = re.compile(r"(?!.*\b(?:or|if|whether|is)\b)[^\W\d_]+(?:[ -][^\W\d_]+){1,4}", re.IGNORECASE)


class Record(Part):
    format: Literal[1] = 1
    provenance: Provenance
    card: Card  # as in force: with what a policy adds and tightens
    policy: AppliedPolicy | None = None
    study: StudyFacts
    metrics: dict[str, MetricFacts]
    conclusion: AuditConclusion | None = None  # audits of 0.2.0 stored none
    findings: list[Finding] = []  # the most severe first
    questions: list[Question] = []
    checks: list[Check] = []
    requirements: list[RequirementResult] = []
    comparisons: list[Comparison] = []
    measures: list[Measure] = []
    pooled: list[PooledMeasure] = []  # over sites
    curves: list[Curve] = []
    sections: Sections = Sections()
    custom: dict[str, Result] = {}  # of the user's own checks, by code
    omissions: list[Omission] = []
    unused_keys: list[UnusedKey] = []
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
        """Return one row of `measures`: by default the model's, on the whole test set."""
        at = self.cut_off(metric or "", at)
        key = MeasureKey(metric or "", dataset, subject, tuple(sorted((group or {}).items())), at, scenario)
        return self.measures_by_key.get(key)

    def pooled_measure(self, metric: str, at: float | None = None) -> PooledMeasure | None:
        return next((row for row in self.pooled if (row.metric, row.at) == (metric, self.cut_off(metric, at))), None)

    def curves_named(self, name: str) -> list[Curve]:
        return [curve for curve in self.curves if curve.name == name]

    def label(self, metric: str, at: float | None = None) -> str:
        """Return a metric's name as it is written inside a sentence."""
        label = self.metrics[metric].label if metric in self.metrics else metric
        return label if (at := self.cut_off(metric, at)) is None else f"{label} at {at:g}"

    def table_label(self, metric: str, at: float | None = None) -> str:
        """Return a metric's name for a table, with the outcome's unit if it is measured in that."""
        return wording.with_unit(wording.capital(self.label(metric, at)), self.unit_of(metric))

    def unit_of(self, metric: str) -> str | None:
        """Return a metric's unit, if it follows from the outcome's alone, as a rate's does not."""
        unit, facts = self.card.terms.outcome_unit, self.metrics.get(metric)
        if not (unit and facts and facts.in_outcome_units) or self.study.has_rates:
            return None
        return f"{unit}, squared" if metric == "mse" else unit

    def column_label(self, column: str) -> str:
        """Return a column's label from the card's dictionary, or else its name."""
        sheets = (getattr(self.card.data, role) for role in self.study.sets)
        entry = next((sheet.dictionary[column] for sheet in sheets if sheet and column in sheet.dictionary), "").strip()
        return wording.lower_first(entry) if LABEL.fullmatch(entry) else column

    def labelled(self, group: Mapping[str, str]) -> Mapping[str, str]:
        """Return a group with its columns' labels as keys, unless two of them share a label."""
        labelled = {self.column_label(column): value for column, value in group.items()}
        return labelled if len(labelled) == len(group) else group

    def where(self, group: Mapping[str, str]) -> str:
        """Return a group as a sentence names it: where sex is “female”."""
        return wording.where(self.labelled(group))

    def cases(self, count: int, kind: str = "") -> str:
        """Return a count of cases in the study's own word: "1 admission", or "2,000 test admissions"."""
        return wording.count_of(count, f"{kind} {self.terms.cases}".lstrip())

    def cut_off(self, metric: str, at: float | None = None) -> float | None:
        """Return the k or threshold that is given, or else the one that the metric has by default."""
        return self.metrics[metric].at if at is None and metric in self.metrics else at

    def check(self, code: str) -> Check | None:
        return next((check for check in self.checks if check.code == code), None)

    def passed(self, code: str) -> bool:
        return (check := self.check(code)) is not None and check.status == "passed"

    def findings_of(self, *codes: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.code in codes]

    def codes_tagged(self, *tags: str) -> list[str]:
        """Return the codes of the checks that have any of these tags."""
        return [check.code for check in self.checks if not set(tags).isdisjoint(check.tags)]

    def check_tagged(self, tag: str) -> Check | None:
        """Return the first check that has this tag."""
        return next((check for check in self.checks if tag in check.tags), None)

    def findings_tagged(self, *tags: str) -> list[Finding]:
        return self.findings_of(*self.codes_tagged(*tags))

    def passed_tagged(self, tag: str) -> bool:
        """Return whether a check with this tag passed."""
        return any(map(self.passed, self.codes_tagged(tag)))

    def faults_named(self, codes: Iterable[str]) -> list[str]:
        """Return what these checks find, as noun phrases, each once."""
        checks = filter(None, map(self.check, dict.fromkeys(codes)))
        return [check.fault.replace("{entities}", self.terms.entities) for check in checks if check.fault]

    def findings_in(self, section: str) -> list[Finding]:
        return self.findings_of(*(check.code for check in self.checks if check.section == section))

    def questions_in(self, section: str) -> list[Question]:
        codes = {check.code for check in self.checks if check.section == section}
        return [question for question in self.questions if question.code in codes]

    @property
    def id(self) -> str:
        """What an opinion or a sign-off calls this audit: a digest of its date, inputs and results, and no review."""
        made = self.provenance
        overall = (self.measure(name) for name in self.study.key_metrics)  # a model in memory has no digest
        results = [f"{row.value:.4g}" for row in overall if row and row.value is not None]
        verdicts = sorted(each.code for each in self.checks if each.status == "flagged" and each.section != REVIEW)
        facts = made.created.isoformat(), sorted(made.digests.items()), results, verdicts
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:AUDIT_ID_LENGTH]

    @property
    def applicable_checks(self) -> list[Check]:
        return [check for check in self.checks if check.applies]

    @property
    def sections_left_out(self) -> list[str]:
        return [name for name in SECTIONS if name not in self.provenance.sections]

    @property
    def sections_failed(self) -> list[str]:
        """The sections in which an analysis or a check raised."""
        rows: list[Omission | Check] = [*self.omissions, *self.checks]
        return list(dict.fromkeys(row.section for row in rows if row.status == "error"))

    def __getstate__(self) -> dict[Any, Any]:
        """Leave out the cache, which another thread may be filling while the record is sent to be printed."""
        return super().__getstate__() | {"__dict__": {name: getattr(self, name) for name in Record.model_fields}}

    def replace(self, **changes: Any) -> "Record":
        """Return a copy with some fields changed, and without what was cached from the old ones."""
        return Record.model_construct(**{name: getattr(self, name) for name in Record.model_fields} | changes)

    @property
    def horizon(self) -> str:
        """The time by which a risk is predicted, for use inside a sentence; empty for a task without one."""
        duration, time = self.card.columns.duration, self.card.evaluation.horizon
        if not (self.traits.has_censoring and duration and time):
            return ""
        unit = TIME_UNIT.search(duration.lower())
        return f"{exact(time)} {unit[1]}{'s' * (time != 1)}" if unit else f"time {exact(time)}"

    @property
    def traits(self) -> Traits:
        return traits_of(self.study.task, self.study.has_rates)

    @property
    def terms(self) -> Terms:
        return self.study.terms

    @property
    def is_partial(self) -> bool:
        return bool(self.sections_failed)
