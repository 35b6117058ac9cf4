"""The performance chapter. What differs by task is in the module and the template named after the task."""

from auditor.record.record import Record
from auditor.record.rows import MODEL, Measure
from auditor.report.baseline_comparison import deciding_comparisons, reading_of, standing, standing_sentence
from auditor.report.chapter import Chapter
from auditor.report.charts import Figure, Forest, ForestPanel, ForestRow
from auditor.report.overview import key_measures
from auditor.report.phrases import level, shortened, subject_label
from auditor.sections.performance.chapter import binary, forecast, multiclass, ranking, regression
from auditor.wording import capital, counted, estimate, listed, paragraph, point

EVIDENCE = {
    "binary": binary.evidence,
    "multiclass": multiclass.evidence,
    "regression": regression.evidence,
    "forecast": forecast.evidence,
    "ranking": ranking.evidence,
}
MOST_PANELS = 3
CONSTANT = ("majority", "mean", "random")  # against one of these alone, a figure adds nothing to the table


def compose(record: Record) -> Chapter | None:
    measures = [row for row in record.measures if _is_overall(row)]
    if record.sections.performance.overall is None or not measures:
        return None
    own = EVIDENCE[record.study.task](record)
    return Chapter(
        heading=_heading(record),
        lead=paragraph(_result(record), own.sentences),
        figures={"baselines": _baselines_figure(record), **own.figures},
        values={
            "measures": measures,
            "comparisons": [(row, reading_of(record, row)) for row in deciding_comparisons(record)],
            **own.values,
        },
    )


def _is_overall(row: Measure) -> bool:
    """Net benefit is measured along a whole curve, which the decisions chapter draws."""
    return row.is_plain and not row.group and row.metric != "net_benefit"


def _heading(record: Record) -> str:
    if (stands := standing(record)) is None:
        return "How often the model is right could not be measured"
    metric = record.label(stands.model.metric, stands.model.at)
    if stands.baseline is None:
        return f"The model’s {metric} is {point(stands.model)}"
    rival = shortened(subject_label(record, stands.baseline.subject), 50)
    return f"The model {stands.verb} {rival} on {metric}"


def _result(record: Record) -> str:
    if (stands := standing(record)) is None:
        return ""
    metric = record.label(stands.model.metric, stands.model.at)
    rival = f", against {stands.theirs} for {subject_label(record, stands.baseline.subject)}" if stands.baseline else ""
    rankings = record.sections.performance.rankings
    size = counted(rankings.queries, "query", "queries") if rankings else f"{stands.model.n:,} {record.terms.cases}"
    return f"On {size} its {metric} is {estimate(stands.model)}{rival}."


def _title(record: Record, row: Measure) -> str:
    name, better = capital(record.label(row.metric, row.at)), record.metrics[row.metric].better
    return f"{name} ({better} is better)" if better else name


def _baselines_figure(record: Record) -> Figure | None:
    baselines, ours = record.sections.performance.baselines, key_measures(record)
    compared = {row.metric for row in record.comparisons}
    ours = [row for row in ours if row.metric in compared][:MOST_PANELS]
    if not (baselines and ours) or all(each.name in CONSTANT for each in baselines.baselines):
        return None
    rows = [
        ForestRow(
            capital(subject_label(record, subject)),
            [record.measure(row.metric, subject=subject, at=row.at) for row in ours],
            absent="not measured",
        )
        for subject in (MODEL, *(baseline.name for baseline in baselines.baselines))
    ]
    names = [record.label(row.metric, row.at) for row in ours]
    panels = [ForestPanel(_title(record, row), row.value) for row in ours]
    return Figure(
        Forest(rows, panels),
        f"The model and its baselines on the same {record.terms.cases}, with {level(record)} intervals. "
        "Dotted: the model’s result.",
        f"Dot plot of {listed(names)} for the model and each baseline. {standing_sentence(record)}",
    )
