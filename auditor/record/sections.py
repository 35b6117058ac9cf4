"""Each section's own results: a field for each analysis, empty where it did not run."""

from auditor.record.base import Part
from auditor.sections.calibration.results import CalibrationResults
from auditor.sections.data.results import DataResults
from auditor.sections.decisions.results import Decisions
from auditor.sections.drift.results import DriftResults
from auditor.sections.errors.results import Errors
from auditor.sections.explanations.results import Explanations
from auditor.sections.leakage.results import LeakageResults
from auditor.sections.outputs.results import OutputResults
from auditor.sections.performance.results import Performance
from auditor.sections.refit.results import RefitResults
from auditor.sections.stress.results import StressResults
from auditor.sections.subgroups.results import Subgroups
from auditor.sections.validation.results import ValidationResults


class Design(RefitResults, OutputResults, ValidationResults, LeakageResults):
    """Users know four packages as one section."""


class Sections(Part):
    data: DataResults = DataResults()
    design: Design = Design()
    performance: Performance = Performance()
    calibration: CalibrationResults = CalibrationResults()
    decisions: Decisions = Decisions()
    subgroups: Subgroups = Subgroups()
    errors: Errors = Errors()
    stress: StressResults = StressResults()
    drift: DriftResults = DriftResults()
    explanations: Explanations = Explanations()


SECTIONS = tuple(Sections.model_fields)
