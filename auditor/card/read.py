"""Reads a model card."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from auditor.card.document import Document
from auditor.card.schema import Card
from auditor.card.spelling import NUMBER, loosely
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
    """Read a card from a YAML file or a dict. It may come with `mistakes`, which the caller must raise."""
    return CardFile.read(source, Card, "card", advice={("task",): _about_task})


def card_schema() -> dict[str, Any]:
    """Return the JSON Schema with which editors complete and check a card."""
    return Card.model_json_schema(schema_generator=EditorSchemaGenerator)


def _about_task(written: str) -> str | None:
    for pattern, name in NOT_COVERED.items():
        if re.search(pattern, loosely(written)):
            return f"{name} models are not covered. The tasks are {', '.join(get_args(TaskName))}."
    hints = (hint for pattern, hint in SYNONYMS.items() if re.search(pattern, loosely(written)))
    return next((f"'{written}' is not the name of a task. {hint}" for hint in hints), None)


SHORTHANDS = {"string": "text", "array": [0, 1]}  # what may stand for a section, each with an example


class EditorSchemaGenerator(GenerateJsonSchema):
    """A schema generator that also allows numbers and booleans for text: editors type `1.10` and `no` as those."""

    def generate(self, schema: Any, mode: Any = "validation") -> JsonSchemaValue:
        return {"$schema": self.schema_dialect, **super().generate(schema, mode)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": f"^{NUMBER.pattern}$"}

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        return {"enum": [True, False, "yes", "no"]}

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """Any key with a default may be left blank."""
        described = self.generate_inner(schema["schema"])
        default = schema.get("default")
        shown = {"default": default} if isinstance(default, str | int | float) else {}
        return self.get_union_of_schemas([*described.get("anyOf", [described]), {"type": "null"}]) | shown

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        """Allow the shorthands that a validator expands, found by calling it on a sample of each."""
        described = super().function_before_schema(schema)
        expand = schema["function"]["function"]
        if described.get("type") == "array" and isinstance(expand("text"), list):
            return {"anyOf": [described, described["items"]]}
        if described.get("type") == "object":
            others = [kind for kind, trial in SHORTHANDS.items() if isinstance(expand(trial), dict)]
            return described | {"type": ["object", *others]}
        return described
