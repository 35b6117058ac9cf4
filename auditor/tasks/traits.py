"""What each task can do. Code outside this package asks these traits, and never a task's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

TaskName = Literal["binary", "multiclass", "regression", "forecast", "ranking", "survival"]
Criterion = Literal["demographic_parity", "equal_opportunity", "equalised_odds", "predictive_parity", "calibration"]


@dataclass(frozen=True, eq=False)
class GroupMetrics:
    """The metrics, by name, on which a task's groups are compared."""

    criteria: Mapping[Criterion, tuple[str, ...]]  # each fairness criterion adds one metric to those before it
    plotted: tuple[str, ...]  # in order of preference
    performance: tuple[str, ...] = ()  # replaces a headline metric that is unstable in groups
    also_compared: tuple[str, ...] = ()  # between each group and the rest


@dataclass(frozen=True)
class Traits:
    group_metrics: GroupMetrics
    has_positive_class: bool = False  # two classes, one score and a threshold
    has_censoring: bool = False  # the classes are an event by a horizon and its absence, unknown where follow-up ends
    has_output_per_class: bool = False  # three or more classes
    predicts_amounts: bool = False  # a number in the outcome's units
    has_rates: bool = False  # amounts that are counts, or totals over an exposure, and spread more as they grow
    has_series: bool = False  # rows are the periods of series, whose past the model may read
    has_lists: bool = False  # rows are the items of queries, and only their order counts
    stored_precedence: tuple[str, ...] = ()  # of stored outputs that serve one purpose, the first given is read
    default_k: Mapping[str, int] = field(default_factory=dict)  # by metric, where no cut-off is given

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

    @property
    def calibrated_output(self) -> str:
        """The field of `Cases` whose calibration is tested, for a task that `predicts_outcomes`."""
        return "score" if self.has_positive_class else "probability" if self.has_output_per_class else "predicted"


TRAITS: dict[TaskName, Traits] = {
    "binary": Traits(
        has_positive_class=True,
        stored_precedence=("probability", "score"),
        group_metrics=GroupMetrics(
            criteria={
                "demographic_parity": ("selection_rate",),
                "equal_opportunity": ("recall",),
                "equalised_odds": ("recall", "fpr"),
                "predictive_parity": ("precision",),
                "calibration": ("observed_expected",),
            },
            plotted=("roc_auc", "recall", "fpr", "observed_expected", "precision", "selection_rate"),
            also_compared=("recall", "fpr"),
        ),
    ),
    "multiclass": Traits(
        has_output_per_class=True,
        default_k={"top_k_accuracy": 2},
        group_metrics=GroupMetrics(
            criteria={"equal_opportunity": ("balanced_accuracy",), "predictive_parity": ("precision",)},
            plotted=("roc_auc", "balanced_accuracy", "accuracy"),
            performance=("roc_auc",),  # balanced accuracy moves with a group's mix of classes
            also_compared=("accuracy",),
        ),
    ),
    "regression": Traits(
        predicts_amounts=True,
        group_metrics=GroupMetrics(
            criteria={
                "demographic_parity": ("mean_prediction",),
                "equalised_odds": ("mae",),
                "calibration": ("mean_error",),
            },
            plotted=("mae", "mean_error", "mean_prediction"),
            performance=("mae",),  # squared errors are erratic in a small group
        ),
    ),
    "forecast": Traits(
        predicts_amounts=True,
        has_series=True,
        group_metrics=GroupMetrics(
            criteria={"equalised_odds": ("mase",)},  # unscaled metrics only follow a group's volume
            plotted=("mase", "wape", "mean_error"),
        ),
    ),
    "ranking": Traits(
        has_lists=True,
        stored_precedence=("score", "probability", "prediction"),
        default_k=dict.fromkeys(["ndcg", "precision", "recall", "exposure"], 10),
        group_metrics=GroupMetrics(
            criteria={"demographic_parity": ("exposure",), "equal_opportunity": ("recall",)},
            plotted=("ndcg", "recall", "exposure"),
        ),
    ),
}
TRAITS["survival"] = replace(TRAITS["binary"], has_censoring=True)
RATES = replace(
    TRAITS["regression"],
    has_rates=True,
    group_metrics=GroupMetrics(  # unscaled errors only follow a group's rate
        criteria={"demographic_parity": ("predicted_rate",), "calibration": ("observed_expected",)},
        plotted=("observed_expected", "gini", "predicted_rate"),
    ),
)


def traits_of(task: TaskName, has_rates: bool) -> Traits:
    """Return a task's traits. Only a task that predicts independent amounts can have rates."""
    return RATES if has_rates and TRAITS[task].has_independent_amounts else TRAITS[task]
