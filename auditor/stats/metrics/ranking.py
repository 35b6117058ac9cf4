"""Metrics of ranked lists, as trec_eval defines them: each is the mean over the queries of a value for each.

They rank by `score` within `extra["query"]`, so the cases must hold whole queries, once each. A query is shared
among its relevant items. A group of whole queries thus gets its plain mean, and a group of items gets the recall and
average precision of its own relevant items, and the other metrics of the queries that those answer.
"""

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.lists import RankedLists
from auditor.stats.metric import ROWS, UNIT, Metric, Total

JUDGED = ("actual", "score", "query")
_sorted: WeakKeyDictionary[Cases, RankedLists] = WeakKeyDictionary()  # every metric reads the same order


def lists_of(cases: Cases) -> RankedLists:
    if cases not in _sorted:
        relevance = np.zeros(len(cases)) if cases.actual is None else np.nan_to_num(cases.actual)
        _sorted[cases] = RankedLists(cases.extra["query"], cases.score, relevance)
    return _sorted[cases]


QUERIES = Total(lambda cases: lists_of(cases).share, JUDGED)


def _mean(name: str, label: str, meaning: str, earned: Callable[..., np.ndarray], k: int | None = None) -> Metric:
    arguments = () if k is None else (k,)
    total = Total(lambda cases: earned(lists_of(cases), *arguments) * QUERIES.of(cases), JUDGED)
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
    return _mean("ndcg", "NDCG", meaning, RankedLists.ndcg, k)


def precision_at(k: int) -> Metric:
    meaning = "The share of the first places that hold a relevant item."
    return _mean("precision", "precision", meaning, RankedLists.precision, k)


def recall_at(k: int) -> Metric:
    meaning = "The share of a query's relevant items that are among the first results."
    return _mean("recall", "recall", meaning, RankedLists.found_in_top, k)


def exposure_at(k: int) -> Metric:
    shown = Total(lambda cases: lists_of(cases).in_top(k), ("score", "query"))
    meaning = "The share of the items, relevant or not, that are among the first results."
    return Metric("exposure", "exposure", meaning, lambda s: s[shown] / s[ROWS], bounds=UNIT, at=k)


MAP = _mean(
    "map",
    "MAP",
    "Mean average precision: the share of a list that is relevant, read down to each relevant item in turn.",
    RankedLists.precision_where_found,
)
MRR = _mean(
    "mrr",
    "MRR",
    "Mean reciprocal rank: 1 if the first result is relevant, a half if the second is the first to be, and so on.",
    RankedLists.reciprocal_rank,
)


def metrics_at(lengths: Sequence[int]) -> tuple[Metric, ...]:
    ndcgs, *others = ([at(k) for k in lengths] for at in (ndcg_at, precision_at, recall_at, exposure_at))
    return (*ndcgs, MAP, MRR, *(metric for each in others for metric in each))
