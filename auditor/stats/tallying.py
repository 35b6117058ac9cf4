"""Tallies terms over a table, part by part, and resamples the tallies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.distribution import Distribution
from auditor.stats.fold import Fold, ValueReader
from auditor.stats.metric import ROWS, Fitted, Metric, Term, Total
from auditor.stats.resampling import Resampler, Tally
from auditor.stats.sums import Sums

DISTRIBUTIONS_PER_PASS = 4  # each is as large as the table, and a multiclass task has some for every class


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
    def of(cls, over: ValueReader, d: Distribution, terms: Iterable[Fitted]) -> Self:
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
        places = self.distribution.locate(value, group) + len(self.distribution.value) * (is_event > 0)
        return (each.take(places) for each in self.pseudo_values.values())


@dataclass(frozen=True, eq=False)
class _Pass:
    """What is tallied in one pass over the table."""

    resampler: Resampler
    groups: int
    bases: Sequence[Total]  # these are counted too, without their weights
    others: Sequence[Total]
    solved: Sequence[_PseudoValues]

    def over(self, fold: Fold) -> Sums:
        tallies, counts, squared_weights = fold(self._tally_partition)
        weights = {term: weight for each in self.solved for term, weight in each.weights.items()}
        terms: list[Term] = [*self.bases, *self.others, *weights]
        return Sums(
            self.resampler,
            totals=dict(zip(terms, self.resampler.replicate(tallies), strict=True)),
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
        tallies = (
            *(summed(term.of(cases)) for term in (*self.bases, *self.others)),
            *(summed(values) for each in self.solved for values in each.of_cases(cases, group)),
        )
        if cases.weight is None:
            counts = tuple(each.sum(axis=1) for each in tallies[: len(self.bases)])
            return tallies, counts, counts[0]
        counts = tuple(np.bincount(group, term.of(cases), self.groups) for term in self.bases)
        return tallies, counts, np.bincount(group, cases.weight**2, self.groups)


@np.errstate(all="ignore")
def tally(fold: Fold, resampler: Resampler, wanted: Iterable[Metric | Term]) -> Sums:
    """Return the resampled sums of all terms that the wanted metrics need, in as few passes as memory allows."""
    wanted = list(wanted)
    metrics = [each for each in wanted if isinstance(each, Metric)]
    bases = dict.fromkeys([ROWS, *(term for each in metrics for term in each.counted)])
    terms = dict.fromkeys(term for each in wanted for term in (each.terms if isinstance(each, Metric) else [each]))
    others = [term for term in terms if isinstance(term, Total) and term not in bases]
    fitted = [term for term in terms if isinstance(term, Fitted)]
    overs = list(dict.fromkeys(term.over for term in fitted))

    def solved(start: int) -> list[_PseudoValues]:
        batch = overs[start : start + DISTRIBUTIONS_PER_PASS]
        distributions = fold.distributions(batch) if batch else ()
        return [_PseudoValues.of(over, each, fitted) for over, each in zip(batch, distributions, strict=True)]

    # Each pass reads the whole table, so the totals go along with the first fitted terms.
    sums = _Pass(resampler, fold.groups, list(bases), others, solved(0)).over(fold)
    for start in range(DISTRIBUTIONS_PER_PASS, len(overs), DISTRIBUTIONS_PER_PASS):
        more = _Pass(resampler, fold.groups, [ROWS], [], solved(start)).over(fold)
        sums = replace(sums, totals={**more.totals, **sums.totals}, solved={**more.solved, **sums.solved})
    return sums


def tally_cases(
    cases: Cases, group: np.ndarray, groups: int, resampler: Resampler, wanted: Iterable[Metric | Term]
) -> Sums:
    """Like `tally`, for cases in memory with the given group codes."""
    return tally(Fold(lambda count: count(cases, group), groups), resampler, wanted)


def _effective_units(tally: Tally) -> np.ndarray:
    """Return Kish's effective sample size of the buckets."""
    return np.nan_to_num(tally.sum(axis=1) ** 2 / (tally * tally).sum(axis=1))
