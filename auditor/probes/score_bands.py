"""The outcomes and losses to expect of a case, given the test cases with similar scores.

Groups and slices are compared with this, so that they are not blamed for a fault that the model has everywhere, nor for
holding cases of which it is rightly unsure.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from auditor.stats.binning import bin_of, quantile_edges
from auditor.stats.cases import Cases
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study

MOST_BANDS = 50
ROWS_A_BAND = 100

CaseValues = Callable[[Cases], np.ndarray]


@dataclass(frozen=True, eq=False)
class BandMoments:
    """The mean and variance of a per-case value within bands of the model's score."""

    band: CaseValues
    mean: np.ndarray
    variance: np.ndarray
    position: np.ndarray  # each band's rank, as a standard normal score

    def of(self, cases: Cases) -> np.ndarray:
        """Return the mean of each case's band."""
        return self.mean[self.band(cases)]


@memoize
def score_bands(study: Study) -> tuple[int, CaseValues]:
    """Return the number of score bands, and a function that assigns cases to them.

    The bands are quantiles, finer in the tails, where a score's meaning changes fastest.
    """
    signal = study.task.expected
    values = signal(study.test.sample(SEARCH_ROWS).cases)
    edges = np.unique(values)
    if len(edges) > min(MOST_BANDS, max(len(values) // ROWS_A_BAND, len(study.task.classes))):
        count = int(np.clip(len(values) // ROWS_A_BAND, 2, MOST_BANDS))
        tails = 0.5 ** np.arange(1, 6) / count
        tails = tails[tails * len(values) >= ROWS_A_BAND / 2]
        edges = np.union1d(edges[0], quantile_edges(values, count, "lower", tails))
    return len(edges), lambda cases: bin_of(signal(cases), edges[1:])


def moments_by_score(study: Study, read: CaseValues) -> BandMoments:
    """Return the weighted mean and variance of `read(cases)` in each score band of the test set."""
    size, band = score_bands(study)

    def moments(rows: Rows) -> np.ndarray:
        bands, values = band(rows.cases), read(rows.cases)
        return np.array([np.bincount(bands, rows.cases.weights * values**power, size) for power in range(3)])

    weight, total, squares = study.test.fold(moments)
    mean = total / weight
    position = ndtri((np.cumsum(weight) - weight / 2) / weight.sum())
    return BandMoments(band, mean, np.maximum(squares / weight - mean**2, 0), position)


@memoize
def expected_loss(study: Study) -> BandMoments:
    return moments_by_score(study, study.task.loss)
