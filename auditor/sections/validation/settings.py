"""How the model was validated."""

from datetime import date
from typing import Literal

from pydantic import Field

from auditor.card.base import Many, Section

SetName = Literal["train", "validation", "test"]


class ValidationSettings(Section):
    split: Many[Literal["random", "stratified", "by_entity", "by_time", "external"]] = []
    """How the test rows were set aside."""
    tuned_on: SetName | None = None
    """The set on which the model and its settings were chosen. Say `test` if any test row was used."""
    threshold_chosen_on: SetName | None = None
    """The set on which the threshold was chosen."""
    calibrated_on: SetName | None = None
    """The set on which the probabilities were calibrated."""
    features_selected_on: SetName | None = None
    """The set on which the features were chosen."""
    preprocessing_fitted_on: SetName | None = None
    """The set on which scalers, imputers and encoders were fitted."""
    test_uses: int | None = Field(default=None, ge=0)
    """How many times the developers looked at a result on the test set."""
    representative: bool | None = None
    """Whether the test set is drawn from the population on which the model will be used."""
    horizon_days: float | None = Field(default=None, gt=0)
    """How long after the prediction the outcome is known."""
    as_of: date | None = None
    """The day on which the outcomes were extracted."""

    @property
    def is_random_split(self) -> bool:
        """Whether the split is declared to be random or stratified, and nothing else."""
        return bool(self.split) and set(self.split) <= {"random", "stratified"}
