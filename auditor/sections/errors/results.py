"""The results of the errors section."""

from collections.abc import Callable
from enum import StrEnum
from typing import Literal

from auditor.record.base import Interval, Number, Part


class ErrorEvidence(StrEnum):
    """The tags by which the chapter finds this section's checks."""

    SLICES = "slices"  # the search for weak slices
    RESIDUALS = "residuals"  # patterns in the residuals of predicted numbers


class SliceCondition(Part):
    column: str
    words: str  # such as: channel is “web”


class MeasuredSlice(Part):
    """A slice that was found on one half of the rows. All its figures come from the held-out half."""

    conditions: list[SliceCondition]
    rows: int
    share: Number  # of the held-back rows
    excess: Interval  # its loss, over the loss of all the cases with similar predictions
    error: Interval
    error_elsewhere: Interval
    hard_for_baselines: bool = False  # forecasts: the best baseline suffers as much there
    is_scatter: bool = False  # regressions: the residuals are unbiased, and their spread changes gradually
    p_value: Number  # corrected for the slices that were tried on the held-back rows

    @property
    def words(self) -> str:
        return " and ".join(condition.words for condition in self.conditions)

    def labelled(self, label: Callable[[str], str]) -> str:
        """Return `words` with each column under its label. `words` itself identifies the slice between audits."""
        return " and ".join(label(each.column) + each.words.removeprefix(each.column) for each in self.conditions)


class Slices(Part):
    measure: str  # the label of `error`
    searched: int  # the number of slices scored
    search_rows: int
    held_back_rows: int
    knows_uncertainty: bool  # false where the model gives labels only
    slices: list[MeasuredSlice]


class Stratum(Part):
    label: str
    rows: int
    error: Interval  # empty where it is withheld
    bias: Interval | None = None  # the mean error, for numbers


class Strata(Part):
    """The error in each level of one variable."""

    by: Literal["label", "period", "blanks", "length"]
    column: str | None = None  # of the free text whose length it is
    strata: list[Stratum]


class Breakdowns(Part):
    measure: str
    is_share: bool
    overall: Interval
    breakdowns: list[Strata]


class ErrorProfile(Part):
    """The typical feature values of the cases with one kind of result, such as false positives."""

    kind: str
    is_error: bool
    rows: int
    values: dict[str, str]


class TypicalErrors(Part):
    sampled: int | None = None  # the rows that were looked at, if not all
    profiles: list[ErrorProfile]
    confident_errors: int | None = None  # of all rows: wrong, where the model gave the outcome almost no chance


class ResidualTrend(Part):
    """The residuals in quantile bins of one variable."""

    against: str  # a feature's name, "prediction" or "time"
    kind: Literal["prediction", "feature", "time"]
    x: list[Number | str]
    bias: list[Interval]
    size: list[Interval]  # the mean absolute error


class Residuals(Part):
    scaled: bool  # whether each error is in units of its series' usual change
    trends: list[ResidualTrend]
    spread_ratio: Interval  # the error for the highest third of predictions, over that for the lowest
    curvature: Interval  # the correlation of the errors with the squared rank of the prediction
    autocorrelation: Interval | None = None  # of each error with the one before it in time
    far_share: Interval  # of errors beyond three robust standard deviations
    largest_share: Number = None  # the share of cases that count as the largest errors
    largest_weight: Number = None  # their share of the squared error
    rmse_without_largest: Number = None
    rmse: Number = None


class Errors(Part):
    slices: Slices | None = None
    breakdowns: Breakdowns | None = None
    typical_errors: TypicalErrors | None = None
    residuals: Residuals | None = None
