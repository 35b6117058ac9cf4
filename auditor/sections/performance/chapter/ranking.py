"""The performance chapter's details for a ranking: metrics at each cut-off k, and their spread over queries."""

from auditor.record.record import Record
from auditor.record.rows import MODEL
from auditor.report.chapter import Chapter
from auditor.report.charts import XY, Axis, Figure, Histogram, Panel, curve_line, share_axis
from auditor.report.phrases import level, shortened, subject_label
from auditor.wording import percent

MAX_LINES = 4
METRICS = ("ndcg", "precision", "recall")


def ranking_details(record: Record) -> Chapter:
    lengths = sorted({row.at for row in record.measures if row.metric == "ndcg" and row.at})
    rows = [(k, [record.measure(name, at=k) for name in METRICS]) for k in lengths]
    found = record.sections.performance.rankings
    best_ndcg = 1 - found.queries_without_relevant / found.queries if found and found.queries else None
    values = {"template": "ranking.html", "by_length": rows, "best_ndcg": best_ndcg}
    return Chapter("", _top_k_summary(record), {"lengths": _figure(record)}, values)


def _top_k_summary(record: Record) -> str:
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
    for name in METRICS:
        curves = record.curves_named(f"{name}_by_k")[:MAX_LINES]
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
        f"NDCG, precision and recall at each length of list, for the model and its baselines. {_top_k_summary(record)}",
    )
