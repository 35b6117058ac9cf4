"""Reads a model card."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from auditor.card.document import Document
from auditor.card.json_schema import ForEditors
from auditor.card.schema import Card
from auditor.card.spelling import loosely
from auditor.tasks.traits import TaskName

NOT_COVERED = {  # a pattern of the task as written, and its name
    r"surviv|time_?to_?event|hazard|^cox": "time-to-event (survival)",
    r"multi_?label": "multilabel",
    r"multi_?(output|target)": "multi-output",
    r"cluster|unsupervised": "clustering",
    r"generat|llm|language_model|summari|translat|chat": "generative",
    r"segmentation|object_detection": "object detection and segmentation",
    r"reinforcement|bandit": "reinforcement learning",
    r"uplift|causal": "uplift and causal",
}
SYNONYMS = {
    r"binary|logistic|two_class|anomal|outlier": "Write `binary` where each case has one of two known outcomes.",
    r"multi_?(class|nomial)|ordinal": "Write `multiclass`.",
    r"classif": "Write `binary` for two classes, or `multiclass` for more.",
    r"time_?series|forecast|demand": "Write `forecast`.",
    r"rank|retriev|recommend|search": "Write `ranking`.",
    r"regress|continuous|numeric": "Write `regression`.",
}


class CardFile(Document[Card]):
    @property
    def card(self) -> Card:
        return self.content


def read_card(source: Path | str | Mapping) -> CardFile:
    """The card in a YAML file or a dict. It may come with `mistakes`, which the caller must raise."""
    return CardFile.read(source, Card, "card", advice={("task",): _about_task})


def card_schema() -> dict[str, Any]:
    """The JSON Schema with which editors complete and check a card."""
    return Card.model_json_schema(schema_generator=ForEditors)


def _about_task(written: str) -> str | None:
    for pattern, name in NOT_COVERED.items():
        if re.search(pattern, loosely(written)):
            return f"{name} models are not covered. The tasks are {', '.join(get_args(TaskName))}."
    hints = (hint for pattern, hint in SYNONYMS.items() if re.search(pattern, loosely(written)))
    return next((f"'{written}' is not the name of a task. {hint}" for hint in hints), None)
