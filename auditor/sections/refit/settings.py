"""Settings of the re-validation that `evaluation.refit` turns on."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from auditor.card.base import Many, Section, Text

Method = Literal[
    "holdout", "k_fold", "repeated", "stratified", "grouped", "leave_one_out", "rolling_origin", "bootstrap"
]
Topic = Literal["steps", "methods", "simple_model", "tuning", "learning", "complexity", "bias_variance"]
MAX_VALUES = 20
CONSTANTS = {"true": True, "false": False, "none": None, "null": None}


def _parse_value(value: Any) -> Any:
    """Return the number, boolean, None or word that a card's text means. To a model, 1, 1.0 and "1" all differ."""
    if not isinstance(value, str):
        return value
    for kind in (int, float):
        with suppress(ValueError):
            return kind(value)
    if not re.fullmatch(r"[\w+-]{1,40}", value):  # a card must not point a model at a file
        raise ValueError("expected a number, true, false, none or one word")
    return CONSTANTS.get(value.lower(), value)


Value = Annotated[bool | int | float | str | None, BeforeValidator(_parse_value)]


class Complexity(Section):
    setting: Text
    """The model's parameter to vary, such as `max_depth`."""
    values: list[Value] = Field(min_length=2, max_length=MAX_VALUES)
    """Its values, in the order in which to draw them."""


class RefitSettings(Section):
    methods: Many[Method] = []
    """The ways of validating to compare. By default, the one that `deployment` calls for, and random folds."""
    folds: int = Field(default=5, ge=2, le=20)
    """The number of folds, or of origins."""
    repeats: int = Field(default=3, ge=2, le=20)
    """How often `repeated` draws its folds."""
    resamples: int = Field(default=25, ge=10, le=1000)
    """The number of bootstrap samples."""
    grid: dict[Text, Annotated[list[Value], Field(min_length=1, max_length=MAX_VALUES)]] = Field(
        default={}, max_length=10
    )
    """The values that were tried for each parameter, for nested cross-validation. A search object has its own."""
    complexity: Complexity | None = None
    """The setting to draw a curve over. By default, the usual one for the kind of model."""
    only: Many[Topic] = []
    """The parts to run. By default, all."""
    max_rows: int = Field(default=25_000, ge=100)
    """The most training and test rows to use. More are sampled."""
    max_fits: int = Field(default=400, ge=1, le=100_000)
    """The most fits to make. A part that would need more is left out, and the dossier says so."""
