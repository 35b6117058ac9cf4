"""Summarises the model's comparisons with its baselines."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Literal

from auditor import wording
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.record.rows import Comparison, Measure
from auditor.report.phrases import subject_label

Reading = Literal["better", "worse", "unclear", "different"]
WORST_FIRST = ("worse", "unclear", "different", "better")
VERBS = {"better": "beats", "worse": "does worse than"}


@dataclass(frozen=True)
class BaselineSummary:
    """The model's headline measure and that of the strongest baseline, with the outcome of their comparison."""

    model: Measure
    baseline: Measure | None = None
    reading: Reading = "unclear"

    @property
    def theirs(self) -> str:
        """The baseline's value, formatted to as many decimals as the model's."""
        return wording.amount(self.baseline.value if self.baseline else None, wording.decimals_of(self.model))

    @property
    def verb(self) -> str:
        return VERBS.get(self.reading, "is not shown to beat")


def comparison_outcome(record: Record, comparison: Comparison) -> Reading:
    """Return whether the model is significantly better or worse than the baseline, or only different."""
    if not (side := side_of(comparison)):
        return "unclear"
    if not (sign := record.metrics[comparison.metric].sign):
        return "different"
    return "better" if side * sign > 0 else "worse"


def deciding_comparisons(record: Record) -> list[Comparison]:
    """Return one comparison per baseline: on its `judged_by` metric, by default the headline metric."""
    baselines = record.sections.performance.baselines
    judged_by = {baseline.name: baseline.judged_by for baseline in baselines.baselines} if baselines else {}
    deciding = [
        row for row in record.comparisons if row.metric == (judged_by.get(row.against) or record.study.headline)
    ]
    return [row for row in deciding if row.at == record.metrics[row.metric].at]


def baseline_summary(record: Record) -> BaselineSummary | None:
    """Return the least favourable baseline comparison, or the headline measure alone if there is none."""
    margins = [
        (_margin(record, row, row.difference), row)
        for row in deciding_comparisons(record)
        if row.difference is not None
    ]
    closest = min(margins, key=itemgetter(0))[1] if margins else None
    if closest and (model := record.measure(closest.metric, at=closest.at)):
        baseline = record.measure(closest.metric, subject=closest.against, at=closest.at)
        return BaselineSummary(model, baseline, comparison_outcome(record, closest))
    model = record.measure(record.study.headline)
    return BaselineSummary(model) if model and model.value is not None else None


def _margin(record: Record, row: Comparison, difference: float) -> tuple[int, bool, float]:
    """Return a sort key that puts the model's least favourable comparison first."""
    lead = -difference if record.metrics[row.metric].sign < 0 else difference
    return WORST_FIRST.index(comparison_outcome(record, row)), row.metric != record.study.headline, lead


def result_sentence(record: Record, measure: Measure) -> str:
    return f"The model’s {record.label(measure.metric, measure.at)} is {wording.estimate(measure)}."


def baseline_sentence(record: Record) -> str:
    """Return a sentence on the model against its strongest baseline, or "" if it was not measured."""
    if (summary := baseline_summary(record)) is None:
        return ""
    if summary.baseline is None:
        return result_sentence(record, summary.model)
    metric, result = record.label(summary.model.metric, summary.model.at), wording.estimate(summary.model)
    baseline_label = subject_label(record, summary.baseline.subject)
    return f"The model {summary.verb} {baseline_label}: its {metric} is {result}, against {summary.theirs}."
