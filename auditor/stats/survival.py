"""Statistics of right-censored times: inverse-probability-of-censoring weights, and Harrell's concordance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc, xlogy

from auditor.stats.binning import reverse_cumsum, starts_of_runs
from auditor.stats.cases import Cases
from auditor.stats.distribution import Distribution

# These settle the strata of the censoring model. They were chosen by judgement, and tested in simulation.
SPLIT_ALPHA = 0.01  # the chance of splitting a stratum in which censoring is the same for all
MAX_INDEPENDENT_CUTS = 100  # neighbouring cuts of a number give nearly the same test
MIN_STRATUM_ROWS = 20
MAX_STRATA = 64
MIN_REACHING = 5  # a stratum's outcomes are estimable if this many cases are followed to the horizon,
MIN_UNCENSORED = 0.5  # or if follow-up would reach it for this share, had there been no events


@dataclass(frozen=True, eq=False)
class CensoringCurves:
    """The reverse Kaplan-Meier estimate in each stratum: the probability of not yet being censored.

    At a tied time events come first. Weighting by its inverse then gives exactly the Kaplan-Meier estimate of risk
    or, with competing events, the Aalen-Johansen one. `+` merges the curves of two partitions.
    """

    times: Distribution  # its "events" are the censored cases

    @classmethod
    def of(cls, time: np.ndarray, is_censored: np.ndarray, weight: np.ndarray, stratum: np.ndarray, size: int) -> Self:
        return cls(Distribution.of(time, is_censored, weight, stratum, size))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.times + other.times)

    @cached_property
    def _steps(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each stratum, the times of censoring, and the probability before the first and after each."""
        d, steps = self.times, []
        for stratum in range(d.groups):
            own = slice(*np.searchsorted(d.group, [stratum, stratum + 1]))
            later, censored = np.append(reverse_cumsum(d.weight[own]), 0)[1:], d.events[own]
            drops = censored > 0
            steps.append((d.value[own][drops], np.cumprod(np.append(1, later[drops] / (later + censored)[drops]))))
        return steps

    def before(self, time: np.ndarray, stratum: np.ndarray) -> np.ndarray:
        """Return each case's probability of being uncensored just before its `time`."""
        found = np.ones(len(time))
        for index, (times, uncensored) in enumerate(self._steps):
            own = stratum == index
            found[own] = uncensored[np.searchsorted(times, time[own])]
        return found

    def at(self, time: float) -> np.ndarray:
        """Return each stratum's probability of being uncensored just before one time."""
        return np.array([uncensored[np.searchsorted(times, time)] for times, uncensored in self._steps])

    def median(self) -> float:
        """Return the first stratum's median follow-up; NaN if its curve stays above a half."""
        times, uncensored = self._steps[0]
        return float(np.append(times[uncensored[1:] <= 0.5], np.nan)[0])


class Covariate(NamedTuple):
    """A column on which censoring may depend, as small whole numbers."""

    codes: np.ndarray
    size: int
    is_ordered: bool
    may_end_early: bool  # whether it may set apart a stratum that is not followed to the horizon


class StratumSplit(NamedTuple):
    stratum: int
    covariate: int
    moved: np.ndarray  # a mask of the codes that form the new stratum


def strata_of(splits: Sequence[StratumSplit], codes: dict[int, np.ndarray], rows: int) -> np.ndarray:
    """Return each row's stratum, given the codes of the covariates that the splits use."""
    stratum = np.zeros(rows, np.intp)
    for new, split in enumerate(splits, 1):
        stratum[(stratum == split.stratum) & split.moved[codes[split.covariate]]] = new
    return stratum


def is_estimable(reaching: np.ndarray, uncensored: np.ndarray) -> np.ndarray:
    """Return whether strata have enough follow-up, given their cases at the horizon and `CensoringCurves.at` it."""
    return (reaching >= MIN_REACHING) | (uncensored >= MIN_UNCENSORED)


def censoring_splits(
    time: np.ndarray, is_censored: np.ndarray, horizon: float, covariates: Sequence[Covariate]
) -> list[StratumSplit]:
    """Split the cases, as a survival tree does, for as long as censoring differs between the parts.

    `time` ends at the horizon. Where censoring is the same for all there is no split, and one curve serves.
    """
    splits: list[StratumSplit] = []
    queue = [(0, np.argsort(time))]
    while queue and len(splits) + 1 < MAX_STRATA:
        stratum, rows = queue.pop(0)
        censored, reaching = is_censored[rows], time[rows] >= horizon
        if len(rows) < 2 * MIN_STRATUM_ROWS or not censored.any() or reaching.sum() < MIN_REACHING:
            continue
        amounts = (None, censored, _cumulative_hazard(time[rows], censored), reaching)
        cuts = []
        for index, each in enumerate(covariates):
            codes = each.codes[rows]
            cuts.append((*_best_cut(np.array([np.bincount(codes, x, each.size) for x in amounts]), each), index))
        if significant := [cut for cut in cuts if cut[0] * len(cuts) < SPLIT_ALPHA]:
            _, _, moved, index = min(significant, key=lambda cut: cut[:2])
            splits.append(StratumSplit(stratum, index, moved))
            is_moved = moved[covariates[index].codes[rows]]
            queue += [(stratum, rows[~is_moved]), (len(splits), rows[is_moved])]
    return splits


def _cumulative_hazard(time: np.ndarray, is_censored: np.ndarray) -> np.ndarray:
    """Return the Nelson-Aalen hazard of censoring up to each of the ascending times: the log-rank expectation."""
    starts = starts_of_runs(time)
    run, at_risk = np.cumsum(starts) - 1, len(time) - np.flatnonzero(starts)
    return np.cumsum(np.bincount(run, is_censored) / at_risk)[run]


@np.errstate(all="ignore")
def _best_cut(by_code: np.ndarray, covariate: Covariate) -> tuple[float, float, np.ndarray]:
    """Return the p-value of the best cut, minus its deviance, and a mask of the codes above it.

    `by_code` holds the cases, the censored ones, the number expected to be, and those that reach the horizon. The test
    is the Poisson likelihood ratio, whose tail is safe for small counts.
    """
    rows, observed, expected, _ = by_code
    order = np.arange(covariate.size) if covariate.is_ordered else np.argsort(observed / expected, kind="stable")
    below = np.cumsum(by_code[:, order], axis=1)
    sides = np.array([below, below[:, -1:] - below])
    can_end = np.any if covariate.may_end_early else np.all
    is_allowed = (sides[:, 0] >= MIN_STRATUM_ROWS).all(axis=0) & can_end(sides[:, 3] >= MIN_REACHING, axis=0)
    deviance = np.where(is_allowed, 2 * np.nansum(xlogy(sides[:, 1], sides[:, 1] / sides[:, 2]), axis=0), 0)
    cut, levels = int(deviance.argmax()), int(np.count_nonzero(rows))
    # Categories were ordered by the data, so any subset of them could have been chosen.
    p_value = min(
        chdtrc(1, deviance[cut])
        * (min(levels - 1, MAX_INDEPENDENT_CUTS) if covariate.is_ordered else 2 ** (levels - 1)),
        chdtrc(max(levels - 1, 1), deviance[cut]),
    )
    return (p_value if is_allowed[cut] else 1.0), -deviance[cut], np.argsort(order) > cut


def reweighted_by_outcome(cases: Cases, factor: np.ndarray) -> Cases:
    """Multiply the weights by a factor that depends on the outcome.

    A censored case has no outcome. It gets the mean factor of the cases that stand in for it.
    """
    if cases.has("censoring_weight") and not (is_known := cases.is_known).all():
        standing_in = (cases.weights - cases.ignoring_censoring().weights) * is_known
        factor = np.where(is_known, factor, np.average(factor, weights=standing_in) if standing_in.any() else 1)
    return cases.replace(weight=cases.weights * factor)


def concordant_and_comparable(
    group: np.ndarray, time: np.ndarray, is_event: np.ndarray, score: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight of each case's concordant partners in its group, and of its comparable ones, in n log n.

    A pair is comparable if one has the event while the other is still followed without it, and concordant if the
    first has the higher score. A tie in the scores counts half.
    """
    _, score = np.unique(score, return_inverse=True)
    _, time = np.unique(time, return_inverse=True)
    count, events = len(group), weight * is_event
    score, time = group * count + score, 2 * time + ~is_event  # at a tied time, events come first
    by_score, rank = np.argsort(score * 2 * count + time), np.empty(count, np.intp)
    rank[by_score] = np.arange(count)
    by_time = np.argsort((group * 2 * count + time) * count + rank)  # so that no tie makes an inversion

    def partners(order: np.ndarray, block: np.ndarray) -> np.ndarray:
        """Return the weight of the comparable partners in the same block. `order` sorts by block and time."""
        blocks, runs = starts_of_runs(block[order]), starts_of_runs(block[order], time[order])
        (first, past), (first_tied, past_tied) = _run_bounds(blocks), _run_bounds(runs)
        all_before, events_before = (np.append(0, np.cumsum(each[order])) for each in (weight, events))
        found = np.empty(len(order))
        found[order] = is_event[order] * (all_before[past] - all_before[past_tied])
        found[order] += events_before[first_tied] - events_before[first]
        return found

    comparable = partners(by_time, group)
    if np.array_equal(by_time, by_score):  # as for a constant score
        return partners(by_score, score) / 2, comparable
    inverted = _inversions(rank[by_time], weight[by_time], is_event[by_time])[rank]
    return inverted + (partners(by_score, score) / 2 if not starts_of_runs(score[by_score]).all() else 0), comparable


def _run_bounds(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each element's run begins, and the place after its end."""
    edges, run = np.append(np.flatnonzero(starts), len(starts)), np.cumsum(starts)
    return edges[run - 1], edges[run]


def _inversions(rank: np.ndarray, weight: np.ndarray, is_event: np.ndarray) -> np.ndarray:
    """Return, by rank, the weight of each case's partners in the pairs where an event precedes a lower rank.

    `rank` is a permutation. A radix sort meets each pair once, at the highest bit in which their ranks differ.
    """
    count = len(rank)
    size = 1 << (count - 1).bit_length()
    rank = np.append(rank, np.arange(count, size)).astype(np.min_scalar_type(size))
    weight, is_event, found = np.pad(weight, (0, size - count)), np.pad(is_event, (0, size - count)), np.zeros(size)
    half = size
    while half := half // 2:
        is_high = rank & half > 0
        is_low, leads = ~is_high, is_high & is_event
        lows, highs = ((weight * each).reshape(-1, 2 * half).cumsum(axis=1) for each in (is_low, leads))
        found += leads * (lows[:, -1:] - lows).ravel() + is_low * highs.ravel()
        order = np.argsort(is_high, kind="stable")
        rank, weight, is_event, found = rank.take(order), weight.take(order), is_event.take(order), found.take(order)
    by_rank = np.empty(size)
    by_rank[rank] = found
    return by_rank[:count]
