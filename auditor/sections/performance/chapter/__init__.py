"""The performance chapter: the model against its baselines and claims, around the details that suit its outputs."""

from itertools import zip_longest

from auditor.record.record import Record
from auditor.record.rows import MODEL, Measure
from auditor.record.tags import Tag
from auditor.report.baseline_comparison import (
    baseline_sentence,
    baseline_summary,
    comparison_outcome,
    deciding_comparisons,
)
from auditor.report.chapter import Chapter
from auditor.report.charts import Figure, Forest, ForestPanel, ForestRow
from auditor.report.overview import key_measures
from auditor.report.phrases import level, subject_label
from auditor.sections.performance.chapter import amounts, rates, scores
from auditor.sections.performance.results import Claim, PerformanceTag
from auditor.wording import capital, counted, estimate, listed, paragraph, point

TEST_NAMES = {"delong": "DeLong", "mcnemar": "McNemar", "bootstrap": "resampling"}
MAX_PANELS = 3
TRIVIAL_BASELINES = ("majority", "mean", "random")  # against one of these alone, a figure adds nothing to the table


def compose(record: Record) -> Chapter | None:
    results, measures = record.sections.performance, [row for row in record.measures if _is_overall(row)]
    if results.overall is None or not measures:
        return None
    (heading, lead), details = _heading_and_lead(record), _details(record)
    half = (len(measures) + 1) // 2
    return Chapter(
        heading=heading,
        lead=paragraph(lead, details.lead),
        figures={"baselines": _baselines_figure(record), **details.figures},
        values={
            "results": results,
            "measure_pairs": list(zip_longest(measures[:half], measures[half:])),
            "reasons": _by_reason(record, measures),
            "baselines": results.baselines.baselines if results.baselines else [],
            "baseline_codes": record.codes_tagged(Tag.BASELINE),
            "comparisons": [(row, comparison_outcome(record, row)) for row in deciding_comparisons(record)],
            "tests": TEST_NAMES,
            "claims": [(each, _is_slight(record, each)) for each in results.claims.claims] if results.claims else [],
            "claim_codes": record.codes_tagged(PerformanceTag.CLAIMS),
            **details.values,
        },
        exhibits=details.exhibits,
    )


def _details(record: Record) -> Chapter:
    """Return the part that depends on the kind of output. It has no heading, and its values name its `template`."""
    traits = record.traits
    if traits.has_positive_class:
        return scores.binary_details(record)
    if traits.has_output_per_class:
        return scores.multiclass_details(record)
    if traits.has_lists:
        return scores.ranking_details(record)
    if traits.has_rates:
        return rates.rate_details(record)
    if traits.has_series:
        return amounts.forecast_details(record)
    return amounts.regression_details(record) if traits.predicts_amounts else Chapter("", "", values={"template": None})


def _is_slight(record: Record, claim: Claim) -> bool:
    """Return whether a claim is overstated, but by too little to raise a finding."""
    flagged = [finding.about for finding in record.findings_tagged(PerformanceTag.CLAIMS)]
    return claim.status == "overstated" and claim.metric not in flagged


def _by_reason(record: Record, measures: list[Measure]) -> dict[str, list[str]]:
    """Return the labels of the measures that are missing or rounded, by the reason for it."""
    labels: dict[str, list[str]] = {}
    for row in measures:
        if row.reason:
            labels.setdefault(row.reason, []).append(record.label(row.metric, row.at))
    return labels


def _is_overall(row: Measure) -> bool:
    """Return whether a measure belongs in this chapter. Net benefit is left to the decisions chapter."""
    return row.is_plain and not row.group and row.metric != "net_benefit"


def _heading_and_lead(record: Record) -> tuple[str, str]:
    if (summary := baseline_summary(record)) is None:
        return "How often the model is right could not be measured", ""
    ours, rankings = summary.model, record.sections.performance.rankings
    metric = record.label(ours.metric, ours.at)
    size = counted(rankings.queries, "query", "queries") if rankings else record.cases(ours.n)
    seen = f"On {size} its {metric} is {estimate(ours)}"
    gini = record.measure("gini") if ours.metric == "roc_auc" else None
    also = f" Its Gini coefficient, on which chance is 0, is {point(gini)}." if gini and gini.value is not None else ""
    if summary.baseline is None:
        return f"The model’s {metric} is {point(ours)}", f"{seen}.{also}"
    rival = subject_label(record, summary.baseline.subject)
    heading = f"The model {summary.verb} {rival} on {metric}"
    return heading, f"{seen}, against {summary.theirs} for {rival}.{also}"


def _panel_title(record: Record, row: Measure) -> str:
    name, better = capital(record.label(row.metric, row.at)), record.metrics[row.metric].better
    return f"{name} ({better} is better)" if better else name


def _baselines_figure(record: Record) -> Figure | None:
    baselines, ours = record.sections.performance.baselines, key_measures(record)
    compared = {row.metric for row in record.comparisons}
    ours = [row for row in ours if row.metric in compared][:MAX_PANELS]
    if not (baselines and ours) or all(each.name in TRIVIAL_BASELINES for each in baselines.baselines):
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
    panels = [ForestPanel(_panel_title(record, row), row.value) for row in ours]
    return Figure(
        Forest(rows, panels),
        f"The model and its baselines on the same {record.terms.cases}, with {level(record)} intervals. "
        "Dotted: the model’s result.",
        f"Dot plot of {listed(names)} for the model and each baseline. {baseline_sentence(record)}",
    )
