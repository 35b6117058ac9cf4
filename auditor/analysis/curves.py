"""Computes the curves and histograms that the record stores."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from auditor.analysis.banding import positions_among, split_by_bands
from auditor.analysis.views import as_given
from auditor.record.rows import Curve
from auditor.stats.binning import bin_of, crosstab, quantile_edges, reverse_cumsum
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metric import UNBOUNDED_RANGE, Bounds, Metric, Total
from auditor.stats.metrics.binary import EVENTS, NON_EVENTS, SCORE, prevalence
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.groups import Grouping
from auditor.study.rows import WHOLE, Grouper, Rows, RowSource, View

THRESHOLD_STEPS = 40
MIN_CASES_PER_STEP = 5  # a finer curve would disclose single cases
GROUP_BANDS = 6
HISTOGRAM_BINS = 30
TAIL_SHARE, MAX_TAIL_SHARE = 0.005, 0.25
MIN_TAIL_CASES = 3


class CurveFamily(NamedTuple):
    """The name, title and axis labels that a family of curves shares."""

    name: str
    title: str
    x_label: str
    y_label: str

    def line(self, x: Any, y: Any, **fields: Any) -> Curve:
        return Curve(**self._asdict(), x=x, y=y, **fields)

    def band(self, x: Any, y: Estimates, bounds: Bounds = UNBOUNDED_RANGE, **fields: Any) -> Curve:
        """Return a curve with an interval at each point."""
        value, low, high = (each.clip(*bounds) for each in (y.value, y.low, y.high))
        return self.line(x, value, low=low, high=high, **fields)

    def histogram(self, edges: np.ndarray, shares: np.ndarray, **fields: Any) -> Curve:
        return self.line((edges[:-1] + edges[1:]) / 2, shares, **fields)


class ThresholdCounts(NamedTuple):
    """Weighted counts, with a row per replicate (the first is the data itself) and a column per threshold."""

    tp: np.ndarray
    fp: np.ndarray
    events: np.ndarray  # the total of positive cases, in one column
    others: np.ndarray  # and of negative ones
    sums: ResampledSums  # below the first threshold, and then between each and the next

    @property
    def has_both_outcomes(self) -> bool:
        return bool(self.events[0].all() and self.others[0].all())


def thresholds_of(cases: Cases) -> np.ndarray:
    """Return ascending thresholds at quantiles of all scores, and of the positive cases, which may be rare."""
    shares = np.linspace(0, 1, min(THRESHOLD_STEPS, len(cases) // MIN_CASES_PER_STEP + 1), endpoint=False)[1:]
    pools = [scores for scores in (cases.score, cases.score[cases.actual == 1]) if len(scores)]
    steps = [np.sort(scores)[(shares * len(scores)).astype(np.intp)] for scores in pools]
    thresholds = np.unique(np.concatenate(steps))
    return np.concatenate([[-np.inf], thresholds[thresholds > cases.score.min()]])


def counts_at_thresholds(
    source: RowSource, thresholds: np.ndarray, view: View = as_given, also: Sequence[Total] = ()
) -> ThresholdCounts:
    """Count the cases whose score is at least each of the ascending thresholds."""
    sums = source.tally([EVENTS, NON_EVENTS, *also], split_by_bands(thresholds, lambda rows: view(rows).score), view)
    tp, fp = (reverse_cumsum(sums[term]) for term in (EVENTS, NON_EVENTS))
    return ThresholdCounts(tp[:, 1:], fp[:, 1:], tp[:, :1], fp[:, :1], sums)


def reliability_curves(
    dataset: Dataset,
    grouping: Grouping,
    groups: list[int],
    plot: CurveFamily,
    min_rows: int,
    view: View = as_given,
    outcome: Metric = prevalence,
    sign: int = 1,
) -> list[Curve]:
    """Return each group's mean outcome against its mean score times `sign`, in bands at its own quantiles."""
    sample, place, codes = dataset.sample(SEARCH_ROWS), positions_among(grouping, groups), grouping.codes
    scores, member = view(sample).score, place[codes(sample)]
    edges = [
        quantile_edges(own, min(len(own) // (2 * min_rows), GROUP_BANDS)) if len(own) >= 4 * min_rows else own[:0]
        for own in (scores[member == row] for row in range(len(groups)))
    ]

    def cells(rows: Rows) -> np.ndarray:
        own, score = place[codes(rows)], view(rows).score
        cell = own * GROUP_BANDS
        for row, starts in enumerate(edges):
            cell[own == row] += bin_of(score[own == row], starts)
        return cell

    sums = dataset.tally([outcome, SCORE], Grouper(len(groups) * GROUP_BANDS + 1, cells), view)
    observed, predicted = sums.measure(outcome), sign * sums.mean(SCORE)
    row_of = np.where(sums.rows >= min_rows, np.arange(len(sums.rows)) // GROUP_BANDS, -1)
    return [
        plot.band(predicted[row_of == row], observed[row_of == row], group=grouping.groups[index])
        for row, index in enumerate(groups)
    ]


def even_edges(values: np.ndarray) -> np.ndarray:
    """Return equal-width bin edges, or a bin per whole number if there are few.

    The tails are left out, since the extremes are the values of single people.
    """
    tail = min(max(TAIL_SHARE, MIN_TAIL_CASES / len(values)), MAX_TAIL_SHARE)
    low, high = (float(f"{end:.6g}") for end in np.quantile(values, [tail, 1 - tail]))
    if high - low <= HISTOGRAM_BINS and (values == np.round(values)).all():
        return np.arange(np.floor(low) - 0.5, np.ceil(high) + 1)
    margin = 0 if high > low else max(abs(low), 1) / 100
    return np.linspace(low - margin, high + margin, min(HISTOGRAM_BINS, int(np.sqrt(len(values))) + 1) + 1)


def densities(
    source: RowSource, edges: np.ndarray, value: Callable[[Rows], np.ndarray], by: Grouper = WHOLE
) -> np.ndarray:
    """Return, for each group, the weighted share of its cases in each bin. The tails count in the outer bins."""

    def count(rows: Rows) -> np.ndarray:
        codes = by.codes(rows), bin_of(value(rows), edges[1:-1])
        return crosstab(codes, (by.size, len(edges) - 1), rows.outcomes.weight)

    counts = source.fold(count)
    return counts / counts.sum(axis=1, keepdims=True)
