"""Distributions for figures. They leave out the extremes, which are single people's values."""

from collections.abc import Callable

import numpy as np

from auditor.stats.binning import bin_of, crosstab
from auditor.study.rows import WHOLE, Rows, Source, Split

HISTOGRAM_BINS = 30
TAIL_SHARE, MAX_TAIL_SHARE = 0.005, 0.25
MIN_TAIL_CASES = 3


def even_edges(values: np.ndarray) -> np.ndarray:
    """Return equal-width bin edges, or a bin per whole number if there are few.

    The tails are left out, since the extremes are the values of single people.
    """
    tail = min(max(TAIL_SHARE, MIN_TAIL_CASES / len(values)), MAX_TAIL_SHARE)
    low, high = (float(f"{end:.6g}") for end in np.quantile(values, [tail, 1 - tail]))
    if high - low <= HISTOGRAM_BINS and (values == np.round(values)).all():
        return np.arange(np.floor(low) - 0.5, np.ceil(high) + 1)
    margin = 0 if high > low else max(abs(low), 1) / 100
    return np.linspace(low - margin, high + margin, min(HISTOGRAM_BINS, int(np.sqrt(len(values))) + 1) + 1)


def densities(source: Source, edges: np.ndarray, value: Callable[[Rows], np.ndarray], by: Split = WHOLE) -> np.ndarray:
    """Return, for each group, the weighted share of its cases in each bin. The tails count in the outer bins."""

    def count(rows: Rows) -> np.ndarray:
        codes = by.codes(rows), bin_of(value(rows), edges[1:-1])
        return crosstab(codes, (by.size, len(edges) - 1), rows.outcomes.weight)

    counts = source.fold(count)
    return counts / counts.sum(axis=1, keepdims=True)
