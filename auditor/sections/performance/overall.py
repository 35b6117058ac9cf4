"""Performance on the whole test set: every metric, the confusion matrix and the diagnostic curves."""

from collections.abc import Iterator, Mapping
from typing import cast

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import by_outcome
from auditor.analysis.curves import CurveFamily, counts_at_thresholds, densities, even_edges, thresholds_of
from auditor.analysis.measures import measures
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.scored_sets import metrics_of_class, overall_sums
from auditor.analysis.views import as_given, of_class, original_score_sign
from auditor.record.rows import MODEL, Curve
from auditor.sections.performance.results import Confusion, Overall, Rankings, Unmeasured
from auditor.stats.binning import crosstab, weighted_quantile
from auditor.stats.estimates import Estimates
from auditor.stats.metric import UNIT
from auditor.stats.metrics import binary
from auditor.stats.metrics.ranking import lists_of, ndcg_at, precision_at, recall_at
from auditor.stats.metrics.regression import error
from auditor.stats.sums import ResampledSums
from auditor.study.baselines import baselines_of
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.privacy import shared_range
from auditor.study.rows import Rows, View
from auditor.study.study import Study
from auditor.tasks.ranking import Ranking
from auditor.wording import capital

PAIRED = (binary.recall, binary.precision)  # their replicates are stored for each class, for paired tests in a diff
MANY_CLASSES = 200  # past this, only the paired metrics are kept for each class

MAX_CLASSES_DRAWN = 15
BAND_REPLICATES = 200
ROC = CurveFamily("roc", "ROC curve", "False-positive rate", "Recall")
PRECISION_RECALL = CurveFamily("precision_recall", "Precision and recall", "Recall", "Precision")

PREDICTION_BANDS = 20
MIN_BAND_ROWS = 20
QUANTILES = (0.1, 0.5, 0.9)
RESIDUALS = CurveFamily("residuals", "Errors", "Actual minus predicted", "Share of cases")
PREDICTED_ACTUAL = CurveFamily("predicted_actual", "Predicted against actual", "Predicted", "Actual")

CUTOFFS = (1, 2, 3, 5, 10, 20, 50, 100)
NDCG_EDGES = np.linspace(0, 1, 11)


@analysis("performance.overall", "Overall measures")
def overall(study: Study) -> Evidence[Overall]:
    cases, metrics = study.test.example.cases, study.metrics
    lacking = {metric.name: lacks[0] for metric in study.task.metrics if (lacks := metric.lacks(cases))}
    unmeasured = [Unmeasured(metric=name, reason=needs.remedy(part)) for name, part in lacking.items()]
    is_binned = study.test.partitions > 1 and study.traits.has_positive_class and cases.has("actual", "score")
    bound = study.test.map_reduce().auc_error_bound() if is_binned else None
    found = Overall(unmeasured=unmeasured, auc_error_bound=bound)
    return Evidence(found, measures(overall_sums(study), metrics, paired=metrics))


@analysis("performance.confusion", "Confusion matrix")
def confusion(study: Study) -> Evidence[Confusion]:
    needs.trait(study, study.traits.has_classes)
    needs.cases(study, "actual", "predicted")
    size = len(study.task.classes)

    def count(rows: Rows) -> np.ndarray:
        cases = rows.cases.known()
        return crosstab((cases.actual, cases.predicted), (size, size))

    return Evidence(Confusion(counts=study.test.fold(count).tolist()))


@analysis("performance.by_class", "Measures for each class")
def by_class(study: Study) -> Evidence[None]:
    """Measure each class one-vs-rest, and store the results under the group {target: class}."""
    needs.trait(study, study.traits.has_output_per_class)
    classes, rows = study.task.classes, []
    for index, name in enumerate(classes):
        own = metrics_of_class(study, index)
        paired = [own[metric] for metric in PAIRED if metric in own]
        kept = own.values() if len(classes) <= MANY_CLASSES else paired
        rows += measures(overall_sums(study), kept, paired=paired, group={study.card.columns.target: name})
    return Evidence(None, rows)


@analysis("performance.ranking_curves", "ROC and precision-recall curves")
def ranking_curves(study: Study) -> Evidence[None]:
    needs.trait(study, study.traits.has_classes)
    if study.traits.has_output_per_class:
        needs.cases(study, "actual", "probability")
        classes = {name: of_class(index) for index, name in enumerate(study.task.classes[:MAX_CLASSES_DRAWN])}
        return Evidence(None, curves=list(_roc_and_precision_recall(study, classes)))
    needs.cases(study, "actual", "score")
    rivals = [each for each in baselines_of(study) if not each.built_in and each.view(study.test.example).has("score")]
    views: dict[str, View] = {MODEL: as_given} | {rival.name: rival.view for rival in rivals}
    return Evidence(None, curves=[*_roc_and_precision_recall(study, views), *_score_histograms(study)])


def _roc_and_precision_recall(study: Study, views: Mapping[str, View]) -> Iterator[Curve]:
    """Yield the ROC and precision-recall curves, with confidence bands, of each view in which both outcomes occur."""
    for label, view in views.items():
        flagged = counts_at_thresholds(study.test, thresholds_of(view(study.test.sample(SEARCH_ROWS))), view)
        if not flagged.has_both_outcomes:
            continue
        tp, fp = flagged.tp[:, ::-1], flagged.fp[:, ::-1]  # from the strictest threshold to the loosest
        recall = tp / flagged.events
        from_origin = (np.pad(each, ((0, 0), (1, 0))) for each in (fp / flagged.others, recall))
        yield ROC.band(*_vertical_band(flagged.sums, *from_origin), UNIT, label=label)
        yield PRECISION_RECALL.band(*_vertical_band(flagged.sums, recall, tp / (tp + fp)), UNIT, label=label)


def _vertical_band(sums: ResampledSums, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, Estimates]:
    """Interpolate each bootstrap replicate at the estimate's x values (vertical averaging; Fawcett 2006)."""
    replicates = (np.interp(x[0], x[row], y[row]) for row in range(1, 1 + BAND_REPLICATES))
    return x[0], sums.estimate(np.array([y[0], *replicates]), pooled=True)


def _score_histograms(study: Study) -> list[Curve]:
    """Return a histogram of the scores for each outcome."""
    sign, classes, sample = original_score_sign(study), study.task.classes, study.test.sample(SEARCH_ROWS).cases
    x_label = "Predicted probability" if sample.has("probability") else "Score"
    plot = CurveFamily("score_distribution", "Scores in each outcome", x_label, "Share of the outcome's cases")
    edges = even_edges(sign * sample.score)
    shares = densities(study.test, edges, lambda rows: sign * rows.cases.score, by_outcome(len(classes)))
    return [plot.histogram(edges, own, label=name) for name, own in zip(classes, shares, strict=True)]


@analysis("performance.error_curves", "Predicted against actual")
def error_curves(study: Study) -> Evidence[None]:
    needs.trait(study, study.traits.predicts_amounts and not study.traits.has_rates)
    needs.cases(study, "actual")
    sample = study.test.sample(SEARCH_ROWS)
    errors = error(sample.cases)
    edges = even_edges(errors.clip(*shared_range(study.test, sample, errors)))
    (shares,) = densities(study.test, edges, lambda rows: error(rows.cases))
    return Evidence(None, curves=[*_predicted_actual(study, sample), RESIDUALS.histogram(edges, shares)])


def _predicted_actual(study: Study, sample: Rows) -> list[Curve]:
    """Return the outcome's quantiles by band of prediction. A scatter plot would disclose single cases."""
    cases = sample.cases
    if (count := min(PREDICTION_BANDS, len(cases) // MIN_BAND_ROWS)) < 2:
        return []
    bands = [cases.take(rows) for rows in np.array_split(np.lexsort((cases.bucket, cases.predicted)), count)]
    percentiles = np.array([weighted_quantile(band.actual, band.weights, QUANTILES) for band in bands])
    low, middle, high = percentiles.clip(*shared_range(study.test, sample, cases.actual)).T
    x = [np.average(band.predicted, weights=band.weights) for band in bands]
    return [PREDICTED_ACTUAL.line(x, middle, low=low, high=high)]


@analysis("performance.rankings", "The ranking at each length of list")
def rankings(study: Study) -> Evidence[Rankings]:
    needs.trait(study, study.traits.has_lists)
    needs.cases(study, "actual")
    declared = cast(Ranking, study.task).lengths
    counts = study.test.fold(lambda rows: _count_queries(rows, declared[0]))
    part = Rankings.model_validate({name: round(count) for name, count in counts.items()})
    lengths = sorted({*declared, *(k for k in CUTOFFS if k <= part.retrieved / part.queries)})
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
