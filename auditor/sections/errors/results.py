"""The results of the errors section."""

from typing import Literal

from auditor.record.base import Interval, Number, Part


class Condition(Part):
    column: str
    words: str  # such as: channel is “web”


class Slice(Part):
    """Found on one half of the rows. All its figures are from the other half."""

    conditions: list[Condition]
    rows: int
    share: Number  # of the held-back rows
    excess: Interval  # its loss, over the loss of all the cases with like predictions
    error: Interval
    error_elsewhere: Interval
    hard_for_baselines: bool = False  # forecasts: the best baseline suffers as much there
    is_scatter: bool = False  # regressions: the errors lean no way, and their spread changes gradually
    p_value: Number  # corrected for the slices that were tried on the held-back rows

    @property
    def words(self) -> str:
        return " and ".join(condition.words for condition in self.conditions)


class Slices(Part):
    measure: str  # the label of `error`
    searched: int  # slices
    search_rows: int
    held_back_rows: int
    knows_uncertainty: bool  # false where the model gives labels only
    slices: list[Slice]


class Stratum(Part):
    label: str
    rows: int
    error: Interval  # empty where it is withheld
    bias: Interval | None = None  # the mean error, for numbers


class Strata(Part):
    by: Literal["label", "period", "blanks"]
    strata: list[Stratum]


class Breakdowns(Part):
    measure: str
    is_share: bool
    overall: Interval
    breakdowns: list[Strata]


class Profile(Part):
    """The typical values of the cases with one kind of result."""

    kind: str
    is_error: bool
    rows: int
    values: dict[str, str]


class Typical(Part):
    sampled: int | None = None  # the rows that were looked at, if not all
    profiles: list[Profile]
    confident_errors: int | None = None  # of all rows: wrong, where the model gave the outcome almost no chance


class Trend(Part):
    """The errors in bands of one quantity."""

    against: str  # a feature's name, "prediction" or "time"
    kind: Literal["prediction", "feature", "time"]
    x: list[Number | str]
    bias: list[Interval]
    size: list[Interval]  # the mean absolute error


class Residuals(Part):
    scaled: bool  # whether each error is in units of its series' usual change
    trends: list[Trend]
    spread_ratio: Interval  # the error for the highest third of predictions, over that for the lowest
    curvature: Interval  # the correlation of the errors with a bend in the predictions
    autocorrelation: Interval | None = None  # of each error with the one before it in time
    far_share: Interval  # of errors beyond three robust standard deviations
    largest_share: Number = None  # the share of cases that count as the largest errors
    largest_weight: Number = None  # their share of the squared error
    rmse_without_largest: Number = None
    rmse: Number = None


class Errors(Part):
    slices: Slices | None = None
    breakdowns: Breakdowns | None = None
    typical_errors: Typical | None = None
    residuals: Residuals | None = None
