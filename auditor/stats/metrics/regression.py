"""Metrics of predicted numbers. An error is actual minus predicted.

They read `extra["typical"]`, the usual size of an outcome, and `extra["centre"]`, a value near the mean that
keeps sums of squares from losing their digits.
"""

import numpy as np

from auditor.stats import fitted
from auditor.stats.cases import Cases
from auditor.stats.metric import POSITIVE, ROWS, SIGNED_UNIT, FittedTerm, TermValues, Total, metric, share

NEAR_ZERO = 1e-3  # of the typical outcome
CONSTANT_TOLERANCE = 1e-10  # relative floating-point error of a sum of squares
NEEDS_PREDICTION = ("actual", "predicted")
INTERVAL = ("lower", "upper")


def error(cases: Cases) -> np.ndarray:
    return cases.actual - cases.predicted


def _is_near_zero(cases: Cases) -> np.ndarray:
    return np.abs(cases.actual) <= NEAR_ZERO * cases.extra["typical"]


def _relative_error(cases: Cases) -> np.ndarray:
    return np.where(_is_near_zero(cases), 0, error(cases) / cases.actual)


ERROR = Total(error, NEEDS_PREDICTION)
ABSOLUTE_ERROR = Total(lambda c: np.abs(error(c)), NEEDS_PREDICTION)
SQUARED_ERROR = Total(lambda c: error(c) ** 2, NEEDS_PREDICTION)
RELATIVE_ERROR = Total(_relative_error, NEEDS_PREDICTION)
ABSOLUTE_RELATIVE_ERROR = Total(lambda c: np.abs(_relative_error(c)), NEEDS_PREDICTION)
ZEROS = Total(_is_near_zero, ("actual",))
BELOW_ZERO = Total(lambda c: c.actual < 0, ("actual",))
ABOVE_ZERO = Total(lambda c: c.actual > 0, ("actual",))
ACTUAL = Total(lambda c: c.actual - c.extra["centre"], ("actual",))
PREDICTED = Total(lambda c: c.predicted - c.extra["centre"], ("predicted",))
ACTUAL_SQUARED = Total(lambda c: ACTUAL.of(c) ** 2, ("actual",))
PREDICTED_SQUARED = Total(lambda c: PREDICTED.of(c) ** 2, ("predicted",))
PRODUCT = Total(lambda c: ACTUAL.of(c) * PREDICTED.of(c), NEEDS_PREDICTION)
PREDICTION = Total(lambda c: c.predicted, ("predicted",))
OUTCOME = Total(lambda c: c.actual, ("actual",))
COVERED = Total(lambda c: (c.lower <= c.actual) & (c.actual <= c.upper), ("actual", *INTERVAL))
HAS_WIDTH = Total(lambda c: np.isfinite(c.lower) & np.isfinite(c.upper) & (c.lower <= c.upper), INTERVAL)
WIDTH = Total(lambda c: np.subtract(c.upper, c.lower, out=np.zeros(len(c)), where=HAS_WIDTH.of(c)), INTERVAL)
MEDIAN_ERROR = FittedTerm(fitted.median, lambda c: (np.abs(error(c)), np.zeros(len(c))), NEEDS_PREDICTION)

ERROR_TRAITS = {"better": "lower", "bounds": POSITIVE, "in_outcome_units": True}
NO_PERCENTAGE = "some outcomes are zero, near zero or on both sides of it, so a percentage of them means nothing"


def _centred_squares(s: TermValues, values: Total, squares: Total) -> np.ndarray:
    """Return the sum of squares about the mean; NaN where the values are constant."""
    variation = s[squares] - s[values] ** 2 / s[ROWS]
    return np.where(variation[0] > CONSTANT_TOLERANCE * s[squares][0], variation, np.nan)


def _mean_percentage(s: TermValues, term: Total) -> np.ndarray:
    meaningless = (s[ZEROS] > 0) | ((s[BELOW_ZERO] > 0) & (s[ABOVE_ZERO] > 0))
    return np.where(meaningless, np.nan, s[term] / s[ROWS])


@metric("mean absolute error", **ERROR_TRAITS)
def mae(s: TermValues) -> np.ndarray:
    """How far a prediction is from the outcome, on average."""
    return s[ABSOLUTE_ERROR] / s[ROWS]


@metric("mean squared error", **ERROR_TRAITS)
def mse(s: TermValues) -> np.ndarray:
    """The mean of the squared errors."""
    return s[SQUARED_ERROR] / s[ROWS]


@metric("root mean squared error", **ERROR_TRAITS)
def rmse(s: TermValues) -> np.ndarray:
    """The usual size of an error, with large errors counting most."""
    return np.sqrt(mse(s))


@metric("median absolute error", **ERROR_TRAITS)
def median_absolute_error(s: TermValues) -> np.ndarray:
    """Half of the predictions are closer to the outcome than this."""
    return s[MEDIAN_ERROR]


@metric("R²", better="higher", bounds=(-np.inf, 1.0), undefined="the outcomes are all alike")
def r2(s: TermValues) -> np.ndarray:
    """The share of the outcomes' variation that is explained. 0 is no better than their mean, and 1 is perfect."""
    return 1 - s[SQUARED_ERROR] / _centred_squares(s, ACTUAL, ACTUAL_SQUARED)


@metric("correlation", better="higher", bounds=SIGNED_UNIT, undefined="the outcomes or the predictions are all alike")
def correlation(s: TermValues) -> np.ndarray:
    """How closely predictions and outcomes rise together (Pearson's r). It ignores any bias."""
    variations = _centred_squares(s, ACTUAL, ACTUAL_SQUARED) * _centred_squares(s, PREDICTED, PREDICTED_SQUARED)
    return (s[PRODUCT] - s[ACTUAL] * s[PREDICTED] / s[ROWS]) / np.sqrt(variations)


@metric("mean error", ideal=0, in_outcome_units=True)
def mean_error(s: TermValues) -> np.ndarray:
    """The bias: outcome minus prediction, on average. Above 0, predictions are too low."""
    return s[ERROR] / s[ROWS]


@metric(
    "observed / expected",
    ideal=1,
    bounds=POSITIVE,
    base=(ABOVE_ZERO,),
    skewed=(OUTCOME,),
    undefined="some outcomes are negative, or the outcomes or the predictions add up to nothing",
)
def observed_expected(s: TermValues) -> np.ndarray:
    """The total of the outcomes over the total of the predictions. Above 1, predictions are too low."""
    is_defined = (s[BELOW_ZERO] == 0) & (s[OUTCOME] > 0) & (s[PREDICTION] > 0)
    return np.where(is_defined, s[OUTCOME] / s[PREDICTION], np.nan)


@metric("mean absolute percentage error", better="lower", bounds=POSITIVE, undefined=NO_PERCENTAGE)
def mape(s: TermValues) -> np.ndarray:
    """The size of an error as a fraction of its outcome, on average."""
    return _mean_percentage(s, ABSOLUTE_RELATIVE_ERROR)


@metric("mean percentage error", ideal=0, undefined=NO_PERCENTAGE)
def mpe(s: TermValues) -> np.ndarray:
    """The bias as a fraction of the outcome. Above 0, predictions are too low."""
    return _mean_percentage(s, RELATIVE_ERROR)


@metric("mean prediction", in_outcome_units=True)
def mean_prediction(s: TermValues) -> np.ndarray:
    """The average of the predictions."""
    return s[PREDICTION] / s[ROWS]


@share("interval coverage")
def interval_coverage(s: TermValues) -> np.ndarray:
    """The share of outcomes that fall inside the stated prediction interval."""
    return s[COVERED] / s[ROWS]


@metric("interval width", bounds=POSITIVE, in_outcome_units=True, base=(HAS_WIDTH,), undefined="no interval is finite")
def interval_width(s: TermValues) -> np.ndarray:
    """The mean width of the stated prediction interval."""
    return s[WIDTH] / s[HAS_WIDTH]


def _cost(cases: Cases) -> np.ndarray:
    """Return each error's cost, at the unit prices `extra["over"]` and `extra["under"]`."""
    short = cases.actual - cases.predicted
    return np.where(short > 0, cases.extra["under"], -cases.extra["over"]) * short


COST = Total(_cost, ("actual", "predicted", "over"))


@metric("expected cost", better="lower", bounds=POSITIVE)
def expected_cost(s: TermValues) -> np.ndarray:
    """What the errors cost for each case, at the card's prices of predicting too much and too little."""
    return s[COST] / s[ROWS]


METRICS = (
    *(mae, rmse, mse, median_absolute_error, r2, correlation, mean_error, observed_expected, mape, mpe),
    *(mean_prediction, interval_coverage, interval_width, expected_cost),
)
