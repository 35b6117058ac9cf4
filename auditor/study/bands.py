"""Cuts a column of numbers into bands with round edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import floor, log10

import numpy as np

from auditor.stats.binning import bin_of, quantile_edges
from auditor.wording import exact


@dataclass(frozen=True)
class Bands:
    starts: Sequence[float]  # of each band but the first
    whole_numbers: bool

    @classmethod
    def of(cls, values: np.ndarray, count: int = 4, starts: Sequence[float] | None = None) -> "Bands":
        """Return about `count` quantile bands with round edges, or bands at the given `starts`."""
        known = values[np.isfinite(values)]
        whole_numbers = bool((known == np.round(known)).all())
        return cls(sorted(set(starts or _round_quantiles(known, count, whole_numbers))), whole_numbers)

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Return each value's band; -1 where it is missing."""
        return np.where(np.isnan(values), -1, bin_of(values, np.array(self.starts)))

    @property
    def labels(self) -> list[str]:
        if not self.starts:
            return ["any value"]
        inner = [self._between(start, end) for start, end in pairwise(self.starts)]
        return [f"under {plain(self.starts[0])}", *inner, f"{plain(self.starts[-1])} and over"]

    def _between(self, start: float, end: float) -> str:
        if not (self.whole_numbers and start == round(start) and end == round(end)):
            return f"{plain(start)} to under {plain(end)}"
        return plain(start) if end - start == 1 else f"{plain(start)} to {plain(end - 1)}"


def plain(edge: float) -> str:
    """Format an edge. Values under 10,000 may be years, and get no thousands separator."""
    return exact(edge).replace(",", "") if abs(edge) < 10_000 else exact(edge)


def _round_quantiles(values: np.ndarray, count: int, whole_numbers: bool) -> list[float]:
    """Return quantile edges, rounded to 1 or 5 times a power of ten."""
    if not len(values) or values.min() == values.max():
        return []
    quantiles = quantile_edges(values, count)
    above_lowest = values[values > values.min()]
    if quantiles[0] == values.min():  # many share the lowest value, often 0: it gets a band of its own
        quantiles = np.quantile(above_lowest, np.arange(count - 1) / (count - 1))
    gap = np.ptp(quantiles) / max(count - 2, 1) or np.std(values)
    power = 10.0 ** floor(log10(gap / 2))
    step = max(5 * power if gap / 2 >= 5 * power else power, 1 if whole_numbers else 0)
    edges = np.maximum(np.round(quantiles / step), np.floor(values.min() / step) + 1) * step
    return [float(f"{edge:.12g}") + 0.0 for edge in edges if edge <= values.max()]
