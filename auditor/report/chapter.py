"""What a chapter hands to the dossier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

from auditor.record.sections import SECTIONS
from auditor.report.charts import Figure
from auditor.report.exhibits import Exhibit

# The chapters in their order. Each has a module that composes it, and a template in `templates/chapters`.
TITLES = {
    "changes": "Changes since the last version",
    "context": "Purpose and context",
    "data": "Data",
    "design": "Validation design",
    "performance": "Performance",
    "calibration": "Calibration",
    "decisions": "Decisions",
    "subgroups": "Subgroups",
    "errors": "Errors",
    "stress": "Stress tests",
    "drift": "Drift",
    "explanations": "Explanations",
    "threats": "Threats to validity",
    "conclusion": "Conclusion",
    "review": "Review",
}
# Those of the sections are in their packages. The packages of the design section share one.
SECTION_PACKAGES = {name: "validation" if name == "design" else name for name in SECTIONS}


def composer(name: str) -> ModuleType:
    """Return the module whose `compose(record)` gives a chapter."""
    package = SECTION_PACKAGES.get(name)
    return import_module(f"auditor.sections.{package}.chapter" if package else f"auditor.report.chapters.{name}")


@dataclass(frozen=True)
class Chapter:
    heading: str  # the result, in one line
    lead: str  # a short opening paragraph, with the main numbers
    figures: Mapping[str, Figure | None] = field(default_factory=dict)  # placed by `figure(name)` in the template
    values: Mapping[str, Any] = field(default_factory=dict)  # each is a variable of the template
    exhibits: Sequence[Exhibit] = ()
