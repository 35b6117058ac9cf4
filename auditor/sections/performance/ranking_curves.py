"""How well a score separates the outcomes: ROC and precision-recall curves, and its distribution in each."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import by_outcome
from auditor.analysis.curves import Plot
from auditor.analysis.histograms import densities, even_edges
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.thresholds import flagged_at, thresholds_of
from auditor.analysis.views import as_given, of_class, written_sign
from auditor.record.rows import MODEL, Curve
from auditor.stats.estimates import Estimates
from auditor.stats.metric import UNIT
from auditor.stats.sums import Sums
from auditor.study.baselines import baselines_of
from auditor.study.rows import View
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

MOST_CLASSES_DRAWN = 15
BAND_REPLICATES = 200
ROC = Plot("roc", "ROC curve", "False-positive rate", "Recall")
PRECISION_RECALL = Plot("precision_recall", "Precision and recall", "Recall", "Precision")


@analysis("performance.ranking_curves", "ROC and precision-recall curves")
def ranking_curves(study: Study) -> Evidence[None]:
    needs.trait(study, study.traits.has_classes)
    if study.traits.has_output_per_class:
        needs.cases(study, "actual", "probability")
        classes = enumerate(study.task.classes[:MOST_CLASSES_DRAWN])
        return Evidence(None, curves=[c for index, name in classes for c in _curves(study, name, of_class(index))])
    needs.cases(study, "actual", "score")
    rivals = [each for each in baselines_of(study) if not each.built_in and each.view(study.test.example).has("score")]
    views: dict[str, View] = {MODEL: as_given} | {rival.name: rival.view for rival in rivals}
    curves = [curve for label, view in views.items() for curve in _curves(study, label, view)]
    return Evidence(None, curves=[*curves, *_distributions(study)])


def _curves(study: Study, label: str, view: View) -> list[Curve]:
    flagged = flagged_at(study.test, thresholds_of(view(study.test.sample(SEARCH_ROWS))), view)
    if not flagged.has_both_outcomes:
        return []
    tp, fp = flagged.tp[:, ::-1], flagged.fp[:, ::-1]  # from the strictest threshold to the loosest
    recall = tp / flagged.events
    from_origin = (np.pad(each, ((0, 0), (1, 0))) for each in (fp / flagged.others, recall))
    return [
        ROC.band(*_along(flagged.sums, *from_origin), UNIT, label=label),
        PRECISION_RECALL.band(*_along(flagged.sums, recall, tp / (tp + fp)), UNIT, label=label),
    ]


def _along(sums: Sums, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, Estimates]:
    """The band is vertical: each replicate is read at the same x."""
    replicates = (np.interp(x[0], x[row], y[row]) for row in range(1, 1 + BAND_REPLICATES))
    return x[0], sums.estimate(np.array([y[0], *replicates]), pooled=True)


def _distributions(study: Study) -> list[Curve]:
    sign, classes, sample = written_sign(study), study.task.classes, study.test.sample(SEARCH_ROWS).cases
    x_label = "Predicted probability" if sample.has("probability") else "Score"
    plot = Plot("score_distribution", "Scores in each outcome", x_label, "Share of the outcome's cases")
    edges = even_edges(sign * sample.score)
    shares = densities(study.test, edges, lambda rows: sign * rows.cases.score, by_outcome(len(classes)))
    return [plot.histogram(edges, own, label=name) for name, own in zip(classes, shares, strict=True)]
