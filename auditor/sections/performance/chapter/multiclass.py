"""The performance of a model with several classes."""

from typing import NamedTuple

from auditor.record.record import Record
from auditor.record.rows import Measure
from auditor.report.charts import XY, Diagonal, Figure, Forest, ForestPanel, ForestRow, Heatmap, Panel
from auditor.report.layers import curve_line, share_axis
from auditor.report.phrases import level
from auditor.report.shortlist import shortlist
from auditor.sections.performance.chapter.evidence import Evidence
from auditor.wording import capital, percent

MOST_CLASSES = 20  # in a figure
MOST_CURVES = 6
BY_CLASS = ("recall", "precision", "roc_auc")


class Mistake(NamedTuple):
    actual: str
    predicted: str
    cases: int
    share: float  # of the actual class


def evidence(record: Record) -> Evidence:
    confusion, classes = record.sections.performance.confusion, record.study.classes
    counts = confusion.counts if confusion else []
    mistakes = [
        Mistake(classes[actual], classes[predicted], cases, cases / sum(row))
        for actual, row in enumerate(counts)
        for predicted, cases in enumerate(row)
        if cases and actual != predicted
    ]
    mistakes.sort(key=lambda mistake: -mistake.cases)
    figures = {"confusion": _confusion(classes, counts), "classes": _classes(record, counts), "curves": _curves(record)}
    return Evidence(_sentences(record, mistakes), figures, {"mistakes": mistakes})


def _sentences(record: Record, mistakes: list[Mistake]) -> str:
    ours, majority = record.measure("accuracy"), record.measure("accuracy", subject="majority")
    sentences = []
    if ours and majority:
        sentences.append(
            f"It names the right class for {percent(ours.value)} of {record.terms.cases}; "
            f"the majority rule does so for {percent(majority.value)}."
        )
    if mistakes:
        worst = mistakes[0]
        sentences.append(
            f"Its commonest mistake is to take “{worst.actual}” for “{worst.predicted}”, "
            f"in {percent(worst.share)} of that class."
        )
    return " ".join(sentences)


def _confusion(classes: list[str], counts: list[list[int]]) -> Figure | None:
    if not counts:
        return None
    shown = shortlist(range(len(classes)), MOST_CLASSES, lambda place: -sum(counts[place]))
    names = [classes[place] for place in shown]
    # Mistakes are negative, which shades them red.
    shares = [[counts[a][p] / max(sum(counts[a]), 1) * (1 if a == p else -1) for p in shown] for a in shown]
    texts = [[f"{counts[a][p]:,}" if counts[a][p] or a == p else "" for p in shown] for a in shown]
    capped = f" These are the {len(shown)} largest of {len(classes):,} classes." if len(shown) < len(classes) else ""
    return Figure(
        Heatmap(names, names, shares, texts, "Actual", "Predicted"),
        f"The confusion matrix. The diagonal is right; the shade is the share of the actual class.{capped}",
        "A grid of counts, with a row for each actual class and a column for each predicted one.",
    )


def _classes(record: Record, counts: list[list[int]]) -> Figure | None:
    def of(name: str, metric: str) -> Measure | None:
        return record.measure(metric, group={record.card.columns.target: name})

    def recall(name: str) -> float:
        return row.value if (row := of(name, "recall")) and row.value is not None else 1

    classes = record.study.classes
    if not (metrics := [metric for metric in BY_CLASS if any(of(name, metric) for name in classes)]):
        return None
    shown = classes if len(classes) <= MOST_CLASSES else sorted(classes, key=recall)[:MOST_CLASSES]
    sizes = {name: f"{sum(row):,}" for name, row in zip(classes, counts, strict=False)}
    rows = [ForestRow(name, [of(name, metric) for metric in metrics], sizes.get(name, "")) for name in shown]
    panels = [
        ForestPanel(
            capital(record.label(metric).removeprefix("macro ")),
            average.value if (average := record.measure(metric)) else None,
        )
        for metric in metrics
    ]
    capped = (
        f" These are the {len(shown)} of {len(classes):,} with the lowest recall." if len(shown) < len(classes) else ""
    )
    return Figure(
        Forest(rows, panels),
        f"Each class against the rest, with its size and {level(record)} intervals. Dotted: their average.{capped}",
        f"Dot plot of each class’s results. Recall is lowest for {min(classes, key=recall)}.",
    )


def _curves(record: Record) -> Figure | None:
    """With more classes the lines cannot be told apart, and each one's ROC AUC says as much."""
    roc, precision = record.curves_named("roc"), record.curves_named("precision_recall")
    if not 0 < len(roc) <= MOST_CURVES:
        return None
    lines = [[curve_line(curve, curve.label) for curve in curves] for curves in (roc, precision)]
    panels = [
        Panel("ROC curves", [*lines[0], Diagonal("chance")], share_axis("False-positive rate"), share_axis("Recall")),
        Panel("Precision and recall", lines[1], share_axis("Recall"), share_axis("Precision")),
    ]
    return Figure(
        XY(panels, height=175),
        f"Each class against the rest, at every threshold; higher is better. Shaded: {level(record)} intervals.",
        "An ROC curve and a precision-recall curve for each class.",
    )
