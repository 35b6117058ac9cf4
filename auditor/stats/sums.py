"""Tallies terms by group over a table's partitions, and turns their bootstrap replicates into estimates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from auditor.stats.estimates import Estimates, Support, estimate, widen_macro_average
from auditor.stats.metric import ANY, ROWS, Bounds, Metric, Term, Total
from auditor.stats.resampling import Resampler

CANCELLATION_TOLERANCE = 1e-12  # relative floating-point error of subtracting a sum from itself


class _LazyDict(dict):
    """Computes a term's sums on first access. Often only a few of hundreds of terms are read."""

    def __init__(self, derive: Callable[[Any], np.ndarray]) -> None:
        self._derive = derive

    def __missing__(self, term: Term) -> np.ndarray:
        return self.setdefault(term, self._derive(term))


@dataclass(frozen=True, eq=False)
class Sums:
    """`sums[term]` has one column per group: the exact value in row 0, then the bootstrap replicates."""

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
            traits = (metric.bounds, metric.is_share, metric.upward_bias)
            support = self._support(metric.base, metric.skewed)
            found = estimate(draws, support, self.resampler.confidence, *traits)
            self._estimates[metric] = self._over_classes(found, metric.by_class) if metric.by_class else found
        return self._estimates[metric]

    def estimate(self, draws: np.ndarray, bounds: Bounds = ANY, *, pooled: bool = False) -> Estimates:
        """Return intervals for replicates that the caller computed, per group or `pooled` over all groups."""
        support = self._support((ROWS,))
        if pooled:
            in_all = (min(support.units.sum(), self.resampler.buckets), support.cases.sum(), False)
            units, cases, independent = (np.full(draws.shape[1], each) for each in in_all)
            support = Support(units, cases, independent, support.widening)
        return estimate(draws, support, self.resampler.confidence, bounds)

    def rest(self) -> "Sums":
        """Return the sums of each group's complement. A fitted term becomes the size-weighted mean of the others."""

        def others(values: np.ndarray) -> np.ndarray:
            rest = values.sum(axis=-1, keepdims=True) - values
            rest[~(np.abs(rest) > CANCELLATION_TOLERANCE * np.abs(values))] = 0
            return rest

        return self.regrouped(others)

    def only(self, groups: slice) -> "Sums":
        return self.regrouped(lambda values: values[..., groups])

    def regrouped(self, regroup: Callable[[np.ndarray], np.ndarray]) -> "Sums":
        """Return the sums after `regroup` has selected or merged groups along the last axis."""
        return _combined(regroup, self)

    @np.errstate(all="ignore")
    def _over_classes(self, mean: Estimates, parts: tuple[Metric, ...]) -> Estimates:
        exact = _LazyDict(lambda term: self[term][:1])
        values = np.concatenate([part(exact) for part in parts])
        return widen_macro_average(mean, values, np.array([self._support(part.base).cases for part in parts]))

    @np.errstate(all="ignore")
    def _support(self, base: tuple[Total, ...], skewed: tuple[Total, ...] = ()) -> Support:
        design_effect = self.resampler.rows_per_unit * self.rows * self.squared_weights / self.totals[ROWS][0] ** 2
        units = np.minimum.reduce([self.units[term] for term in (*base, *skewed)])
        count = np.minimum.reduce([self.counts[term] for term in base])
        cases = np.maximum(count / design_effect, np.minimum(units, count))
        return Support(units, cases, np.isclose(design_effect, 1), self.resampler.widening)


def _combined(combine: Callable[..., np.ndarray], *parts: Sums) -> Sums:
    """Return the sums that result from applying a function to each array of one or more sums."""
    resampler = parts[0].resampler
    return Sums(
        resampler,
        totals=_LazyDict(lambda term: combine(*(each.totals[term] for each in parts))),
        solved=_LazyDict(lambda term: combine(*(each.solved[term] for each in parts))),
        counts=_LazyDict(lambda term: combine(*(each.counts[term] for each in parts))),
        units=_LazyDict(lambda term: combine(*(each.units[term] for each in parts)).clip(max=resampler.buckets)),
        squared_weights=combine(*(each.squared_weights for each in parts)),
    )
