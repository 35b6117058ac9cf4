"""Distributions for figures. They leave out the extremes, which are single people's values."""

from collections.abc import Callable

import numpy as np

from auditor.stats.binning import bin_of, crosstab
from auditor.study.rows import WHOLE, Rows, Source, Split

BINS = 30
TAIL, LONGEST_TAIL = 0.005, 0.25
FEWEST_IN_A_TAIL = 3


def even_edges(values: np.ndarray) -> np.ndarray:
    """Bins of one width over all but the tails; a bin for each whole number where there are few."""
    tail = min(max(TAIL, FEWEST_IN_A_TAIL / len(values)), LONGEST_TAIL)
    low, high = (float(f"{end:.6g}") for end in np.quantile(values, [tail, 1 - tail]))
    if high - low <= BINS and (values == np.round(values)).all():
        return np.arange(np.floor(low) - 0.5, np.ceil(high) + 1)
    margin = 0 if high > low else max(abs(low), 1) / 100
    return np.linspace(low - margin, high + margin, min(BINS, int(np.sqrt(len(values))) + 1) + 1)


def densities(source: Source, edges: np.ndarray, value: Callable[[Rows], np.ndarray], by: Split = WHOLE) -> np.ndarray:
    """For each group, the weighted share of its cases in each bin. The tails count in the outer bins."""

    def count(rows: Rows) -> np.ndarray:
        codes = by.codes(rows), bin_of(value(rows), edges[1:-1])
        return crosstab(codes, (by.size, len(edges) - 1), rows.outcomes.weight)

    counts = source.fold(count)
    return counts / counts.sum(axis=1, keepdims=True)
