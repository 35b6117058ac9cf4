"""What a task adds to the performance chapter."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from auditor.report.charts import Figure


@dataclass(frozen=True)
class Evidence:
    sentences: str = ""  # for the lead, after the headline measure
    figures: Mapping[str, Figure | None] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
