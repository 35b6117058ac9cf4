"""Each section's own results: a field for each analysis, empty where it did not run."""

from auditor.record.base import Part
from auditor.record.sections.calibration import Calibration
from auditor.record.sections.data import Data
from auditor.record.sections.decisions import Decisions
from auditor.record.sections.design import Design
from auditor.record.sections.drift import Drift
from auditor.record.sections.errors import Errors
from auditor.record.sections.explanations import Explanations
from auditor.record.sections.performance import Performance
from auditor.record.sections.stress import Stress
from auditor.record.sections.subgroups import Subgroups


class Sections(Part):
    data: Data = Data()
    design: Design = Design()
    performance: Performance = Performance()
    calibration: Calibration = Calibration()
    decisions: Decisions = Decisions()
    subgroups: Subgroups = Subgroups()
    errors: Errors = Errors()
    stress: Stress = Stress()
    drift: Drift = Drift()
    explanations: Explanations = Explanations()


SECTIONS = tuple(Sections.model_fields)
