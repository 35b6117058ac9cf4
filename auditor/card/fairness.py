"""How groups are formed and compared."""

from auditor.card.base import Column, Section


class Fairness(Section):
    bands: dict[Column, list[float]] = {}
    """For a column of numbers, the values at which a new band starts."""
