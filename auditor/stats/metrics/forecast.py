"""Metrics of forecasts: those of regression, and three that stay meaningful over series of every size.

They read `extra["scale"]`, the seasonal naive error in the history of each row's series: NaN where there is none.
"""

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.metric import POSITIVE, ROWS, TermValues, Total, metric
from auditor.stats.metrics import regression
from auditor.stats.metrics.regression import ABSOLUTE_ERROR, NEEDS_PREDICTION, error


def _scaled_error(cases: Cases) -> np.ndarray:
    """Return the scaled absolute error; 0 where the series has no scale."""
    return np.nan_to_num(np.abs(error(cases)) / cases.extra["scale"])


def _symmetric_error(cases: Cases) -> np.ndarray:
    size = np.abs(cases.actual) + np.abs(cases.predicted)
    return 2 * np.abs(error(cases)) / np.where(size == 0, 1, size)


SCALED = Total(lambda c: ~np.isnan(c.extra["scale"]), ("scale",))
SCALED_ERROR = Total(_scaled_error, (*NEEDS_PREDICTION, "scale"))
SYMMETRIC_ERROR = Total(_symmetric_error, NEEDS_PREDICTION)
VOLUME = Total(lambda c: np.abs(c.actual), ("actual",))


@metric("MASE", better="lower", bounds=POSITIVE, base=(SCALED,), undefined="the history is missing or never changes")
def mase(s: TermValues) -> np.ndarray:
    """The mean absolute scaled error. At 1, errors are as large as those of repeating last season were in the past."""
    return s[SCALED_ERROR] / s[SCALED]


@metric("WAPE", better="lower", bounds=POSITIVE, undefined="every outcome is zero")
def wape(s: TermValues) -> np.ndarray:
    """The weighted absolute percentage error: all errors added up, as a fraction of all outcomes added up."""
    return s[ABSOLUTE_ERROR] / s[VOLUME]


@metric("symmetric MAPE", better="lower", bounds=(0.0, 2.0))
def smape(s: TermValues) -> np.ndarray:
    """The symmetric percentage error, from 0 to 2: an error as a fraction of the mean of outcome and forecast."""
    return s[SYMMETRIC_ERROR] / s[ROWS]


METRICS = (mase, wape, smape, *regression.METRICS)
