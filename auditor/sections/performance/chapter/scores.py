"""The performance chapter's details for classifiers and rankers: decisions, confusion matrices and curves."""

from typing import NamedTuple

from auditor.record.record import Record
from auditor.record.rows import MODEL, Measure
from auditor.report.chapter import Chapter, shortlist
from auditor.report.charts import (
    XY,
    Axis,
    Diagonal,
    Figure,
    Forest,
    ForestPanel,
    ForestRow,
    Heatmap,
    Histogram,
    Layer,
    Mark,
    Panel,
    ReferenceLine,
    curve_line,
    share_axis,
)
from auditor.report.phrases import level, shortened, subject_label
from auditor.sections.performance.chapter.follow_up import follow_up_exhibits, follow_up_sentences
from auditor.sections.performance.results import PerformanceTag
from auditor.wording import capital, count_of, counted, exact, listed, number, paragraph, percent, percent_estimate

MAX_SUBJECT_CURVES = 4  # the model and its baselines
MAX_CLASSES = 20  # in a figure
MAX_CLASS_CURVES = 6
SMALL_MATRIX = 5  # with this many classes or fewer, the matrix shows the mistakes at a glance and needs no table
CLASS_METRICS = ("recall", "precision", "roc_auc")
RATE_NAMES = {
    "recall": "sensitivity (recall)",
    "specificity": "specificity",
    "precision": "positive predictive value (PPV, or precision)",
}
RANKING_METRICS = ("ndcg", "precision", "recall")


def binary_details(record: Record) -> Chapter:
    figures = {"curves": _binary_curves_figure(record), "scores": _scores_figure(record)}
    values = {
        "template": "binary.html",
        "outcomes": _confusion_rows(record),
        "confusion_codes": record.codes_tagged(PerformanceTag.CONFUSION),
    }
    if record.traits.has_censoring:  # counts of decisions leave out the censored cases, so only the rates are told
        return Chapter("", follow_up_sentences(record), figures, values, follow_up_exhibits(record))
    return Chapter("", paragraph(_decisions_sentence(record), _rates_sentence(record)), figures, values)


def _confusion_rows(record: Record) -> list[tuple[str, int, str, int, str, str]]:
    """Return for each outcome: its label, the count and name of its flagged and unflagged cases, and its metric."""
    if (confusion := record.sections.performance.confusion) is None:
        return []
    (negative, positive), ((tn, fp), (fn, tp)) = record.study.classes, confusion.counts
    return [
        (positive, tp, "found", fn, "missed", "recall"),
        (negative, fp, "false alarm" if fp == 1 else "false alarms", tn, "left alone", "specificity"),
    ]


def _decisions_sentence(record: Record) -> str:
    study, terms = record.study, record.terms
    if (confusion := record.sections.performance.confusion) is None:
        rate = record.measure("selection_rate")
        return f"It flags {percent(rate.value)} of the {terms.cases}." if rate else ""
    (_, false_alarms), (missed, found) = confusion.counts
    threshold = "" if study.threshold is None else f"a threshold of {exact(study.threshold)}"
    assumed = f"The card gives no threshold, so {threshold} was assumed. There it"
    opening = assumed if study.threshold_assumed else f"At {threshold} it" if threshold else "It"
    return (
        f"{opening} finds {found:,} of {count_of(found + missed, terms.events)} and raises "
        f"{counted(false_alarms, 'false alarm')}."
    )


def _rates_sentence(record: Record) -> str:
    """Return the rates at the threshold, under the names that clinicians know as well as those used elsewhere."""
    rates = [
        f"a {name} of {percent_estimate(row)}"
        for metric, name in RATE_NAMES.items()
        if (row := record.measure(metric)) and row.value is not None
    ]
    return f"That is {listed(rates)}." if rates else ""


def _value(record: Record, metric: str) -> float | None:
    return measure.value if (measure := record.measure(metric)) else None


def _binary_curves_figure(record: Record) -> Figure | None:
    def layers(name: str, x: str, y: str) -> list[Layer]:
        lines = [
            curve_line(curve, capital(subject_label(record, curve.label)), band=curve.label == MODEL)
            for curve in record.curves_named(name)[:MAX_SUBJECT_CURVES]
            if not curve.group
        ]
        return [
            *lines,
            Mark(_value(record, x), _value(record, y), "assumed" if record.study.threshold_assumed else "in use"),
        ]

    if not record.curves_named("roc"):
        return None
    found = share_axis("Sensitivity (recall)")
    roc = [*layers("roc", "fpr", "recall"), Diagonal("chance")]
    precision = [
        *layers("precision_recall", "recall", "precision"),
        ReferenceLine(y=_value(record, "prevalence"), label="chance"),
    ]
    panels = [
        Panel("ROC curve", roc, share_axis("False-positive rate (1 − specificity)"), found),
        Panel("Precision and recall", precision, found, share_axis("PPV (precision)")),
    ]
    dot = " The dot is the threshold." if _value(record, "recall") is not None else ""
    return Figure(
        XY(panels, height=135),
        f"What each threshold would give; higher is better. Shaded: the model’s {level(record)} interval.{dot}",
        "The ROC curve and the precision-recall curve of the model and its baselines, beside those of chance.",
    )


def _scores_figure(record: Record) -> Figure | None:
    if not (curves := record.curves_named("score_distribution")):
        return None
    target, positive = record.column_label(record.card.columns.target), record.study.classes[-1]
    layers: list[Layer] = [
        Histogram(curve.x, curve.y, f"{target}: {curve.label}", "main" if curve.label == positive else "muted")
        for curve in curves
    ]
    layers.append(ReferenceLine(x=record.study.threshold, label="threshold"))
    peak = max((share for curve in curves for share in curve.y if share), default=None)
    top = 1.25 * peak if peak else None  # leaves room for a label over the peak
    panel = Panel("Scores in each outcome", layers, Axis(curves[0].x_label), share_axis("Share", top))
    return Figure(
        XY([panel], height=95),
        "The less the two shapes overlap, the better the model tells the outcomes apart. "
        "Each adds up to 100%; the end bars also hold the scores beyond them.",
        "Two histograms of the model’s scores, one for each outcome.",
    )


class Misclassification(NamedTuple):
    actual: str
    predicted: str
    cases: int
    share: float  # of the actual class


def multiclass_details(record: Record) -> Chapter:
    confusion, classes = record.sections.performance.confusion, record.study.classes
    counts = confusion.counts if confusion else []
    mistakes = [
        Misclassification(classes[actual], classes[predicted], cases, cases / sum(row))
        for actual, row in enumerate(counts)
        for predicted, cases in enumerate(row)
        if cases and actual != predicted
    ]
    mistakes.sort(key=lambda mistake: -mistake.cases)
    figures = {
        "confusion": _confusion_figure(classes, counts),
        "classes": _classes_figure(record, counts),
        "curves": _class_curves_figure(record),
    }
    values = {"template": "multiclass.html", "mistakes": mistakes if len(classes) > SMALL_MATRIX else []}
    return Chapter("", _accuracy_sentences(record, mistakes), figures, values)


def _accuracy_sentences(record: Record, mistakes: list[Misclassification]) -> str:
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


def _confusion_figure(classes: list[str], counts: list[list[int]]) -> Figure | None:
    if not counts:
        return None
    shown = shortlist(range(len(classes)), MAX_CLASSES, lambda place: -sum(counts[place]))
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


def _classes_figure(record: Record, counts: list[list[int]]) -> Figure | None:
    def of(name: str, metric: str) -> Measure | None:
        return record.measure(metric, group={record.card.columns.target: name})

    def recall(name: str) -> float:
        return row.value if (row := of(name, "recall")) and row.value is not None else 1

    classes = record.study.classes
    if not (metrics := [metric for metric in CLASS_METRICS if any(of(name, metric) for name in classes)]):
        return None
    shown = classes if len(classes) <= MAX_CLASSES else sorted(classes, key=recall)[:MAX_CLASSES]
    sizes = {name: f"{sum(row):,}" for name, row in zip(classes, counts, strict=False)}
    rows = [ForestRow(name, [of(name, metric) for metric in metrics], sizes.get(name, "")) for name in shown]
    panels = [ForestPanel(capital(record.label(each).removeprefix("macro ")), _value(record, each)) for each in metrics]
    capped = f" These are the {len(shown)} of {len(classes):,} with the lowest recall." * (len(shown) < len(classes))
    return Figure(
        Forest(rows, panels),
        f"Each class against the rest, with its size and {level(record)} intervals. Dotted: their average.{capped}",
        f"Dot plot of each class’s results. Recall is lowest for {min(classes, key=recall)}.",
    )


def _class_curves_figure(record: Record) -> Figure | None:
    """Return the one-vs-rest curves, unless there are too many classes to tell the lines apart."""
    roc, precision = record.curves_named("roc"), record.curves_named("precision_recall")
    if not 0 < len(roc) <= MAX_CLASS_CURVES:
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


def ranking_details(record: Record) -> Chapter:
    lengths = sorted({row.at for row in record.measures if row.metric == "ndcg" and row.at})
    rows = [(k, [record.measure(name, at=k) for name in RANKING_METRICS]) for k in lengths]
    values = {"template": "ranking.html", "by_length": rows, "ranking_note": _ranking_note(record)}
    return Chapter("", _top_k_summary(record), {"lengths": _cutoffs_figure(record)}, values)


def _ranking_note(record: Record) -> str:
    """Return the sentences on how unretrieved, tied and unjudged items were counted."""
    if (found := record.sections.performance.rankings) is None:
        return ""

    def queries(count: int) -> str:
        return counted(count, "query", "queries")

    top = number(record.cut_off("ndcg"))
    notes = [
        f"Each measure is a mean over {queries(found.queries)}, and intervals resample whole {record.study.unit}.",
        f"An item without a score was not retrieved ({found.relevant_not_retrieved:,} of "
        f"{counted(found.relevant, 'relevant item')})."
        if found.relevant_not_retrieved
        else "Every relevant item in the table was retrieved. If others were missed, add them with a blank score, or "
        "the results are too high.",
    ]
    if found.queries_tied:
        notes.append(
            f"Items with equal scores count as in random order, which touches the first {top} in "
            f"{queries(found.queries_tied)}."
        )
    if empty := found.queries_without_relevant:
        notes.append(
            f"A query with nothing relevant scores 0 ({queries(empty)}), so even a perfect order reaches an NDCG of "
            f"only about {number(1 - empty / found.queries, 2)}."
        )
    if found.unjudged_at_top:
        notes.append(
            f"An item without a judgement counts as not relevant ({found.unjudged_at_top:,} in the first {top}), so "
            "the results may be too low."
        )
    if found.queries_all_relevant:
        notes.append(
            f"Any relevance above 0 counts as relevant. In {queries(found.queries_all_relevant)} that is every item, "
            "and only NDCG tells one order from another."
        )
    return paragraph(*notes)


def _top_k_summary(record: Record) -> str:
    found, precision, recall = record.sections.performance.rankings, *map(record.measure, ("precision", "recall"))
    if not (found and precision and recall and precision.at):
        return ""
    top = "first places" if precision.at == 1 else f"first {precision.at:g} places"
    missed = f" In {found.queries_missed:,} of {counted(found.queries, 'query', 'queries')}, none appears there."
    return (
        f"For the average query, {percent(precision.value)} of the {top} hold a relevant item, and "
        f"{percent(recall.value)} of the relevant items appear there.{missed if found.queries_missed else ''}"
    )


def _cutoffs_figure(record: Record) -> Figure | None:
    panels = []
    for name in RANKING_METRICS:
        curves = record.curves_named(f"{name}_by_k")[:MAX_SUBJECT_CURVES]
        if curves and len(curves[0].x) > 1:
            lines = [
                curve_line(curve, shortened(subject_label(record, curve.label), 24), band=curve.label == MODEL)
                for curve in curves
            ]
            first = curves[0]
            panels.append(Panel(first.title, lines, Axis(first.x_label, "log"), Axis(first.y_label, limits=(0, None))))
    for curve in record.curves_named("query_ndcg"):
        axes = Axis(curve.x_label, limits=(0, 1)), share_axis(curve.y_label, top=None)
        panels.append(Panel(curve.title, [Histogram(curve.x, curve.y)], *axes))
    if not panels:
        return None
    return Figure(
        XY(panels, columns=2, height=115),
        f"Higher is better. A longer list finds more of what is relevant, and shows more that is not. Shaded: "
        f"{level(record)} intervals. The last panel shows how unevenly the queries are served.",
        f"NDCG, precision and recall at each length of list, for the model and its baselines. {_top_k_summary(record)}",
    )
