"""What a chapter hands to the dossier."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from auditor.report.charts import Figure

# The chapters in their order. Each is a module in `chapters` and a template in `templates/chapters`.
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


@dataclass(frozen=True)
class Chapter:
    heading: str  # the result, in one line
    lead: str  # a short opening paragraph, with the main numbers
    figures: Mapping[str, Figure | None] = field(default_factory=dict)  # placed by `figure(name)` in the template
    values: Mapping[str, Any] = field(default_factory=dict)  # each is a variable of the template
