"""The performance of a model with two outcomes."""

from auditor.record.record import Record
from auditor.record.rows import MODEL
from auditor.report.charts import XY, Axis, Diagonal, Figure, Histogram, Layer, Mark, Panel, Rule
from auditor.report.layers import curve_line, share_axis
from auditor.report.phrases import level, subject_label
from auditor.sections.performance.chapter.evidence import Evidence
from auditor.wording import capital, counted, exact, percent, spaced

MOST_CURVES = 4


def evidence(record: Record) -> Evidence:
    return Evidence(_decisions(record), {"curves": _curves(record), "scores": _scores(record)})


def _decisions(record: Record) -> str:
    study, terms = record.study, record.terms
    if (confusion := record.sections.performance.confusion) is None:
        rate = record.measure("selection_rate")
        return f"It flags {percent(rate.value)} of the {rate.n:,} {terms.cases}." if rate else ""
    (_, false_alarms), (missed, found) = confusion.counts
    threshold = "" if study.threshold is None else f"a threshold of {exact(study.threshold)}"
    assumed = f"The card gives no threshold, so {threshold} was assumed. There it"
    opening = assumed if study.threshold_assumed else f"At {threshold} it" if threshold else "It"
    return (
        f"{opening} flags {found + false_alarms:,} of the {terms.cases}: it finds {found:,} of the {found + missed:,} "
        f"{terms.events} and raises {counted(false_alarms, 'false alarm')}."
    )


def _curves(record: Record) -> Figure | None:
    def value(metric: str) -> float | None:
        return measure.value if (measure := record.measure(metric)) else None

    def layers(name: str, x: str, y: str) -> list[Layer]:
        lines = [
            curve_line(curve, capital(subject_label(record, curve.label)), band=curve.label == MODEL)
            for curve in record.curves_named(name)[:MOST_CURVES]
            if not curve.group
        ]
        return [*lines, Mark(value(x), value(y), "assumed" if record.study.threshold_assumed else "in use")]

    if not record.curves_named("roc"):
        return None
    found = share_axis(f"Recall: {record.terms.events} found")
    roc = [*layers("roc", "fpr", "recall"), Diagonal("chance")]
    precision = [*layers("precision_recall", "recall", "precision"), Rule(y=value("prevalence"), label="chance")]
    panels = [
        Panel("ROC curve", roc, share_axis("False-positive rate: others flagged"), found),
        Panel("Precision and recall", precision, found, share_axis("Precision: flags that are right")),
    ]
    dot = " The dot is the threshold." if value("recall") is not None else ""
    return Figure(
        XY(panels, height=150),
        f"What each threshold would give; higher is better. Shaded: the model’s {level(record)} interval.{dot}",
        "The ROC curve and the precision-recall curve of the model and its baselines, beside those of chance.",
    )


def _scores(record: Record) -> Figure | None:
    if not (curves := record.curves_named("score_distribution")):
        return None
    target, positive = record.card.columns.target, record.study.classes[-1]
    layers: list[Layer] = [
        Histogram(curve.x, curve.y, f"{spaced(target)}: {curve.label}", "main" if curve.label == positive else "muted")
        for curve in curves
    ]
    layers.append(Rule(x=record.study.threshold, label="threshold"))
    top = 1.25 * max(share or 0 for curve in curves for share in curve.y)  # leaves room for a label over the peak
    panel = Panel("Scores in each outcome", layers, Axis(curves[0].x_label), share_axis("Share", top or None))
    return Figure(
        XY([panel], height=95),
        "The less the two shapes overlap, the better the model tells the outcomes apart. "
        "Each adds up to 100%; the end bars also hold the scores beyond them.",
        "Two histograms of the model’s scores, one for each outcome.",
    )
