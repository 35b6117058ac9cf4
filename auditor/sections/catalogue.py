"""All built-in analyses and checks, in order."""

from typing import NamedTuple

from auditor.analysis.registry import Analysis, Rule
from auditor.policy.review import EXPLANATIONS, QUESTIONS
from auditor.record.facts import REVIEW
from auditor.sections.calibration import checks as calibration
from auditor.sections.data import checks as data
from auditor.sections.decisions import checks as decisions
from auditor.sections.drift import checks as drift
from auditor.sections.errors import checks as errors
from auditor.sections.explanations import checks as explanations
from auditor.sections.folds import checks as folds
from auditor.sections.leakage import checks as leakage
from auditor.sections.outputs import checks as outputs
from auditor.sections.performance import checks as performance
from auditor.sections.refit import checks as refit
from auditor.sections.sites import checks as sites
from auditor.sections.stress import checks as stress
from auditor.sections.subgroups import checks as subgroups
from auditor.sections.validation import checks as validation

PACKAGES = (
    data,
    leakage,
    validation,
    outputs,
    refit,
    folds,
    performance,
    sites,
    calibration,
    decisions,
    subgroups,
    errors,
    stress,
    drift,
    explanations,
)
ANALYSES: list[Analysis] = [analysis for package in PACKAGES for analysis in package.ANALYSES]
CHECKS: list[Rule] = [rule for package in PACKAGES for rule in package.CHECKS]


class CheckEntry(NamedTuple):
    code: str
    section: str
    question: str
    explanation: str
    limit: float | None = None


def catalogue() -> list[CheckEntry]:
    """Return the sections' checks, and then a policy's."""
    own = [CheckEntry(rule.code, rule.section, rule.question, rule.explanation, rule.limit) for rule in CHECKS]
    return own + [CheckEntry(code, REVIEW, question, EXPLANATIONS[code]) for code, question in QUESTIONS.items()]
