"""How predictions become decisions, and what those are worth."""

from typing import Annotated

from pydantic import Field

from auditor.card.base import Column, Section, Share, Text

Amount = Annotated[float | Column, Field(union_mode="left_to_right")]


class Value(Section):
    """What each result of a decision is worth: an amount, or a column of amounts."""

    tp: Amount = 0
    fp: Amount = 0
    fn: Amount = 0
    tn: Amount = 0


class Decision(Section):
    threshold: float | None = None
    """A case is positive when its probability or score is at least this."""
    value: Value | None = None
    currency: Text | None = None
    capacity: Share | None = None
    """The share of cases that can be acted on."""
    treatment: Column | None = None
    """A column that says who was given the action at random."""


class Calibration(Section):
    pass
