"""The results of the performance section. Its measures, comparisons and curves are in the shared tables.

Curves: `roc` and `precision_recall` (labelled by subject or class), `score_distribution` (labelled by outcome),
`predicted_actual` (the median outcome and its 10th to 90th percentile, by band of prediction) and `residuals`.
For forecasts, `forecast_path` (labelled "actual" or by subject) and `series_ratios`. For rankings, `ndcg_by_k`,
`precision_by_k` and `recall_by_k` (labelled by subject) and `query_ndcg`.
"""

from typing import Literal

from auditor.record.base import Interval, Number, Part


class Unmeasured(Part):
    metric: str
    reason: str


class Overall(Part):
    unmeasured: list[Unmeasured] = []  # metrics whose input is missing
    auc_error_bound: Number = None  # the most that a partitioned set's histogram can have moved the ROC AUC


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
    period: str  # what one is called
    season: int
    resamples_time: bool  # and not series


class ErrorRatio(Interval):
    """The model's headline error over a baseline's, in one group. The p-value is against 1, and uncorrected."""

    baseline: str
    p_value: Number = None


class Slice(Part):
    label: str
    rows: int
    series: int
    ratios: list[ErrorRatio]  # none where the group's results are withheld


class Breakdown(Part):
    kind: Literal["demand_pattern", "volume_band", "segment", "series", "horizon"]
    column: str  # with a slice's label, the `group` of its measures
    slices: list[Slice]


class Forecasts(Part):
    design: ForecastDesign
    breakdowns: list[Breakdown] = []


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
    """Counts, unweighted. Those of the top of a list are at the headline's k."""

    queries: int
    retrieved: int
    relevant: int
    relevant_not_retrieved: int
    queries_without_relevant: int
    queries_all_relevant: int
    queries_missed: int  # something is relevant, and nothing at the top is
    queries_tied: int  # a tie reaches the top
    unjudged_at_top: int


class MissingPredictions(Part):
    """The test cases that have no prediction. Where they are too few to stay anonymous, the bounds are withheld."""

    blank: int
    total: int  # with those that were answered
    at_stake: Number = None  # the most that the headline can fall or, for numbers, their share of the variation
    metric: str | None = None  # the headline
    seen: Number = None  # on the cases that were answered
    worst: Number = None
    best: Number = None


class Performance(Part):
    overall: Overall | None = None
    confusion: Confusion | None = None
    baselines: Baselines | None = None
    claims: Claims | None = None
    missing_predictions: MissingPredictions | None = None
    forecasts: Forecasts | None = None
    by_series: BySeries | None = None
    rankings: Rankings | None = None
