"""How groups are formed and compared."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from auditor.card.base import Column, Many, Prose, Section, Text
from auditor.tasks.traits import Criterion

ROUNDING = 0.02  # published shares seldom add up to exactly 1


class Fairness(Section):
    criterion: Criterion | None = None
    """The fairness criterion that matters for this use. It is tested on its own, for each sensitive column."""
    reason: Prose | None = None
    """Why that criterion was chosen."""
    bands: dict[Column, Many[float]] = {}
    """For a column of numbers, the values at which a new band starts."""
    reference: dict[Column, Text] = {}
    """For a column, the group that the others are compared with. By default, the largest."""
    population: dict[Column, dict[Text, Annotated[float, Field(ge=0, le=1)]]] = {}
    """For a column, each group's share of the people on whom the model will be used."""

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        for column, shares in self.population.items():
            if (total := sum(shares.values())) > 1 + ROUNDING:
                raise ValueError(f"the `population` shares of '{column}' add up to {total:g}; they must not pass 1")
        return self
