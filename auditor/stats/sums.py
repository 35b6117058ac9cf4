"""Tallies terms by group over a table's partitions, and turns their bootstrap replicates into estimates."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from auditor.stats.cases import NEGLIGIBLE_WEIGHT, Cases
from auditor.stats.distribution import Distribution
from auditor.stats.estimates import EffectiveSize, Estimates, estimate, widen_macro_average
from auditor.stats.merging import MapReduce, ValueReader
from auditor.stats.metric import ROWS, UNBOUNDED_RANGE, Bounds, FittedTerm, Metric, PairTerm, Solved, Term, Total
from auditor.stats.resampling import Resampler, Tally, compacted, is_thin

CANCELLATION_TOLERANCE = 1e-12  # relative floating-point error of subtracting a sum from itself
DISTRIBUTIONS_PER_PASS = 4  # each is as large as the table, and a multiclass task has some for every class
MANY_TERMS = 100  # only a task with many classes has more, and their replicates are too large to keep


class _LazyDict(dict):
    """Computes a term's sums when they are read, and keeps the first ones. Often only a few of hundreds are read."""

    def __init__(self, derive: Callable[[Any], np.ndarray]) -> None:
        self._derive = derive

    def __missing__(self, term: Term) -> np.ndarray:
        return self.setdefault(term, self._derive(term)) if len(self) < MANY_TERMS else self._derive(term)


@dataclass(frozen=True, eq=False)
class ResampledSums:
    """`sums[term]` has one column per group: the exact value in row 0, then the bootstrap replicates."""

    resampler: Resampler
    totals: dict[Term, np.ndarray]  # for a fitted term, its value times the weight in `solved`
    solved: dict[Term, np.ndarray]  # the weight of the groups in which a fitted term has a value
    counts: Mapping[Total, np.ndarray]  # unweighted
    units: Mapping[Total, np.ndarray]  # effective numbers of units
    squared_weights: np.ndarray
    _estimates: dict[Metric, Estimates] = field(default_factory=dict)

    def __getitem__(self, term: Term) -> np.ndarray:
        if isinstance(term, Total):
            return self.totals[term]
        with np.errstate(all="ignore"):
            return self.totals[term] / (self.totals[ROWS] * self.solved[term] / self.totals[ROWS][0])

    @property
    def rows(self) -> np.ndarray:
        return self.counts[ROWS]

    def __add__(self, other: "ResampledSums") -> "ResampledSums":
        """Pool the same groups of two sets."""
        return _combined(np.add, self, other)

    def count(self, metric: Metric) -> np.ndarray:
        """Return the metric's sample size in each group."""
        return np.minimum.reduce([self.counts[term] for term in metric.base])

    def mean(self, term: Total) -> np.ndarray:
        """Return each group's weighted mean, without replicates."""
        return self[term][0] / self[ROWS][0]

    def shares(self) -> np.ndarray:
        """Return each group's share of the weight, in every replicate."""
        return self[ROWS] / self[ROWS].sum(axis=1, keepdims=True)

    def measure(self, metric: Metric) -> Estimates:
        """Return the metric's estimate and interval in each group."""
        if metric not in self._estimates:
            with np.errstate(all="ignore"):
                draws = metric(self)
            for total in (self.totals[term][0] for term in metric.base):
                if (is_all_censored := (total > 0) & (total < np.sqrt(NEGLIGIBLE_WEIGHT))).any():
                    draws = np.where(is_all_censored, np.nan, draws)
            traits = (metric.bounds, metric.is_share, metric.upward_bias)
            support = self._support(metric.base, metric.skewed)
            found = estimate(draws, support, self.resampler.confidence, *traits)
            self._estimates[metric] = self._over_classes(found, metric.by_class) if metric.by_class else found
        return self._estimates[metric]

    def estimate(self, draws: np.ndarray, bounds: Bounds = UNBOUNDED_RANGE, *, pooled: bool = False) -> Estimates:
        """Return intervals for replicates that the caller computed, per group or `pooled` over all groups."""
        support = self._support((ROWS,))
        if pooled:
            in_all = (min(support.units.sum(), self.resampler.buckets), support.cases.sum(), False)
            units, cases, independent = (np.full(draws.shape[1], each) for each in in_all)
            support = EffectiveSize(units, cases, independent, support.widening)
        return estimate(draws, support, self.resampler.confidence, bounds)

    def rest(self) -> "ResampledSums":
        """Return the sums of each group's complement. A fitted term becomes the size-weighted mean of the others."""

        def others(values: np.ndarray) -> np.ndarray:
            rest = values.sum(axis=-1, keepdims=True) - values
            rest[~(np.abs(rest) > CANCELLATION_TOLERANCE * np.abs(values))] = 0
            return rest

        return self.regrouped(others)

    def only(self, groups: slice) -> "ResampledSums":
        return self.regrouped(lambda values: values[..., groups])

    def regrouped(self, regroup: Callable[[np.ndarray], np.ndarray]) -> "ResampledSums":
        """Return the sums after `regroup` has selected or merged groups along the last axis."""
        return _combined(regroup, self)

    @np.errstate(all="ignore")
    def _over_classes(self, mean: Estimates, parts: tuple[Metric, ...]) -> Estimates:
        exact = _LazyDict(lambda term: self[term][:1])
        values = np.concatenate([part(exact) for part in parts])
        return widen_macro_average(mean, values, np.array([self._support(part.base).cases for part in parts]))

    @cached_property
    def _design_effect(self) -> tuple[np.ndarray, np.ndarray]:
        """Each group's design effect, and whether it is 1."""
        effect = self.resampler.rows_per_unit * self.rows * self.squared_weights / self.totals[ROWS][0] ** 2
        return effect, np.isclose(effect, 1)

    @np.errstate(all="ignore")
    def _support(self, base: tuple[Total, ...], skewed: tuple[Total, ...] = ()) -> EffectiveSize:
        design_effect, independent = self._design_effect
        units = np.minimum.reduce([self.units[term] for term in (*base, *skewed)])
        count = np.minimum.reduce([self.counts[term] for term in base])
        cases = np.maximum(count / design_effect, np.minimum(units, count))
        return EffectiveSize(units, cases, independent, self.resampler.widening)


def _combined(combine: Callable[..., np.ndarray], *parts: ResampledSums) -> ResampledSums:
    """Return the sums that result from applying a function to each array of one or more sums."""
    resampler = parts[0].resampler
    return ResampledSums(
        resampler,
        totals=_LazyDict(lambda term: combine(*(each.totals[term] for each in parts))),
        solved=_LazyDict(lambda term: combine(*(each.solved[term] for each in parts))),
        counts=_LazyDict(lambda term: combine(*(each.counts[term] for each in parts))),
        units=_LazyDict(lambda term: combine(*(each.units[term] for each in parts)).clip(max=resampler.buckets)),
        squared_weights=combine(*(each.squared_weights for each in parts)),
    )


@dataclass(frozen=True, eq=False)
class _PseudoValues:
    """The fitted terms that read one distribution, as pseudo-values.

    The mean of a term's pseudo-values is the statistic, and their spread is that of its influence.
    """

    over: ValueReader
    distribution: Distribution
    pseudo_values: dict[Term, np.ndarray]  # of the others in every cell, and then of the events
    weights: dict[Term, np.ndarray]  # of every group; zero where the term has no value

    @classmethod
    def of(cls, over: ValueReader, d: Distribution, terms: Iterable[FittedTerm]) -> Self:
        solved = cls(over, d, {}, {})
        for term in (term for term in terms if term.over is over):
            value, of_event, of_other = term.solve(d)
            solved.weights[term] = np.where(np.isfinite(value), d.total(d.weight), 0)
            size = d.spread(solved.weights[term])
            # An iterative solution leaves its influence a little off centre, which must not reach the estimate.
            mean_influence = d.total(d.events * of_event + d.others * of_other)
            pseudo = d.spread(value - mean_influence) + size * np.array([of_other, of_event])
            solved.pseudo_values[term] = np.where(size > 0, pseudo, 0).ravel()
        return solved

    def of_cases(self, cases: Cases, group: np.ndarray) -> Iterator[np.ndarray]:
        value, is_event = self.over(cases)
        places, cells = self.distribution.locate(value, group), len(self.distribution.value)
        if is_event.ndim == 2:
            return ((is_event * each.take([places + cells, places])).sum(0) for each in self.pseudo_values.values())
        places = places + cells * (is_event > 0)
        return (each.take(places) for each in self.pseudo_values.values())


@dataclass(frozen=True, eq=False)
class _Pass:
    """What is tallied in one pass over the table."""

    resampler: Resampler
    groups: int
    bases: Sequence[Total]  # these are counted too, without their weights; ROWS is the first, if there are any
    others: Sequence[Total]
    solved: Sequence[Solved]

    def over(self, fold: MapReduce) -> ResampledSums:
        tallies, counts, squared_weights = fold(self._tally_partition)
        weights = {term: weight for each in self.solved for term, weight in each.weights.items()}
        terms: list[Term] = [*self.bases, *self.others, *weights]
        by_term = dict(zip(terms, tallies, strict=True))
        # A count of one class in many is mostly zeros. It is far smaller than its replicates, which are quickly made.
        thin = {term: by_term.pop(term) for term in terms[1:] if is_thin(by_term[term])}
        replicate_thin = self.resampler.replicate_thin  # so that the result does not hold on to the pseudo-values
        totals = _LazyDict(lambda term: replicate_thin(thin[term]))
        totals.update(zip(by_term, self.resampler.replicate(list(by_term.values())), strict=True))
        return ResampledSums(
            self.resampler,
            totals=totals,
            solved=weights,
            counts=dict(zip(self.bases, counts, strict=True)),
            units={term: _effective_units(tallies[place]) for place, term in enumerate(self.bases)},
            squared_weights=squared_weights,
        )

    def _tally_partition(
        self, cases: Cases, group: np.ndarray
    ) -> tuple[tuple[Tally, ...], tuple[np.ndarray, ...], np.ndarray]:
        """Return tuples, not dicts by term, because a worker's terms are copies with other identities."""
        summed = self.resampler.tallier(cases, group, self.groups)
        is_censored = cases.has("censoring_weight")

        def values_of(term: Total) -> np.ndarray:
            return term.of(cases) / cases.censoring_weights if is_censored and term.with_censored else term.of(cases)

        def counted(term: Total) -> np.ndarray:
            is_about_outcomes = is_censored and "actual" in term.needs and not term.with_censored
            return term.of(cases) * cases.is_known if is_about_outcomes else term.of(cases)

        totals = (summed(values_of(term)) for term in (*self.bases, *self.others))
        tallies = (
            *(map(compacted, totals) if len(self.bases) + len(self.others) > MANY_TERMS else totals),
            *(summed(values) for each in self.solved for values in each.of_cases(cases, group)),
        )
        if cases.weight is None:
            counts = tuple(each.sum(axis=1) for each in tallies[: len(self.bases)])
            return tallies, counts, counts[0] if counts else np.empty(0)
        counts = tuple(np.bincount(group, counted(term), self.groups) for term in self.bases)
        return tallies, counts, np.bincount(group, cases.weight**2, self.groups)


@np.errstate(all="ignore")
def tally(fold: MapReduce, resampler: Resampler, wanted: Iterable[Metric | Term]) -> ResampledSums:
    """Return the resampled sums of all terms that the wanted metrics need, in as few passes as memory allows."""
    wanted = list(wanted)
    metrics = [each for each in wanted if isinstance(each, Metric)]
    bases = dict.fromkeys([ROWS, *(term for each in metrics for term in each.counted)])
    terms = dict.fromkeys(term for each in wanted for term in (each.terms if isinstance(each, Metric) else [each]))
    others = [term for term in terms if isinstance(term, Total) and term not in bases]
    fitted = [term for term in terms if isinstance(term, FittedTerm)]
    overs = list(dict.fromkeys(term.over for term in fitted))

    def solved(start: int) -> list[_PseudoValues]:
        batch = overs[start : start + DISTRIBUTIONS_PER_PASS]
        distributions = fold.distributions(batch) if batch else ()
        return [_PseudoValues.of(over, each, fitted) for over, each in zip(batch, distributions, strict=True)]

    # Each pass reads the whole table, so the totals go along with the first fitted terms.
    of_pairs = [term.solve(fold) for term in terms if isinstance(term, PairTerm)]
    sums = _Pass(resampler, fold.groups, list(bases), others, [*solved(0), *of_pairs]).over(fold)
    for start in range(DISTRIBUTIONS_PER_PASS, len(overs), DISTRIBUTIONS_PER_PASS):
        more = _Pass(resampler, fold.groups, [], [], solved(start)).over(fold)
        sums.totals.update(more.totals)
        sums.solved.update(more.solved)
    return sums


def tally_cases(
    cases: Cases, group: np.ndarray, groups: int, resampler: Resampler, wanted: Iterable[Metric | Term]
) -> ResampledSums:
    """Like `tally`, for cases in memory with the given group codes."""
    return tally(MapReduce(lambda count: count(cases, group), groups), resampler, wanted)


def _effective_units(tally: Tally) -> np.ndarray:
    """Return Kish's effective sample size of the buckets."""
    return np.nan_to_num(tally.sum(axis=1) ** 2 / (tally * tally).sum(axis=1))
