"""What a task adds to the performance chapter, and the pieces that tasks share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from auditor.record.rows import Curve
from auditor.report.charts import Figure, Line, Tone


@dataclass(frozen=True)
class Evidence:
    sentences: str = ""  # for the lead, after the headline measure
    figures: Mapping[str, Figure | None] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)


def line_of(curve: Curve, label: str = "", *, band: bool = True, tone: Tone = None) -> Line:
    return Line(curve.x, curve.y, label, curve.low if band else None, curve.high if band else None, tone)
