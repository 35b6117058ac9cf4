"""True and false positives at many thresholds, in every bootstrap replicate."""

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

THRESHOLD_STEPS = 40
FEWEST_IN_A_STEP = 5  # a finer curve would disclose single cases


class Flagged(NamedTuple):
    """Weighted counts, with a row per replicate (the first is the data itself) and a column per threshold."""

    tp: np.ndarray
    fp: np.ndarray
    events: np.ndarray  # the total of positive cases, in one column
    others: np.ndarray  # and of negative ones
    sums: Sums  # below the first threshold, and then between each and the next

    @property
    def has_both_outcomes(self) -> bool:
        return bool(self.events[0].all() and self.others[0].all())


def thresholds_of(cases: Cases) -> np.ndarray:
    """Return ascending thresholds at quantiles of all scores, and of the positive cases, which may be rare."""
    shares = np.linspace(0, 1, min(THRESHOLD_STEPS, len(cases) // FEWEST_IN_A_STEP + 1), endpoint=False)[1:]
    pools = [scores for scores in (cases.score, cases.score[cases.actual == 1]) if len(scores)]
    steps = [np.sort(scores)[(shares * len(scores)).astype(np.intp)] for scores in pools]
    thresholds = np.unique(np.concatenate(steps))
    return np.concatenate([[-np.inf], thresholds[thresholds > cases.score.min()]])


def flagged_at(source: Source, thresholds: np.ndarray, view: View = as_given, also: Sequence[Total] = ()) -> Flagged:
    """Count the cases whose score is at least each of the ascending thresholds."""
    sums = source.tally([EVENTS, NON_EVENTS, *also], banded(thresholds, lambda rows: view(rows).score), view)
    tp, fp = (from_each_upwards(sums[term]) for term in (EVENTS, NON_EVENTS))
    return Flagged(tp[:, 1:], fp[:, 1:], tp[:, :1], fp[:, :1], sums)
