"""The model's operating point against the declared capacity, and its curves across thresholds."""

from collections.abc import Iterator

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import min_disclosable_rows
from auditor.analysis.curves import (
    MIN_CASES_PER_STEP,
    CurveFamily,
    ThresholdCounts,
    counts_at_thresholds,
    thresholds_of,
)
from auditor.analysis.measures import interval, measures
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analysis.scored_sets import overall_sums
from auditor.analysis.views import original_score_sign
from auditor.record.record import Record
from auditor.record.rows import MODEL, Curve, Finding
from auditor.sections.decisions.results import EVERYBODY, AtCapacity, DecisionTag, Operation
from auditor.sections.decisions.strategies import ADVANTAGE, VALUE, is_valued
from auditor.sections.decisions.thresholds import OVER_CAPACITY_LIMIT
from auditor.stats.binning import reverse_cumsum
from auditor.stats.cases import Cases
from auditor.stats.decision_rules import fractional_decisions, top_weight_threshold
from auditor.stats.estimates import Estimates
from auditor.stats.metric import POSITIVE, UNBOUNDED_RANGE, UNIT, Bounds
from auditor.stats.metrics import binary
from auditor.study.baselines import baselines_of
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.rows import Rows
from auditor.study.study import Study

OPERATING_METRICS = ("recall", "precision", "selection_rate", "net_benefit")

BAND_REPLICATES = 300
GAINS = CurveFamily("gains", "Gains", "Share flagged", "Recall")
LIFT = CurveFamily("lift", "Lift", "Share flagged", "Lift")
DECISION_CURVE = CurveFamily("decision_curve", "Decision curve", "Threshold", "Net benefit")


@analysis("decisions.operation", "Thresholds and capacity")
def operation(study: Study) -> Evidence[Operation]:
    needs.trait(study, study.traits.has_positive_class)
    needs.cases(study, "actual")
    cases, capacity = study.test.example.cases, study.card.decision.capacity
    metrics, sums = study.task.measurable(cases, OPERATING_METRICS), overall_sums(study)
    flagged = sums.measure(binary.selection_rate) if cases.has("predicted") else None
    found = Operation(
        flagged=interval(flagged) if flagged else None,
        p_at_capacity=flagged.p_value(capacity)[0] if flagged and capacity else None,
        capacity=_at_capacity(study, capacity) if capacity and cases.has("score") else None,
    )
    curves = list(_threshold_curves(study)) if cases.has("score") else []
    return Evidence(found, measures(sums, metrics, paired=metrics), curves)


def _at_capacity(study: Study, share: float) -> AtCapacity:
    """Measure the decisions that flag exactly this share of the cases, the highest scores first."""
    (scores,) = study.test.map_reduce().distributions([binary.by_output])
    cut, of_ties = top_weight_threshold(scores, share * scores.weight.sum())

    def filled(rows: Rows) -> Cases:
        return rows.cases.replace(predicted=fractional_decisions(rows.cases.score, cut, of_ties))

    valued = [VALUE] if is_valued(study) else []
    sums = study.test.tally([binary.recall, binary.precision, binary.prevalence, *valued], view=filled)
    return AtCapacity(
        share=share,
        threshold=float(f"{original_score_sign(study) * cut:.4g}"),
        recall=interval(sums.measure(binary.recall)),
        precision=interval(sums.measure(binary.precision)),
        lift=interval(sums.estimate(binary.precision(sums) / binary.prevalence(sums), POSITIVE)),
        value=interval(sums.measure(VALUE)) if valued else None,
    )


@check(
    "over-capacity",
    "Can all the flagged cases be acted on?",
    reads=operation,
    limit=OVER_CAPACITY_LIMIT,
    tags=[DecisionTag.CAPACITY],
)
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
    if (fitting := found.capacity) and fitting.threshold is not None:
        threshold, recall = wording.exact(fitting.threshold), wording.estimate(fitting.recall)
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


def _threshold_grid(study: Study) -> np.ndarray:
    """Return rising thresholds, from -inf. Each has enough cases above it, and the one in use is included."""
    cases = study.test.sample(SEARCH_ROWS).cases
    steps, fewest = thresholds_of(cases), min_disclosable_rows(study.test, MIN_CASES_PER_STEP)
    steps = steps[steps <= np.sort(cases.score)[-min(fewest, len(cases))]]
    in_use = study.task.threshold
    return steps if in_use is None else np.union1d(steps, [original_score_sign(study) * in_use])


def _band(flagged: ThresholdCounts, y: np.ndarray) -> Estimates:
    return flagged.sums.estimate(y[: 1 + BAND_REPLICATES], pooled=True)


def _threshold_curves(study: Study) -> Iterator[Curve]:
    """Yield recall, precision, share flagged and value by threshold, then gains, lift and decision curves."""
    thresholds = _threshold_grid(study)
    flagged = counts_at_thresholds(study.test, thresholds, also=[ADVANTAGE] if is_valued(study) else [])
    if len(thresholds) < 2 or not flagged.has_both_outcomes:
        return
    everyone, chosen = flagged.events + flagged.others, flagged.tp + flagged.fp
    recall, precision, share = flagged.tp / flagged.events, flagged.tp / chosen, chosen / everyone

    def by_threshold(name: str, label: str, y: np.ndarray, bounds: Bounds = UNIT) -> Curve:
        plot = CurveFamily(f"threshold_{name}", label, "Threshold", label)
        return plot.band(original_score_sign(study) * thresholds[1:], _band(flagged, y[:, 1:]), bounds)

    yield by_threshold("recall", "Recall", recall)
    yield by_threshold("precision", "Precision", precision)
    yield by_threshold("share", "Share flagged", share)
    if is_valued(study):
        advantage = reverse_cumsum(flagged.sums[ADVANTAGE])[:, 1:]
        yield by_threshold("value", "Value over acting on nobody", advantage / everyone, UNBOUNDED_RANGE)
    yield GAINS.band(share[0, ::-1], _band(flagged, recall[:, ::-1]), UNIT)
    yield LIFT.band(share[0, ::-1], _band(flagged, (recall / share)[:, ::-1]), POSITIVE)
    if study.test.example.cases.has("probability"):
        yield from _decision_curves(study, thresholds, flagged)


def _decision_curves(study: Study, thresholds: np.ndarray, model: ThresholdCounts) -> list[Curve]:
    """Return net benefit (Vickers and Elkin 2006). A baseline without probabilities keeps its decisions."""
    inside = (thresholds > 0) & (thresholds < 1)
    x, everyone = thresholds[inside], model.events + model.others
    counts = {MODEL: (model.tp[:, inside], model.fp[:, inside]), EVERYBODY: (model.events, model.others)}
    for rival in (each for each in baselines_of(study) if not each.built_in):
        if (cases := rival.view(study.test.example)).has("probability"):
            theirs = counts_at_thresholds(study.test, x, rival.view)
            counts[rival.name] = theirs.tp, theirs.fp
        elif cases.has("predicted"):
            sums = study.test.tally([binary.TP, binary.FP], view=rival.view)
            counts[rival.name] = sums[binary.TP], sums[binary.FP]
    benefits = {label: (tp - fp * x / (1 - x)) / everyone for label, (tp, fp) in counts.items()}
    return [DECISION_CURVE.band(x, _band(model, y), label=label) for label, y in benefits.items()]
