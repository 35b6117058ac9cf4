"""The cost of wrong numbers, where too much and too little have their own prices.

It reads `extra["over"]` and `extra["under"]`: the price of one unit of each, as a constant or for every case.
"""

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.metric import POSITIVE, ROWS, Terms, Total, metric


def _cost(cases: Cases) -> np.ndarray:
    short = cases.actual - cases.predicted
    return np.where(short > 0, cases.extra["under"], -cases.extra["over"]) * short


COST = Total(_cost, ("actual", "predicted", "over"))


@metric("expected cost", better="lower", bounds=POSITIVE)
def expected_cost(s: Terms) -> np.ndarray:
    """What the errors cost for each case, at the card's prices of predicting too much and too little."""
    return s[COST] / s[ROWS]
