"""How the model stands against its baselines."""

from dataclasses import dataclass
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
class Standing:
    """The headline measure, beside that of the strongest baseline."""

    model: Measure
    baseline: Measure | None = None
    reading: Reading = "unclear"

    @property
    def theirs(self) -> str:
        """The baseline's result, to as many digits as the model's."""
        return wording.number(self.baseline.value if self.baseline else None, wording.decimals_of(self.model))

    @property
    def verb(self) -> str:
        return VERBS.get(self.reading, "is not shown to beat")


def reading_of(record: Record, comparison: Comparison) -> Reading:
    if not (side := side_of(comparison)):
        return "unclear"
    better = record.metrics[comparison.metric].better
    if better is None:
        return "different"
    return "better" if (side > 0) == (better == "higher") else "worse"


def deciding_comparisons(record: Record) -> list[Comparison]:
    """One for each baseline: on the headline metric or, where the baseline lacks that, on the one it is judged by."""
    baselines = record.sections.performance.baselines
    judged_by = {baseline.name: baseline.judged_by for baseline in baselines.baselines} if baselines else {}
    deciding = [
        row for row in record.comparisons if row.metric == (judged_by.get(row.against) or record.study.headline)
    ]
    return [row for row in deciding if row.at == record.metrics[row.metric].at]


def standing(record: Record) -> Standing | None:
    """Against the baseline that the model does least well against."""

    def margin(row: Comparison) -> tuple[int, bool, float]:
        sign = -1 if record.metrics[row.metric].better == "lower" else 1
        is_headline = row.metric == record.study.headline
        return WORST_FIRST.index(reading_of(record, row)), not is_headline, sign * (row.difference or 0)

    closest = min((row for row in deciding_comparisons(record) if row.difference is not None), key=margin, default=None)
    if closest and (model := record.measure(closest.metric, at=closest.at)):
        baseline = record.measure(closest.metric, subject=closest.against, at=closest.at)
        return Standing(model, baseline, reading_of(record, closest))
    model = record.measure(record.study.headline)
    return Standing(model) if model and model.value is not None else None


def result_sentence(record: Record, measure: Measure) -> str:
    return f"The model’s {record.label(measure.metric, measure.at)} is {wording.estimate(measure)}."


def standing_sentence(record: Record) -> str:
    if (stands := standing(record)) is None:
        return ""
    if stands.baseline is None:
        return result_sentence(record, stands.model)
    metric, result = record.label(stands.model.metric, stands.model.at), wording.estimate(stands.model)
    rival = subject_label(record, stands.baseline.subject)
    return f"The model {stands.verb} {rival}: its {metric} is {result}, against {stands.theirs}."
