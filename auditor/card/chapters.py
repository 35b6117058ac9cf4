"""The dossier's chapters in their order, by the names that a policy's comments use."""

CHAPTERS = {
    "changes": "Changes since the last version",
    "context": "Purpose and context",
    "data": "Data",
    "design": "Validation design",
    "performance": "Performance",
    "sites": "Sites",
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
