"""The performance of a ranking: at each length of list, and from query to query."""

from auditor.record.record import Record
from auditor.record.rows import MODEL
from auditor.report.charts import XY, Axis, Figure, Histogram, Panel
from auditor.report.layers import curve_line, share_axis
from auditor.report.phrases import level, shortened, subject_label
from auditor.sections.performance.chapter.evidence import Evidence
from auditor.wording import percent

MOST_LINES = 4
BY_LENGTH = ("ndcg", "precision", "recall")


def evidence(record: Record) -> Evidence:
    lengths = sorted({row.at for row in record.measures if row.metric == "ndcg" and row.at})
    rows = [(k, [record.measure(name, at=k) for name in BY_LENGTH]) for k in lengths]
    return Evidence(_in_words(record), {"lengths": _figure(record)}, {"by_length": rows})


def _in_words(record: Record) -> str:
    found, precision, recall = record.sections.performance.rankings, *map(record.measure, ("precision", "recall"))
    if not (found and precision and recall and precision.at):
        return ""
    top = "first places" if precision.at == 1 else f"first {precision.at:g} places"
    missed = f" In {found.queries_missed:,} of {found.queries:,} queries, none of the relevant items appears there."
    return (
        f"For the average query, {percent(precision.value)} of the {top} hold a relevant item, and "
        f"{percent(recall.value)} of the relevant items appear there.{missed if found.queries_missed else ''}"
    )


def _figure(record: Record) -> Figure | None:
    panels = []
    for name in BY_LENGTH:
        curves = record.curves_named(f"{name}_by_k")[:MOST_LINES]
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
        XY(panels, columns=2, height=150),
        f"Higher is better. A longer list finds more of what is relevant, and shows more that is not. Shaded: "
        f"{level(record)} intervals. The last panel shows how unevenly the queries are served.",
        f"NDCG, precision and recall at each length of list, for the model and its baselines. {_in_words(record)}",
    )
