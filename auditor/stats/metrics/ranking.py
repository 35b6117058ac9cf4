"""Metrics of ranked lists, as trec_eval defines them: each is a mean over the queries.

They rank by `score` within `extra["query"]`, so the cases must hold whole queries, once each. A query's weight is
shared among its relevant items. A group of whole queries thus gets its plain mean, and a group of items gets the
recall and average precision of its own relevant items, and the other metrics of the queries that those answer.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.metric import ROWS, UNIT, Metric, Total

NEEDS_RELEVANCE = ("actual", "score", "query")


class RankedLists:
    """The items of each query in rank order, with metrics averaged exactly over all orders of tied items.

    The averages follow McSherry and Najork (2008), so no result depends on the order of the rows. Arrays in and out
    have one value per row. A score of NaN marks an item that was not retrieved.
    """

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
        self._above = _exclusive_cumsum(self._tied, self._list_of_tie)
        self._hits_above = _exclusive_cumsum(self._hits, self._list_of_tie)
        self._ranks = np.arange(1, self._size.max(initial=0) + 1)

    @cached_property
    def share(self) -> np.ndarray:
        """Each row's weight in its query: equal among the relevant items, or among all if none is relevant."""
        has_none = self._relevant == 0
        sharing = np.where(has_none, self._size, self._relevant)
        return ((self._gain > 0) | has_none[self._query]) / sharing[self._query]

    def in_top(self, k: int) -> np.ndarray:
        """Return the probability that each item is in the top k."""
        return self._mean_over_tie(self._ranks <= k)[self._tie]

    def is_tied(self) -> np.ndarray:
        return (self._tied > 1)[self._tie]

    def sum_over_query(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._query, values)[self._query]

    def found_in_top(self, k: int) -> np.ndarray:
        return self.in_top(k) * (self._gain > 0)

    def precision(self, k: int) -> np.ndarray:
        """Return the precision at k of each row's query."""
        return self.sum_over_query(self.found_in_top(k)) / k

    def ndcg(self, k: int) -> np.ndarray:
        """Return the NDCG at k of each row's query, with linear gain."""
        discount = (self._ranks <= k) / np.log2(self._ranks + 1)
        value = np.bincount(self._query, self._gain * self._mean_over_tie(discount)[self._tie])
        query, gain, place = self._ideal_order
        possible = np.bincount(query, gain * discount[place], len(self._size))
        return (value / np.where(possible > 0, possible, 1))[self._query]

    def precision_at_hits(self) -> np.ndarray:
        """Return the precision at each relevant, retrieved item's rank, and 0 for other items."""
        reciprocal = self._mean_over_tie(1 / self._ranks)
        others_relevant = (self._hits - 1) / np.maximum(self._tied - 1, 1)
        precision = (self._hits_above + 1) * reciprocal + others_relevant * (1 - (self._above + 1) * reciprocal)
        return (precision * self._retrieved)[self._tie] * (self._gain > 0)

    def reciprocal_rank(self) -> np.ndarray:
        """Return the reciprocal rank of each row's query."""
        first = np.flatnonzero((self._hits > 0) & (self._hits_above == 0))
        tie = np.repeat(first, (self._tied - self._hits + 1)[first].astype(np.intp))
        passed = _exclusive_cumsum(np.ones(len(tie)), tie)  # the tied items that come before the first relevant one
        tied, hits = self._tied[tie], self._hits[tie]
        chance = np.exp(_log_choose(tied - passed - 1, hits - 1) - _log_choose(tied, hits))
        value = chance / (self._above[tie] + passed + 1)
        return np.bincount(self._list_of_tie[tie], value, len(self._size))[self._query]

    @cached_property
    def _ideal_order(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        query, gain = self._query[self._gain > 0], self._gain[self._gain > 0]
        order = np.lexsort((-gain, query))
        return query[order], gain[order], _exclusive_cumsum(np.ones(len(order), np.intp), query[order])

    def _mean_over_tie(self, by_rank: np.ndarray) -> np.ndarray:
        """Return each tie's mean of a value over the ranks that it spans; 0 if it is not retrieved."""
        up_to = np.append(0, np.cumsum(by_rank))
        return (up_to[self._above + self._tied] - up_to[self._above]) / self._tied * self._retrieved


def _exclusive_cumsum(counts: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Return the cumulative sum before each entry, restarting with each of the sorted groups."""
    earlier = np.cumsum(counts) - counts
    return earlier - np.maximum.accumulate(earlier * (np.diff(group, prepend=-1) != 0))


def _log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    from scipy.special import gammaln  # a card's metrics are checked before SciPy has loaded

    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


_lists_cache: WeakKeyDictionary[Cases, RankedLists] = WeakKeyDictionary()  # every metric reads the same order


def lists_of(cases: Cases) -> RankedLists:
    if cases not in _lists_cache:
        relevance = np.nan_to_num(cases.actual) if cases.has("actual") else np.zeros(len(cases))
        _lists_cache[cases] = RankedLists(cases.extra["query"], cases.score, relevance)
    return _lists_cache[cases]


QUERIES = Total(lambda cases: lists_of(cases).share, NEEDS_RELEVANCE)


def _query_mean(
    name: str, label: str, meaning: str, value_of: Callable[..., np.ndarray], k: int | None = None
) -> Metric:
    arguments = () if k is None else (k,)
    total = Total(lambda cases: value_of(lists_of(cases), *arguments) * QUERIES.of(cases), NEEDS_RELEVANCE)
    return Metric(
        name,
        label,
        meaning,
        lambda s: s[total] / s[QUERIES],
        "higher",
        bounds=UNIT,
        base=(QUERIES,),
        undefined="no item is relevant",
        at=k,
    )


def ndcg_at(k: int) -> Metric:
    meaning = "How near the first results come to the best possible order, from 0 to 1. Higher places count more."
    return _query_mean("ndcg", "NDCG", meaning, RankedLists.ndcg, k)


def precision_at(k: int) -> Metric:
    meaning = "The share of the first places that hold a relevant item."
    return _query_mean("precision", "precision", meaning, RankedLists.precision, k)


def recall_at(k: int) -> Metric:
    meaning = "The share of a query's relevant items that are among the first results."
    return _query_mean("recall", "recall", meaning, RankedLists.found_in_top, k)


def exposure_at(k: int) -> Metric:
    shown = Total(lambda cases: lists_of(cases).in_top(k), ("score", "query"))
    meaning = "The share of the items, relevant or not, that are among the first results."
    return Metric("exposure", "exposure", meaning, lambda s: s[shown] / s[ROWS], bounds=UNIT, at=k)


MAP = _query_mean(
    "map",
    "MAP",
    "Mean average precision: the share of a list that is relevant, read down to each relevant item in turn.",
    RankedLists.precision_at_hits,
)
MRR = _query_mean(
    "mrr",
    "MRR",
    "Mean reciprocal rank: 1 if the first result is relevant, a half if the second is the first to be, and so on.",
    RankedLists.reciprocal_rank,
)


def metrics_at(lengths: Sequence[int]) -> tuple[Metric, ...]:
    ndcgs, *others = ([at(k) for k in lengths] for at in (ndcg_at, precision_at, recall_at, exposure_at))
    return (*ndcgs, MAP, MRR, *(metric for each in others for metric in each))
