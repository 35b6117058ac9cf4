"""Distributions for figures. They leave out the extremes, which are single people's values."""

from collections.abc import Callable

import numpy as np

from auditor.analyses.views import as_given
from auditor.stats.cases import Cases
from auditor.study.rows import Rows, Source, View

BINS = 30
TAIL = 0.005


def even_edges(values: np.ndarray) -> np.ndarray:
    """Bins of one width over all but the tails; a bin for each whole number where there are few."""
    tail = min(max(TAIL, 3 / len(values)), 0.25)
    low, high = (float(f"{end:.6g}") for end in np.quantile(values, [tail, 1 - tail]))
    if high - low <= BINS and (values == np.round(values)).all():
        return np.arange(np.floor(low) - 0.5, np.ceil(high) + 1)
    margin = 0 if high > low else max(abs(low), 1) / 100
    return np.linspace(low - margin, high + margin, min(BINS, int(np.sqrt(len(values))) + 1) + 1)


def density(
    source: Source, edges: np.ndarray, value: Callable[[Cases], np.ndarray], view: View = as_given
) -> np.ndarray:
    """The weighted share of the cases in each bin. The tails count in the outer bins."""

    def count(rows: Rows) -> np.ndarray:
        cases, ends = view(rows), (edges[0], edges[-1])
        return np.histogram(value(cases).clip(*ends), len(edges) - 1, ends, weights=cases.weight)[0]

    counts = source.fold(count)
    return counts / counts.sum()
