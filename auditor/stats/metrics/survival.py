"""Metrics of a time to an event: those of two classes at the horizon, with concordance and follow-up."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import isqrt

import numpy as np

from auditor.stats.binning import quantile_edges
from auditor.stats.cases import Cases
from auditor.stats.merging import MapReduce
from auditor.stats.metric import ALL_ROWS, UNIT, PairTerm, Term, TermValues, Total, metric, share
from auditor.stats.metrics import binary
from auditor.stats.survival import concordant_and_comparable

GRID_CELLS = 2**18  # of groups by times by scores, where a table is too large for exact ranks
MIN_GRID_STEPS = 16

Cells = Callable[[Cases, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class _Concordance:
    """Harrell's C by group, and the influence on it of a case in each cell."""

    value: np.ndarray
    influence: np.ndarray
    cells: Cells
    weights: dict[Term, np.ndarray]

    def of_cases(self, cases: Cases, group: np.ndarray) -> Iterator[np.ndarray]:
        """Yield pseudo-values. They will be tallied with the censoring weights, which pairs do not need."""
        (size,) = self.weights.values()
        influence = self.influence[self.cells(cases, group)] / cases.censoring_weights
        yield np.where(size[group] > 0, self.value[group] + size[group] * influence, 0)


def _pair_columns(cases: Cases) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the time, the event and the score. After a competing event a case stays event-free (Wolbers' C)."""
    is_event = cases.actual > 0
    return np.where(is_event | cases.extra["is_censored"], cases.extra["duration"], np.inf), is_event, cases.score


@np.errstate(all="ignore")
def _solve(fold: MapReduce) -> _Concordance:
    cells, (group, time, is_event, score, weight) = _exact(fold) if fold.sample is None else _binned(fold, fold.sample)
    concordant, comparable = concordant_and_comparable(group, time, is_event, score, weight)
    agreeing, pairs = (np.bincount(group, weight * each, fold.groups) / 2 for each in (concordant, comparable))
    value, size = agreeing / pairs, fold(lambda cases, group: np.bincount(group, cases.weights, fold.groups))
    influence = (concordant - value[group] * comparable) / pairs[group]
    return _Concordance(value, influence, cells, {CONCORDANCE: np.where(np.isfinite(value), size, 0)})


def _exact(fold: MapReduce) -> tuple[Cells, tuple[np.ndarray, ...]]:
    """Return a cell for each case."""
    (columns,) = fold(lambda cases, group: [(group, *_pair_columns(cases), cases.ignoring_censoring().weights)])
    return lambda cases, group: np.arange(len(cases)), columns


def _binned(fold: MapReduce, sample: Cases) -> tuple[Cells, tuple[np.ndarray, ...]]:
    """Return a cell for each group, band of time, outcome and band of score."""
    steps, (time, _, score) = max(isqrt(GRID_CELLS // fold.groups), MIN_GRID_STEPS), _pair_columns(sample)
    times, scores = quantile_edges(time[np.isfinite(time)], steps - 1, "lower"), quantile_edges(score, steps, "lower")
    times, shape = np.append(times, np.inf), (fold.groups, steps, 2, steps)

    def cells(cases: Cases, group: np.ndarray) -> np.ndarray:
        time, is_event, score = _pair_columns(cases)
        bands = np.searchsorted(times, time, "right"), is_event, np.searchsorted(scores, score, "right")
        return np.ravel_multi_index((group, *bands), shape)

    weight = fold(lambda c, group: np.bincount(cells(c, group), c.ignoring_censoring().weights, np.prod(shape)))
    group, time, is_event, score = np.unravel_index(np.arange(len(weight)), shape)
    return cells, (group, time, is_event > 0, score, weight)


CONCORDANCE = PairTerm(_solve, ("actual", "score", "duration"))
SEEN_EVENTS = Total(lambda c: c.actual, ("actual",), with_censored=True)
UNCENSORED = Total(lambda c: 1.0 - c.extra["is_censored"], ("actual", "is_censored"), with_censored=True)


@metric(
    "concordance",
    better="higher",
    bounds=UNIT,
    base=(SEEN_EVENTS,),
    undefined="no event came while another case was still followed",
)
def concordance(s: TermValues) -> np.ndarray:
    """Harrell's C, up to the horizon: how often, of two cases, the one whose event came first was ranked higher.
    0.5 is chance, and 1 is perfect.
    """
    return s[CONCORDANCE]


@share("share with full follow-up", of=ALL_ROWS)
def follow_up(s: TermValues) -> np.ndarray:
    """The share of cases that is followed until an event or the horizon. The others are censored."""
    return s[UNCENSORED] / s[ALL_ROWS]


METRICS = (binary.roc_auc, concordance, *binary.METRICS[1:], follow_up)
