"""The resampled sums of terms in groups, from which every estimate and its interval follows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from auditor.stats.estimates import Estimates, Support, estimate, widened_for_bounds
from auditor.stats.metric import ANY, ROWS, Bounds, Metric, Term, Total
from auditor.stats.resampling import Resampler

CANCELLED = 1e-12  # of a sum: what rounding leaves of it when it is subtracted from itself


class _OnDemand(dict):
    """Works out a term's sums when they are first asked for. Of hundreds of terms, often only a few are."""

    def __init__(self, derive: Callable[[Any], np.ndarray]) -> None:
        self._derive = derive

    def __missing__(self, term: Term) -> np.ndarray:
        return self.setdefault(term, self._derive(term))


@dataclass(frozen=True, eq=False)
class Sums:
    """`sums[term]` has a column a group: the exact value in its first row, and replicates in the others."""

    resampler: Resampler
    totals: Mapping[Term, np.ndarray]  # for a fitted term, its value times the weight in `solved`
    solved: Mapping[Term, np.ndarray]  # the weight of the groups in which a fitted term has a value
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

    def __add__(self, other: "Sums") -> "Sums":
        """The same groups, in two sets together."""
        return _combined(np.add, self, other)

    def count(self, metric: Metric) -> np.ndarray:
        """The cases that the metric rests on in each group."""
        return np.minimum.reduce([self.counts[term] for term in metric.base])

    def mean(self, term: Total) -> np.ndarray:
        """Each group's weighted mean, exactly."""
        return self[term][0] / self[ROWS][0]

    def shares(self) -> np.ndarray:
        """Each group's share of the weight, in every replicate."""
        return self[ROWS] / self[ROWS].sum(axis=1, keepdims=True)

    def measure(self, metric: Metric) -> Estimates:
        if metric not in self._estimates:
            with np.errstate(all="ignore"):
                draws = metric(self)
            traits = (metric.bounds, metric.is_share, metric.upward_bias)
            support = self._support(metric.base, metric.skewed)
            found = estimate(draws, support, self.resampler.confidence, *traits)
            self._estimates[metric] = self._over_classes(found, metric.by_class) if metric.by_class else found
        return self._estimates[metric]

    def estimate(self, draws: np.ndarray, bounds: Bounds = ANY, *, pooled: bool = False) -> Estimates:
        """Intervals for a formula of the caller's own: a column a group, or `pooled` over all the groups."""
        support = self._support((ROWS,))
        if pooled:
            in_all = (min(support.units.sum(), self.resampler.buckets), support.cases.sum(), False)
            units, cases, independent = (np.full(draws.shape[1], each) for each in in_all)
            support = Support(units, cases, independent, support.widening)
        return estimate(draws, support, self.resampler.confidence, bounds)

    def rest(self) -> "Sums":
        """For each group, the sums of all the others. A fitted term is their mean, weighted by their size."""

        def others(values: np.ndarray) -> np.ndarray:
            rest = values.sum(axis=-1, keepdims=True) - values
            rest[~(np.abs(rest) > CANCELLED * np.abs(values))] = 0
            return rest

        return self.regrouped(others)

    def only(self, groups: slice) -> "Sums":
        return self.regrouped(lambda values: values[..., groups])

    def regrouped(self, regroup: Callable[[np.ndarray], np.ndarray]) -> "Sums":
        """`regroup` picks or adds up groups, along the last axis."""
        return _combined(regroup, self)

    @np.errstate(all="ignore")
    def _over_classes(self, mean: Estimates, parts: tuple[Metric, ...]) -> Estimates:
        exact = _OnDemand(lambda term: self[term][:1])
        values = np.concatenate([part(exact) for part in parts])
        return widened_for_bounds(mean, values, np.array([self._support(part.base).cases for part in parts]))

    @np.errstate(all="ignore")
    def _support(self, base: tuple[Total, ...], skewed: tuple[Total, ...] = ()) -> Support:
        inflation = self.resampler.rows_per_unit * self.rows * self.squared_weights / self.totals[ROWS][0] ** 2
        units = np.minimum.reduce([self.units[term] for term in (*base, *skewed)])
        count = np.minimum.reduce([self.counts[term] for term in base])
        cases = np.maximum(count / inflation, np.minimum(units, count))
        return Support(units, cases, np.isclose(inflation, 1), self.resampler.widening)


def _combined(combine: Callable[..., np.ndarray], *parts: Sums) -> Sums:
    """Applies a function to each array of one or more sums."""
    resampler = parts[0].resampler
    return Sums(
        resampler,
        totals=_OnDemand(lambda term: combine(*(each.totals[term] for each in parts))),
        solved=_OnDemand(lambda term: combine(*(each.solved[term] for each in parts))),
        counts=_OnDemand(lambda term: combine(*(each.counts[term] for each in parts))),
        units=_OnDemand(lambda term: combine(*(each.units[term] for each in parts)).clip(max=resampler.buckets)),
        squared_weights=combine(*(each.squared_weights for each in parts)),
    )
