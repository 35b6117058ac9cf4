"""How the model was validated, and how to validate it again."""

from datetime import date

from pydantic import Field

from auditor.card.base import Section


class Validation(Section):
    horizon_days: float | None = Field(default=None, gt=0)
    """How long after the prediction the outcome is known."""
    as_of: date | None = None
    """The day on which the outcomes were extracted."""
