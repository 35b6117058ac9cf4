"""How well a score separates the outcomes: ROC and precision-recall curves, and its distribution in each."""

import numpy as np

from auditor.analyses import needs
from auditor.analyses.histograms import density, even_edges
from auditor.analyses.registry import Evidence, analysis
from auditor.analyses.thresholds import Flagged, flagged_at, thresholds_of
from auditor.record.rows import MODEL, Curve
from auditor.stats.cases import Cases
from auditor.stats.metric import UNIT
from auditor.study.baselines import baselines_of
from auditor.study.rows import Rows, View
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

MOST_CLASSES_DRAWN = 15


@analysis("ROC and precision-recall curves")
def ranking_curves(study: Study) -> Evidence[None]:
    needs.task(study, "binary", "multiclass")
    if study.task.name == "multiclass":
        needs.cases(study, "actual", "probability")
        classes = enumerate(study.task.classes[:MOST_CLASSES_DRAWN])
        return Evidence(None, curves=[c for index, name in classes for c in _curves(study, name, _of_class(index))])
    needs.cases(study, "actual", "score")
    rivals = [each for each in baselines_of(study) if not each.built_in and each.view(study.test.example).has("score")]
    views: dict[str, View] = {MODEL: lambda rows: rows.cases} | {rival.name: rival.view for rival in rivals}
    curves = [curve for label, view in views.items() for curve in _curves(study, label, view)]
    return Evidence(None, curves=[*curves, *_distributions(study)])


def _of_class(index: int) -> View:
    return lambda rows: rows.cases.one_against_rest(index)


def _curves(study: Study, label: str, view: View) -> list[Curve]:
    flagged = flagged_at(study.test, thresholds_of(view(study.test.sample(SEARCH_ROWS))), view)
    if not (flagged.events[0].all() and flagged.others[0].all()):
        return []
    recall = flagged.tp / flagged.events
    roc = _along(flagged, flagged.fp / flagged.others, recall, start=0.0)
    precision = _along(flagged, recall, flagged.tp / (flagged.tp + flagged.fp), start=None)
    return [
        Curve(name="roc", label=label, title="ROC curve", x_label="False-positive rate", y_label="Recall", **roc),
        Curve(
            name="precision_recall",
            label=label,
            title="Precision and recall",
            x_label="Recall",
            y_label="Precision",
            **precision,
        ),
    ]


def _along(flagged: Flagged, x: np.ndarray, y: np.ndarray, start: float | None) -> dict:
    """A curve from the strictest threshold to the loosest. Its band is vertical: each replicate is read at the same x."""
    x, y = x[:, ::-1], y[:, ::-1]
    if start is not None:
        x, y = (np.pad(each, ((0, 0), (1, 0)), constant_values=start) for each in (x, y))
    draws = np.array([y[0], *(np.interp(x[0], *replicate) for replicate in zip(x[1:201], y[1:201], strict=True))])
    band = flagged.sums.estimate(draws, pooled=True)
    low, high = band.low.clip(*UNIT), band.high.clip(*UNIT)
    return {"x": x[0].tolist(), "y": y[0].tolist(), "low": low.tolist(), "high": high.tolist()}


def _distributions(study: Study) -> list[Curve]:
    is_probability = study.test.example.cases.has("probability")
    sign = -1 if study.card.columns.score_direction == "lower" and not is_probability else 1
    edges = even_edges(sign * study.test.sample(SEARCH_ROWS).cases.score)

    def of_outcome(outcome: int) -> np.ndarray:
        def chosen(rows: Rows) -> tuple[np.ndarray, Cases]:
            cases = rows.cases.take(rows.cases.actual == outcome)
            return sign * cases.score, cases

        return density(study.test, edges, chosen)

    return [
        Curve(
            name="score_distribution",
            label=name,
            title="Scores in each outcome",
            x_label="Predicted probability" if is_probability else "Score",
            y_label="Share of the outcome's cases",
            x=((edges[:-1] + edges[1:]) / 2).tolist(),
            y=of_outcome(outcome).tolist(),
        )
        for outcome, name in enumerate(study.task.classes)
    ]
