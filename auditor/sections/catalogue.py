"""All built-in analyses and checks, in order."""

from auditor.analysis.registry import Analysis, Rule
from auditor.sections.calibration import checks as calibration
from auditor.sections.data import checks as data
from auditor.sections.decisions import checks as decisions
from auditor.sections.drift import checks as drift
from auditor.sections.errors import checks as errors
from auditor.sections.explanations import checks as explanations
from auditor.sections.leakage import checks as leakage
from auditor.sections.outputs import checks as outputs
from auditor.sections.performance import checks as performance
from auditor.sections.refit import checks as refit
from auditor.sections.stress import checks as stress
from auditor.sections.subgroups import checks as subgroups
from auditor.sections.validation import checks as validation

PACKAGES = (
    data,
    leakage,
    validation,
    outputs,
    refit,
    performance,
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
