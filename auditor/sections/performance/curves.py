"""Diagnostic curves: ROC, precision-recall and score histograms for classes; residuals and fit for amounts."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import by_outcome
from auditor.analysis.curves import CurveFamily, counts_at_thresholds, densities, even_edges, thresholds_of
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.views import as_given, of_class, original_score_sign
from auditor.record.rows import MODEL, Curve
from auditor.stats.estimates import Estimates
from auditor.stats.metric import UNIT
from auditor.stats.metrics.regression import error
from auditor.stats.sums import ResampledSums
from auditor.study.baselines import baselines_of
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.privacy import shared_range
from auditor.study.rows import Rows, View
from auditor.study.study import Study

MAX_CLASSES_DRAWN = 15
BAND_REPLICATES = 200
ROC = CurveFamily("roc", "ROC curve", "False-positive rate", "Recall")
PRECISION_RECALL = CurveFamily("precision_recall", "Precision and recall", "Recall", "Precision")

BANDS = 20
MIN_BAND_ROWS = 20
QUANTILES = (0.1, 0.5, 0.9)
RESIDUALS = CurveFamily("residuals", "Errors", "Actual minus predicted", "Share of cases")
PREDICTED_ACTUAL = CurveFamily("predicted_actual", "Predicted against actual", "Predicted", "Actual")


@analysis("performance.ranking_curves", "ROC and precision-recall curves")
def ranking_curves(study: Study) -> Evidence[None]:
    needs.trait(study, study.traits.has_classes)
    if study.traits.has_output_per_class:
        needs.cases(study, "actual", "probability")
        classes = enumerate(study.task.classes[:MAX_CLASSES_DRAWN])
        return Evidence(
            None, curves=[c for index, name in classes for c in _roc_and_precision_recall(study, name, of_class(index))]
        )
    needs.cases(study, "actual", "score")
    rivals = [each for each in baselines_of(study) if not each.built_in and each.view(study.test.example).has("score")]
    views: dict[str, View] = {MODEL: as_given} | {rival.name: rival.view for rival in rivals}
    curves = [curve for label, view in views.items() for curve in _roc_and_precision_recall(study, label, view)]
    return Evidence(None, curves=[*curves, *_score_histograms(study)])


def _roc_and_precision_recall(study: Study, label: str, view: View) -> list[Curve]:
    """Return the ROC and precision-recall curves with confidence bands, or none unless both outcomes occur."""
    flagged = counts_at_thresholds(study.test, thresholds_of(view(study.test.sample(SEARCH_ROWS))), view)
    if not flagged.has_both_outcomes:
        return []
    tp, fp = flagged.tp[:, ::-1], flagged.fp[:, ::-1]  # from the strictest threshold to the loosest
    recall = tp / flagged.events
    from_origin = (np.pad(each, ((0, 0), (1, 0))) for each in (fp / flagged.others, recall))
    return [
        ROC.band(*_vertical_band(flagged.sums, *from_origin), UNIT, label=label),
        PRECISION_RECALL.band(*_vertical_band(flagged.sums, recall, tp / (tp + fp)), UNIT, label=label),
    ]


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
    needs.trait(study, study.traits.predicts_amounts)
    needs.cases(study, "actual")
    sample = study.test.sample(SEARCH_ROWS)
    errors = error(sample.cases)
    edges = even_edges(errors.clip(*shared_range(study.test, sample, errors)))
    (shares,) = densities(study.test, edges, lambda rows: error(rows.cases))
    return Evidence(None, curves=[*_predicted_actual(study, sample), RESIDUALS.histogram(edges, shares)])


def _predicted_actual(study: Study, sample: Rows) -> list[Curve]:
    """Return the outcome's quantiles by band of prediction. A scatter plot would disclose single cases."""
    cases = sample.cases
    if (count := min(BANDS, len(cases) // MIN_BAND_ROWS)) < 2:
        return []
    bands = [cases.take(rows) for rows in np.array_split(np.lexsort((cases.bucket, cases.predicted)), count)]
    percentiles = np.array(
        [np.quantile(band.actual, QUANTILES, weights=band.weights, method="inverted_cdf") for band in bands]
    )
    low, middle, high = percentiles.clip(*shared_range(study.test, sample, cases.actual)).T
    x = [np.average(band.predicted, weights=band.weights) for band in bands]
    return [PREDICTED_ACTUAL.line(x, middle, low=low, high=high)]
