"""Puts each query's items in order, and gives what they earn, averaged over every order of tied items.

The averages are exact (McSherry and Najork 2008), so no result depends on the order of the rows.
"""

from functools import cached_property

import numpy as np


class RankedLists:
    """Arrays given and returned have a value a row. A score of NaN is an item that was not retrieved."""

    def __init__(self, query: np.ndarray, score: np.ndarray, relevance: np.ndarray) -> None:
        self._query, self._gain = np.unique(query, return_inverse=True)[1], relevance
        self._size = np.bincount(self._query)
        self._relevant = np.bincount(self._query, relevance > 0)

        # A tie is a run of equal scores in one list; most hold one item. NaN sorts last.
        scores, level = np.unique(-score, return_inverse=True)
        keys, self._tie, self._tied = np.unique(
            self._query * len(scores) + level, return_inverse=True, return_counts=True
        )
        self._list_of_tie, level_of_tie = np.divmod(keys, max(len(scores), 1))
        self._retrieved = ~np.isnan(scores[level_of_tie])
        self._hits = np.bincount(self._tie, relevance > 0) * self._retrieved
        self._above = _earlier_in_list(self._tied, self._list_of_tie)
        self._hits_above = _earlier_in_list(self._hits, self._list_of_tie)
        self._ranks = np.arange(1, self._size.max(initial=0) + 1)

    @cached_property
    def share(self) -> np.ndarray:
        """Each row's part of its query, which its relevant items share equally; all its items, if it has none."""
        has_none = self._relevant == 0
        sharing = np.where(has_none, self._size, self._relevant)
        return ((self._gain > 0) | has_none[self._query]) / sharing[self._query]

    def in_top(self, k: int) -> np.ndarray:
        """The chance that the item is among the first k."""
        return self._mean_over_tie(self._ranks <= k)[self._tie]

    def is_tied(self) -> np.ndarray:
        return (self._tied > 1)[self._tie]

    def sum_over_query(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._query, values)[self._query]

    def found_in_top(self, k: int) -> np.ndarray:
        return self.in_top(k) * (self._gain > 0)

    def precision(self, k: int) -> np.ndarray:
        """That of the row's query."""
        return self.sum_over_query(self.found_in_top(k)) / k

    def ndcg(self, k: int) -> np.ndarray:
        """That of the row's query, with the relevance as the gain."""
        discount = (self._ranks <= k) / np.log2(self._ranks + 1)
        earned = np.bincount(self._query, self._gain * self._mean_over_tie(discount)[self._tie])
        query, gain, place = self._ideal_order
        possible = np.bincount(query, gain * discount[place], len(self._size))
        return (earned / np.where(possible > 0, possible, 1))[self._query]

    def precision_where_found(self) -> np.ndarray:
        """For a relevant item, the precision of its list down to it. 0 for the others, and for one not retrieved."""
        reciprocal = self._mean_over_tie(1 / self._ranks)
        others_relevant = (self._hits - 1) / np.maximum(self._tied - 1, 1)
        precision = (self._hits_above + 1) * reciprocal + others_relevant * (1 - (self._above + 1) * reciprocal)
        return (precision * self._retrieved)[self._tie] * (self._gain > 0)

    def reciprocal_rank(self) -> np.ndarray:
        """One over the rank of the first relevant item of the row's query."""
        first = np.flatnonzero((self._hits > 0) & (self._hits_above == 0))
        tie = np.repeat(first, (self._tied - self._hits + 1)[first].astype(np.intp))
        passed = _earlier_in_list(np.ones(len(tie)), tie)  # the tied items that come before the first relevant one
        tied, hits = self._tied[tie], self._hits[tie]
        chance = np.exp(_log_choose(tied - passed - 1, hits - 1) - _log_choose(tied, hits))
        earned = chance / (self._above[tie] + passed + 1)
        return np.bincount(self._list_of_tie[tie], earned, len(self._size))[self._query]

    @cached_property
    def _ideal_order(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        query, gain = self._query[self._gain > 0], self._gain[self._gain > 0]
        order = np.lexsort((-gain, query))
        return query[order], gain[order], _earlier_in_list(np.ones(len(order), np.intp), query[order])

    def _mean_over_tie(self, by_rank: np.ndarray) -> np.ndarray:
        """For each tie, the mean of a value over the ranks that it fills; 0 where it is not retrieved."""
        up_to = np.append(0, np.cumsum(by_rank))
        return (up_to[self._above + self._tied] - up_to[self._above]) / self._tied * self._retrieved


def _earlier_in_list(counts: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """The running total before each entry, which starts afresh with each of the sorted owners."""
    earlier = np.cumsum(counts) - counts
    return earlier - np.maximum.accumulate(earlier * (np.diff(owner, prepend=-1) != 0))


def _log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    from scipy.special import gammaln  # a card's metrics are checked before SciPy has loaded

    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
