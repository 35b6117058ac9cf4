"""What the model is expected to do, and which changes to a case are possible."""

from typing import Literal, Self

from pydantic import Field, model_validator

from auditor.card.base import Column, Many, Section, Text

MOST_CASES = 200


class Range(Section):
    min: float | None = None
    """The lowest valid value."""
    max: float | None = None
    """The highest valid value."""

    @model_validator(mode="before")
    @classmethod
    def _from_pair(cls, value: object) -> object:
        is_pair = isinstance(value, list | tuple) and len(value) == 2
        return dict(zip(("min", "max"), value, strict=True)) if isinstance(value, list | tuple) and is_pair else value

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`; swap them")
        return self


class Explanations(Section):
    monotonic: dict[Column, Literal["increasing", "decreasing"]] = {}
    """How the model's output is expected to move as a feature rises."""
    immutable: Many[Column] = []
    """Features that cannot be changed. Sensitive attributes never are."""
    directions: dict[Column, Literal["up", "down"]] = {}
    """Features that can change in one direction only."""
    ranges: dict[Column, Range] = {}
    """The valid values of a feature, as `[min, max]`. By default, those seen in the data."""
    cases: Many[Text] = Field(default=[], max_length=MOST_CASES, exclude=True)
    """Values of `columns.id` to explain in the workpapers. They never reach the record or a document."""
