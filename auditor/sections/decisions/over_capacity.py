"""What the model flags, against the declared capacity."""

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import interval, measures
from auditor.analysis.overall import overall_sums
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analysis.views import written_sign
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.decisions.actions import VALUE, is_valued
from auditor.sections.decisions.results import AtCapacity, Operation
from auditor.sections.decisions.threshold_curves import threshold_curves
from auditor.stats.cases import Cases
from auditor.stats.metric import POSITIVE
from auditor.stats.metrics import binary
from auditor.stats.policies import acted_on, cut_for_top
from auditor.study.rows import Rows
from auditor.study.study import Study

AT_THE_THRESHOLD = ("recall", "precision", "selection_rate", "net_benefit")


@analysis("decisions.operation", "Thresholds and capacity")
def operation(study: Study) -> Evidence[Operation]:
    needs.trait(study, study.traits.has_positive_class)
    needs.cases(study, "actual")
    cases, capacity = study.test.example.cases, study.card.decision.capacity
    metrics, sums = study.task.measurable(cases, AT_THE_THRESHOLD), overall_sums(study)
    flagged = sums.measure(binary.selection_rate) if cases.has("predicted") else None
    found = Operation(
        flagged=interval(flagged) if flagged else None,
        p_at_capacity=flagged.p_value(capacity)[0] if flagged and capacity else None,
        capacity=_at_capacity(study, capacity) if capacity and cases.has("score") else None,
    )
    curves = list(threshold_curves(study)) if cases.has("score") else []
    return Evidence(found, measures(sums, metrics, paired=metrics), curves)


def _at_capacity(study: Study, share: float) -> AtCapacity:
    (scores,) = study.test.cases_fold().distributions([binary.by_output])
    cut, of_ties = cut_for_top(scores, share * scores.weight.sum())

    def filled(rows: Rows) -> Cases:
        return rows.cases.replace(predicted=acted_on(rows.cases.score, cut, of_ties))

    valued = [VALUE] if is_valued(study) else []
    sums = study.test.tally([binary.recall, binary.precision, binary.prevalence, *valued], view=filled)
    return AtCapacity(
        share=share,
        threshold=float(f"{written_sign(study) * cut:.4g}"),
        recall=interval(sums.measure(binary.recall)),
        precision=interval(sums.measure(binary.precision)),
        lift=interval(sums.estimate(binary.precision(sums) / binary.prevalence(sums), POSITIVE)),
        value=interval(sums.measure(VALUE)) if valued else None,
    )


@check("over-capacity", "Can all the flagged cases be acted on?", reads=operation, limit=0.1)
def over_capacity(found: Operation, record: Record, limit: float) -> list[Finding]:
    """Compares the share of cases that is flagged with `decision.capacity`.

    The finding is medium when that share exceeds the capacity by more than the limit (by default, a tenth of it),
    and exceeds the capacity at the audit's confidence level. It is low where the threshold was assumed.
    """
    if (capacity := record.card.decision.capacity) is None:
        raise NotAssessed("No capacity is declared. Give `decision.capacity`.")
    if found.flagged is None:
        raise NotAssessed(needs.remedy("predicted"))
    if (share := found.flagged.value) is None:
        raise Inconclusive("The share that is flagged could not be estimated.")
    if share <= capacity * (1 + limit):
        return []
    if found.p_at_capacity is None or found.p_at_capacity >= 1 - record.provenance.confidence:
        raise Inconclusive(f"More {record.terms.cases} are flagged than there is capacity for, but within chance.")
    cases, advice = record.terms.cases, "Add capacity, or say which of the flagged cases come first."
    if fitting := found.capacity:
        threshold, recall = wording.exact(fitting.threshold or 0), wording.estimate(fitting.recall)
        advice = f"Move the threshold to {threshold}, where recall is {recall}, or add capacity."
    return [
        Finding(
            severity="low" if record.study.threshold_assumed else "medium",
            title=f"The model flags {wording.percent(found.flagged.value)} of {cases}, and there is capacity for "
            f"{wording.percent(capacity)}",
            message=f"Of every 1,000 {cases}, {1000 * (share - capacity):,.0f} are flagged and "
            "cannot be acted on. The recall and the value at this threshold will not be reached.",
            advice=advice,
        )
    ]
