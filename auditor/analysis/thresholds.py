"""The cases that a score flags at each of many thresholds, in every replicate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from auditor.analysis.banding import banded
from auditor.analysis.views import as_given
from auditor.stats.binning import from_each_upwards
from auditor.stats.cases import Cases
from auditor.stats.metric import Total
from auditor.stats.metrics.binary import EVENTS, NON_EVENTS
from auditor.stats.sums import Sums
from auditor.study.rows import Source, View

STEPS = 40
FEWEST_IN_A_STEP = 5  # a finer curve would trace single cases


class Flagged(NamedTuple):
    """Weighted counts: a row for each replicate (the first is exact), and a column for each threshold."""

    tp: np.ndarray
    fp: np.ndarray
    events: np.ndarray  # one column
    others: np.ndarray
    sums: Sums  # in each step, and first below them all

    @property
    def has_both_outcomes(self) -> bool:
        return bool(self.events[0].all() and self.others[0].all())


def thresholds_of(cases: Cases) -> np.ndarray:
    """Rising scores that step evenly through all the cases, and through the positive ones, which may be rare."""
    shares = np.linspace(0, 1, min(STEPS, len(cases) // FEWEST_IN_A_STEP + 1), endpoint=False)[1:]
    pools = [scores for scores in (cases.score, cases.score[cases.actual == 1]) if len(scores)]
    steps = [np.sort(scores)[(shares * len(scores)).astype(np.intp)] for scores in pools]
    thresholds = np.unique(np.concatenate(steps))
    return np.concatenate([[-np.inf], thresholds[thresholds > cases.score.min()]])


def flagged_at(source: Source, thresholds: np.ndarray, view: View = as_given, also: Sequence[Total] = ()) -> Flagged:
    """A case is flagged when its score is at least the threshold. The thresholds must rise."""
    sums = source.tally([EVENTS, NON_EVENTS, *also], banded(thresholds, lambda rows: view(rows).score), view)
    tp, fp = (from_each_upwards(sums[term]) for term in (EVENTS, NON_EVENTS))
    return Flagged(tp[:, 1:], fp[:, 1:], tp[:, :1], fp[:, :1], sums)
