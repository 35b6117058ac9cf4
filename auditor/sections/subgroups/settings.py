"""How groups are formed and compared."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from auditor.card.base import Column, Many, Prose, Section, Text

Criterion = Literal["demographic_parity", "equal_opportunity", "equalised_odds", "predictive_parity", "calibration"]
ROUNDING = 0.02  # published shares seldom add up to exactly 1

# By task, the metrics that each criterion compares. Each adds one metric to those before it.
CRITERIA: dict[str, dict[Criterion, tuple[str, ...]]] = {
    "binary": {
        "demographic_parity": ("selection_rate",),
        "equal_opportunity": ("recall",),
        "equalised_odds": ("recall", "fpr"),
        "predictive_parity": ("precision",),
        "calibration": ("observed_expected",),
    },
    "multiclass": {"equal_opportunity": ("balanced_accuracy",), "predictive_parity": ("precision",)},
    "regression": {
        "demographic_parity": ("mean_prediction",),
        "equalised_odds": ("mae",),
        "calibration": ("mean_error",),
    },
    "forecast": {"equalised_odds": ("mase",)},  # unscaled measures only follow a group's volume
    "ranking": {"demographic_parity": ("exposure",), "equal_opportunity": ("recall",)},
}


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
