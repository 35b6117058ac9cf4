"""Ranking metrics at each cut-off k, and counts of the queries and items behind them."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from auditor.analysis import needs
from auditor.analysis.curves import CurveFamily
from auditor.analysis.registry import Evidence, analysis
from auditor.record.rows import MODEL, Curve
from auditor.sections.performance.results import Rankings
from auditor.stats.metrics.ranking import lists_of, ndcg_at, precision_at, recall_at
from auditor.study.baselines import baselines_of
from auditor.study.rows import Rows, View
from auditor.study.study import Study
from auditor.tasks.ranking import Ranking
from auditor.wording import capital

LENGTHS = (1, 2, 3, 5, 10, 20, 50, 100)
NDCG_EDGES = np.linspace(0, 1, 11)


@analysis("performance.rankings", "The ranking at each length of list")
def rankings(study: Study) -> Evidence[Rankings]:
    needs.trait(study, study.traits.has_lists)
    needs.cases(study, "actual")
    declared = cast(Ranking, study.task).lengths
    counts = study.test.fold(lambda rows: _count_queries(rows, declared[0]))
    part = Rankings.model_validate({name: round(count) for name, count in counts.items()})
    lengths = sorted({*declared, *(k for k in LENGTHS if k <= part.retrieved / part.queries)})
    views = {MODEL: None} | {rival.name: rival.view for rival in baselines_of(study)}
    curves = [curve for subject, view in views.items() for curve in _curves_by_k(study, lengths, subject, view)]
    return Evidence(part, curves=[*curves, _ndcg_histogram(study, declared[0])])


def _count_queries(rows: Rows, k: int) -> dict[str, float]:
    """Return the fields of `Rankings` for one partition."""
    cases, lists = rows.cases, lists_of(rows.cases)
    relevant, retrieved, top = cases.actual > 0, ~np.isnan(cases.score), lists.in_top(k)
    has_relevant = lists.sum_over_query(relevant) > 0
    return {
        "queries": lists.share.sum(),
        "retrieved": retrieved.sum(),
        "relevant": relevant.sum(),
        "relevant_not_retrieved": (relevant & ~retrieved).sum(),
        "queries_without_relevant": lists.share @ ~has_relevant,
        "queries_all_relevant": lists.share @ (lists.sum_over_query(~relevant) == 0),
        "queries_missed": lists.share @ (has_relevant & (lists.precision(k) == 0)),
        "queries_tied": lists.share @ (lists.sum_over_query(top * lists.is_tied()) > 0),
        "unjudged_at_top": top @ ~cases.extra["judged"],
    }


def _curves_by_k(study: Study, lengths: list[int], subject: str, view: View | None) -> Iterator[Curve]:
    """Yield the curves of NDCG, precision and recall against k, for the model or one baseline."""
    families = [[at(k) for k in lengths] for at in (ndcg_at, precision_at, recall_at)]
    sums = study.test.tally([metric for family in families for metric in family], view=view)
    for family in families:
        label = capital(family[0].label)
        plot = CurveFamily(f"{family[0].name}_by_k", f"{label} by length of list", "Results shown", label)
        value, low, high = np.hstack([(each.value, each.low, each.high) for each in map(sums.measure, family)])
        yield plot.line(lengths, value, low=low, high=high, label=subject)


def _ndcg_histogram(study: Study, k: int) -> Curve:
    """Return a histogram of the queries' NDCG at k."""

    def count(rows: Rows) -> np.ndarray:
        lists = lists_of(rows.cases)
        return np.histogram(lists.ndcg(k).clip(0, 1), NDCG_EDGES, weights=lists.share * rows.cases.weights)[0]

    counts = study.test.fold(count)
    plot = CurveFamily("query_ndcg", "From query to query", f"NDCG at {k}", "Share of queries")
    return plot.histogram(NDCG_EDGES, counts / counts.sum())
