"""What the model is expected to do, and which changes to a case are possible."""

from typing import Literal, Self

from pydantic import Field, model_validator

from auditor.card.base import Column, Many, Section, Text, require_order

MAX_CASES = 200


class Range(Section):
    min: float | None = None
    """The lowest valid value."""
    max: float | None = None
    """The highest valid value."""

    @model_validator(mode="before")
    @classmethod
    def _from_pair(cls, value: object) -> object:
        if isinstance(value, list | tuple) and len(value) == 2:
            return {"min": value[0], "max": value[1]}
        return value

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        require_order(self.min, self.max)
        return self


class ExplanationSettings(Section):
    monotonic: dict[Column, Literal["increasing", "decreasing"]] = {}
    """How the model's output is expected to move as a feature rises."""
    immutable: Many[Column] = []
    """Features that cannot be changed. Sensitive attributes never are."""
    directions: dict[Column, Literal["up", "down"]] = {}
    """Features that can change in one direction only."""
    ranges: dict[Column, Range] = {}
    """The valid values of a feature, as `[min, max]`. By default, those seen in the data."""
    cases: Many[Text] = Field(default=[], max_length=MAX_CASES, exclude=True)
    """Values of `columns.id` to explain in the workpapers. They never reach the record or a document."""
