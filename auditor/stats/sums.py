"""Tallies terms over a table, part by part, and turns the tallies into estimates."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates, Support, estimate
from auditor.stats.fold import Fold
from auditor.stats.metric import ANY, ROWS, Bounds, Fitted, Metric, Term, Total
from auditor.stats.resampling import Resampler

DISTRIBUTIONS_AT_ONCE = 4  # each is as large as the table, and a multiclass task has some for every class


@dataclass(frozen=True, eq=False)
class Sums:
    """`sums[term]` has a column a group: the exact value in its first row, and replicates in the others."""

    resampler: Resampler
    totals: dict[Term, np.ndarray]  # for a fitted term, its value times the weight in `solved`
    solved: dict[Term, np.ndarray]  # the weight of the groups in which a fitted term has a value
    counts: dict[Total, np.ndarray]  # unweighted
    units: dict[Total, np.ndarray]  # effective numbers of units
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

    def count(self, metric: Metric) -> np.ndarray:
        """The cases that the metric rests on in each group."""
        return np.minimum.reduce([self.counts[term] for term in metric.base])

    def measure(self, metric: Metric) -> Estimates:
        if metric not in self._estimates:
            with np.errstate(all="ignore"):
                draws = metric(self)
            traits = (metric.bounds, metric.is_share, metric.upward_bias)
            self._estimates[metric] = estimate(draws, self._support(metric.base), self.resampler.confidence, *traits)
        return self._estimates[metric]

    def estimate(self, draws: np.ndarray, bounds: Bounds = ANY, *, pooled: bool = False) -> Estimates:
        """Intervals for a formula of the caller's own: a column a group, or `pooled` over all the groups."""
        support = self._support((ROWS,))
        if pooled:
            units = min(support.units.sum(), self.resampler.buckets)
            support = Support(*(np.full(draws.shape[1], each) for each in (units, support.cases.sum(), False)))
        return estimate(draws, support, self.resampler.confidence, bounds)

    def rest(self) -> "Sums":
        """For each group, the sums of all the others. A fitted term is their mean, weighted by their size."""

        def others(values: np.ndarray) -> np.ndarray:
            rest = values.sum(axis=-1, keepdims=True) - values
            return np.where(np.abs(rest) > 1e-12 * np.abs(values), rest, 0.0)

        return self.regrouped(others)

    def regrouped(self, regroup: Callable[[np.ndarray], np.ndarray]) -> "Sums":
        """`regroup` picks or adds up groups, along the last axis."""

        def each(by_term: dict[Any, np.ndarray]) -> dict[Any, np.ndarray]:
            return {term: regroup(values) for term, values in by_term.items()}

        units = {term: np.minimum(values, self.resampler.buckets) for term, values in each(self.units).items()}
        counts, squared_weights = each(self.counts), regroup(self.squared_weights)
        return Sums(self.resampler, each(self.totals), each(self.solved), counts, units, squared_weights)

    @np.errstate(all="ignore")
    def _support(self, base: tuple[Total, ...]) -> Support:
        inflation = self.resampler.rows_per_unit * self.rows * self.squared_weights / self.totals[ROWS][0] ** 2
        units = np.minimum.reduce([self.units[term] for term in base])
        count = np.minimum.reduce([self.counts[term] for term in base])
        return Support(units, np.maximum(count / inflation, np.minimum(units, count)), np.isclose(inflation, 1))


@np.errstate(all="ignore")
def tally(fold: Fold, resampler: Resampler, wanted: Iterable[Metric | Term]) -> Sums:
    """Sum all that the wanted metrics and terms need. A table in memory is the case of one part."""
    wanted = list(wanted)
    needed = (term for each in wanted for term in (each.terms if isinstance(each, Metric) else [each]))
    bases = list(dict.fromkeys([ROWS, *(term for each in wanted if isinstance(each, Metric) for term in each.base)]))
    terms = dict.fromkeys([*bases, *needed])
    tallier = _Tallier(resampler, fold.groups)

    plain = [term for term in terms if isinstance(term, Total)]
    tallied, counted, squared_weights = fold(lambda cases, group: tallier.totals(cases, group, plain, len(bases)))
    tallies: dict[Term, Any] = dict(zip(plain, tallied, strict=True))
    units = {term: _effective_units(tallies[term]) for term in bases}

    solved: dict[Term, np.ndarray] = {}
    fitted = [term for term in terms if isinstance(term, Fitted)]
    overs = list(dict.fromkeys(term.over for term in fitted))
    for start in range(0, len(overs), DISTRIBUTIONS_AT_ONCE):
        batch = [term for term in fitted if term.over in overs[start : start + DISTRIBUTIONS_AT_ONCE]]
        for term, (pseudo_values, weight) in zip(batch, tallier.fitted(fold, batch), strict=True):
            tallies[term], solved[term] = pseudo_values, weight
    totals = {term: resampler.replicate(each) for term, each in tallies.items()}
    return Sums(resampler, totals, solved, dict(zip(bases, counted, strict=True)), units, squared_weights)


def _effective_units(tally: Any) -> np.ndarray:
    """Kish's count: unequal buckets are worth fewer equal ones."""
    return np.nan_to_num(tally.sum(axis=1) ** 2 / (tally * tally).sum(axis=1))


@dataclass(frozen=True)
class _Tallier:
    resampler: Resampler
    groups: int

    def _summer(self, cases: Cases, group: np.ndarray) -> Callable[[np.ndarray], Any]:
        cell = group * self.resampler.buckets + cases.bucket
        return lambda values: self.resampler.tally(
            values if cases.weight is None else values * cases.weight, cell, self.groups
        )

    def totals(self, cases: Cases, group: np.ndarray, terms: list[Total], counted: int) -> tuple[Any, ...]:
        """The terms' tallies, the unweighted counts of the first few, and the sum of the squared weights."""
        summed = self._summer(cases, group)
        tallies = tuple(summed(term.of(cases)) for term in terms)
        if cases.weight is None:
            counts = tuple(each.sum(axis=1) for each in tallies[:counted])
            return tallies, counts, counts[0]
        counts = tuple(np.bincount(group, term.of(cases), self.groups) for term in terms[:counted])
        return tallies, counts, np.bincount(group, cases.weight**2, self.groups)

    def fitted(self, fold: Fold, terms: list[Fitted]) -> Iterable[tuple[Any, np.ndarray]]:
        """For each term, the tally of its pseudo-values and the weight of the groups in which it has a value.

        The mean of the pseudo-values is the statistic, and their spread is that of its influence.
        """
        overs = list(dict.fromkeys(term.over for term in terms))
        distributions = dict(zip(overs, fold.distributions(overs), strict=True))
        pseudo_values, weights = [], []
        for term in terms:
            distribution = distributions[term.over]
            value, of_event, of_other = term.solve(distribution)
            weights.append(np.where(np.isfinite(value), distribution.total(distribution.weight), 0))
            size = distribution.spread(weights[-1])
            # An iterative solution leaves its influence a little off centre, which must not reach the estimate.
            drift = distribution.total(distribution.events * of_event + distribution.others * of_other)
            pseudo = distribution.spread(value - drift) + size * np.array([of_other, of_event])
            pseudo_values.append(np.where(size > 0, pseudo, 0).ravel())

        def part(cases: Cases, group: np.ndarray) -> tuple[Any, ...]:
            summed, places = self._summer(cases, group), {}
            for over, distribution in distributions.items():
                value, is_event = over(cases)
                places[over] = distribution.locate(value, group) + len(distribution.value) * (is_event > 0)
            return tuple(summed(each[places[term.over]]) for term, each in zip(terms, pseudo_values, strict=True))

        return zip(fold(part), weights, strict=True)
