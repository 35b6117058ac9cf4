"""Computes the curves and histograms that the record stores."""

from typing import Any, NamedTuple

import numpy as np

from auditor.record.rows import Curve
from auditor.stats.estimates import Estimates
from auditor.stats.metric import ANY, Bounds


class Plot(NamedTuple):
    """The name, title and axis labels that a family of curves shares."""

    name: str
    title: str
    x_label: str
    y_label: str

    def line(self, x: Any, y: Any, **fields: Any) -> Curve:
        return Curve(**self._asdict(), x=x, y=y, **fields)

    def band(self, x: Any, y: Estimates, bounds: Bounds = ANY, **fields: Any) -> Curve:
        """Return a curve with an interval at each point."""
        value, low, high = (each.clip(*bounds) for each in (y.value, y.low, y.high))
        return self.line(x, value, low=low, high=high, **fields)

    def histogram(self, edges: np.ndarray, shares: np.ndarray, **fields: Any) -> Curve:
        return self.line((edges[:-1] + edges[1:]) / 2, shares, **fields)
