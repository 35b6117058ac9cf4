"""The results of the performance section. Its measures, comparisons and curves are in the shared tables.

Curves: `roc` and `precision_recall` (labelled by subject or class), `score_distribution` (labelled by outcome),
`predicted_actual` (the median outcome and its 10th to 90th percentile, by band of prediction) and `residuals`.
For rates, `lorenz` (labelled by subject) and `double_lift`, `double_lift_model` and `double_lift_rival` (by rival).
For forecasts, `forecast_path` (labelled "actual" or by subject) and `series_ratios`. For rankings, `ndcg_by_k`,
`precision_by_k` and `recall_by_k` (labelled by subject) and `query_ndcg`. For the time to an event, `incidence`
(labelled by band of risk).
"""

from enum import StrEnum
from typing import Literal

from auditor.record.base import Group, Interval, Number, Part


class PerformanceTag(StrEnum):
    """The kinds of evidence by which the chapter finds its checks."""

    CLAIMS = "claims"  # reported results against measured ones
    CONFUSION = "confusion"  # the counts of right and wrong decisions
    FOLLOW_UP = "follow_up"  # how many outcomes are seen at the horizon
    FORECAST_SLICES = "forecast_slices"  # a forecast against its baselines, by horizon and kind of series


class Unmeasured(Part):
    metric: str
    reason: str


class Overall(Part):
    unmeasured: list[Unmeasured] = []  # metrics whose input is missing
    auc_error_bound: Number = None  # the largest error in the ROC AUC from binning a partitioned set's scores


class Confusion(Part):
    """Rows are actual classes and columns predicted ones, in the order of the study's classes."""

    counts: list[list[int]]


class BaselineFacts(Part):
    name: str  # the `subject` of its measures
    label: str  # as it is written inside a sentence
    description: str
    built_in: bool
    judged_by: str | None = None  # the first of the task's headline metrics that it shares with the model


class Baselines(Part):
    baselines: list[BaselineFacts]


class Claim(Part):
    metric: str
    claimed: Number
    measured: Interval
    status: Literal["consistent", "overstated", "understated", "not_measured"]
    p_value: Number = None


class Claims(Part):
    claims: list[Claim]


class ForecastDesign(Part):
    series: int
    series_unscaled: int  # left out of MASE, since their history is missing or never changes
    rows_without_history: int
    origins: int | None  # none where each series is forecast once, from the end of its history
    horizons: tuple[int, int]
    period: str  # the name of one time step, such as "week"
    season: int
    resamples_time: bool  # whether the bootstrap draws blocks of time, and not whole series


class ErrorRatio(Interval):
    """The model's headline error over a baseline's, in one group. The p-value is against 1, and uncorrected."""

    baseline: str
    p_value: Number = None


class ForecastSlice(Part):
    label: str
    rows: int
    series: int
    ratios: list[ErrorRatio]  # none where the group's results are withheld


class ForecastBreakdown(Part):
    kind: Literal["demand_pattern", "volume_band", "segment", "series", "horizon"]
    column: str  # with a slice's label, the `group` of its measures
    slices: list[ForecastSlice]


class Forecasts(Part):
    design: ForecastDesign
    breakdowns: list[ForecastBreakdown] = []


class SeriesResult(Part):
    name: str
    rows: int
    model: Number  # the headline error
    baseline: Number


class BySeries(Part):
    baseline: str  # the best one overall
    compared: int
    won: int  # the series in which the model's error is the smaller
    lost: int
    worst: list[SeriesResult]  # empty where the series are identifiers


class Rankings(Part):
    """Unweighted counts of queries and items. "The top" of a list is its first k items, at the headline's k."""

    queries: int
    retrieved: int
    relevant: int
    relevant_not_retrieved: int
    queries_without_relevant: int
    queries_all_relevant: int
    queries_missed: int  # those with a relevant item, but none at the top
    queries_tied: int  # those with tied scores at the top
    unjudged_at_top: int


class MissingPredictions(Part):
    """The test cases that have no prediction. Where they are too few to stay anonymous, the bounds are withheld."""

    blank: int
    total: int  # including those with a prediction
    at_stake: Number = None  # the headline's worst-case loss or, for amounts, their share of the sum of squares
    metric: str | None = None  # the headline
    seen: Number = None  # the headline on the cases with a prediction
    worst: Number = None  # its bounds over all cases
    best: Number = None


class UnfollowedGroup(Part):
    group: Group
    rows: int


class FollowUp(Part):
    """The test rows by their state at the horizon. The first four counts add up to all of them."""

    events: int
    competing: int
    event_free: int
    censored: int
    uncensored: Number  # the reverse Kaplan-Meier estimate at the horizon
    median: Number = None  # of follow-up; none where it lies past the horizon
    censored_by: list[str] = []  # the columns within which the censoring weights were estimated
    unfollowed: int = 0  # the rows of strata that are not followed to the horizon, which no weight stands in for
    unfollowed_groups: list[UnfollowedGroup] = []


class RiskBand(Part):
    label: str
    rows: int
    events: int
    followed: int  # to the horizon
    predicted: Number = None  # the mean risk; none for a score
    observed: Interval | None = None  # the cumulative incidence at the horizon; none where too few reach it


class Performance(Part):
    overall: Overall | None = None
    confusion: Confusion | None = None
    baselines: Baselines | None = None
    claims: Claims | None = None
    missing_predictions: MissingPredictions | None = None
    forecasts: Forecasts | None = None
    by_series: BySeries | None = None
    rankings: Rankings | None = None
    follow_up: FollowUp | None = None
    risk_bands: list[RiskBand] | None = None
