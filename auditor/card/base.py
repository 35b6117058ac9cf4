"""The kinds of value that a card holds, and the base of its sections."""

from enum import Enum
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

T = TypeVar("T")


class Section(BaseModel):
    """A mapping in the card. The docstring under a key is its description in the JSON Schema."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class Names(Enum):
    """Marks text that names something outside the card, so that it can be checked with its line."""

    COLUMN = "column"
    METRIC = "metric"
    CHECK = "check"
    FILE = "file"


def _as_text(value: Any) -> Any:
    """Convert a boolean, date or path, which a card given as a dict may hold, to its text."""
    if isinstance(value, bool):
        return str(value).lower()
    return value if value is None or isinstance(value, list | dict) else str(value)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def require_order(low: float | None, high: float | None) -> None:
    if low is not None and high is not None and low > high:
        raise ValueError("`min` is above `max`; swap them")


Text = Annotated[str, BeforeValidator(_as_text)]
Prose = Text  # Markdown
Column = Annotated[Text, Names.COLUMN]
MetricName = Annotated[str, Names.METRIC]
CheckCode = Annotated[str, Names.CHECK]
File = Annotated[Text, Names.FILE]
Share = Annotated[float, Field(gt=0, lt=1)]
Confidence = Annotated[float, Field(ge=0.5, le=0.999)]
Many = Annotated[list[T], BeforeValidator(_as_list)]  # one item may stand without brackets
