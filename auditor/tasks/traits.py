"""What each task can do. Code outside this package asks these traits, and never a task's name."""

from dataclasses import dataclass
from typing import Literal

TaskName = Literal["binary", "multiclass", "regression", "forecast", "ranking"]


@dataclass(frozen=True)
class Traits:
    has_positive_class: bool = False  # two classes, one score and a threshold
    has_output_per_class: bool = False  # three or more classes
    predicts_amounts: bool = False  # a number in the outcome's units
    has_series: bool = False  # rows are the periods of series, whose past the model may read
    has_lists: bool = False  # rows are the items of queries, and only their order counts

    @property
    def has_classes(self) -> bool:
        return self.has_positive_class or self.has_output_per_class

    @property
    def predicts_outcomes(self) -> bool:
        """Whether each row's prediction can be held against its own outcome."""
        return self.has_classes or self.predicts_amounts

    @property
    def has_one_prediction(self) -> bool:
        """Whether that prediction is a single number, whose errors can be priced."""
        return self.has_positive_class or self.predicts_amounts

    @property
    def has_exchangeable_rows(self) -> bool:
        """Whether a row means the same without the rows around it."""
        return not (self.has_series or self.has_lists)

    @property
    def scores_individuals(self) -> bool:
        """Whether each row is a separate case with one number, on which it may be selected."""
        return self.has_one_prediction and self.has_exchangeable_rows

    @property
    def has_independent_amounts(self) -> bool:
        return self.predicts_amounts and self.has_exchangeable_rows


TRAITS: dict[TaskName, Traits] = {
    "binary": Traits(has_positive_class=True),
    "multiclass": Traits(has_output_per_class=True),
    "regression": Traits(predicts_amounts=True),
    "forecast": Traits(predicts_amounts=True, has_series=True),
    "ranking": Traits(has_lists=True),
}
