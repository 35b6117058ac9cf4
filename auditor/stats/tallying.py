"""Tallies terms over a table, part by part, and resamples the tallies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.distribution import Distribution
from auditor.stats.fold import Fold, Over
from auditor.stats.metric import ROWS, Fitted, Metric, Term, Total
from auditor.stats.resampling import Resampler, Tally
from auditor.stats.sums import Sums

DISTRIBUTIONS_AT_ONCE = 4  # each is as large as the table, and a multiclass task has some for every class


@dataclass(frozen=True, eq=False)
class _Solved:
    """The fitted terms that read one distribution, as pseudo-values.

    The mean of a term's pseudo-values is the statistic, and their spread is that of its influence.
    """

    terms: Sequence[Fitted]
    distribution: Distribution
    pseudo_values: Sequence[np.ndarray]  # for each term: of the others in every cell, and then of the events
    weights: Sequence[np.ndarray]  # for each term: of every group, or 0 where it has no value

    @classmethod
    def of(cls, terms: Sequence[Fitted], d: Distribution) -> "_Solved":
        pseudo_values, weights = [], []
        for term in terms:
            value, of_event, of_other = term.solve(d)
            weights.append(np.where(np.isfinite(value), d.total(d.weight), 0))
            size = d.spread(weights[-1])
            # An iterative solution leaves its influence a little off centre, which must not reach the estimate.
            drift = d.total(d.events * of_event + d.others * of_other)
            pseudo = d.spread(value - drift) + size * np.array([of_other, of_event])
            pseudo_values.append(np.where(size > 0, pseudo, 0).ravel())
        return cls(terms, d, pseudo_values, weights)

    def of_cases(self, cases: Cases, group: np.ndarray) -> Iterator[np.ndarray]:
        value, is_event = self.terms[0].over(cases)
        places = self.distribution.locate(value, group) + len(self.distribution.value) * (is_event > 0)
        return (each.take(places) for each in self.pseudo_values)


@np.errstate(all="ignore")
def tally(fold: Fold, resampler: Resampler, wanted: Iterable[Metric | Term]) -> Sums:
    """Sum all that the wanted metrics and terms need. A table in memory is the case of one part."""
    wanted = list(wanted)
    bases = list(dict.fromkeys([ROWS, *(term for each in wanted if isinstance(each, Metric) for term in each.base)]))
    needed = (term for each in wanted for term in (each.terms if isinstance(each, Metric) else [each]))
    terms = dict.fromkeys([*bases, *needed])
    totals = [term for term in terms if isinstance(term, Total)]
    first, *later = _batches([term for term in terms if isinstance(term, Fitted)]) or [[]]
    replicates: dict[Term, np.ndarray] = {}
    weights: dict[Term, np.ndarray] = {}

    def visit(plain: list[Total], counted: list[Total], batch: list[list[Fitted]]) -> tuple[Any, ...]:
        distributions = fold.distributions([alike[0].over for alike in batch]) if batch else ()
        solved = list(map(_Solved.of, batch, distributions))
        tallies, *counts = fold(partial(_tally_part, resampler, fold.groups, plain, counted, solved))
        fitted = [term for alike in batch for term in alike]
        replicates.update(zip([*plain, *fitted], resampler.replicate(tallies), strict=True))
        weights.update(zip(fitted, (weight for each in solved for weight in each.weights), strict=True))
        return list(map(_effective_units, tallies[: len(counted)])), *counts

    # Every visit reads the whole table, so the totals go along with the first fitted terms.
    units, counts, squared_weights = visit(totals, bases, first)
    for batch in later:
        visit([], [], batch)
    counts, units = (dict(zip(bases, each, strict=True)) for each in (counts, units))
    return Sums(resampler, replicates, weights, counts, units, squared_weights)


def tally_cases(
    cases: Cases, group: np.ndarray, groups: int, resampler: Resampler, wanted: Iterable[Metric | Term]
) -> Sums:
    """For cases that are in memory, given each one's group."""
    return tally(Fold(lambda count: count(cases, group), groups), resampler, wanted)


def _batches(terms: list[Fitted]) -> list[list[list[Fitted]]]:
    """The terms that read each distribution, a few distributions at a time."""
    by_distribution: dict[Over, list[Fitted]] = {}
    for term in terms:
        by_distribution.setdefault(term.over, []).append(term)
    alike = list(by_distribution.values())
    return [alike[start : start + DISTRIBUTIONS_AT_ONCE] for start in range(0, len(alike), DISTRIBUTIONS_AT_ONCE)]


def _tally_part(
    resampler: Resampler,
    groups: int,
    totals: list[Total],
    counted: list[Total],
    solved: list[_Solved],
    cases: Cases,
    group: np.ndarray,
) -> tuple[tuple[Tally, ...], tuple[np.ndarray, ...], np.ndarray | float]:
    """The tallies, the unweighted counts of the `counted` totals (which lead), and the sum of the squared weights."""
    summed = resampler.tallier(cases, group, groups)
    tallies = (
        *(summed(term.of(cases)) for term in totals),
        *(summed(values) for each in solved for values in each.of_cases(cases, group)),
    )
    if not counted:
        return tallies, (), 0.0
    if cases.weight is None:
        counts = tuple(each.sum(axis=1) for each in tallies[: len(counted)])
        return tallies, counts, counts[0]
    counts = tuple(np.bincount(group, term.of(cases), groups) for term in counted)
    return tallies, counts, np.bincount(group, cases.weight**2, groups)


def _effective_units(tally: Tally) -> np.ndarray:
    """Kish's count: unequal buckets are worth fewer equal ones."""
    return np.nan_to_num(tally.sum(axis=1) ** 2 / (tally * tally).sum(axis=1))
