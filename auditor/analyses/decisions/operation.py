"""What the model would flag at other thresholds, and at the declared capacity."""

from typing import Any

import numpy as np

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.banding import banded, fewest_rows
from auditor.analyses.decisions.actions import ADVANTAGE, VALUE, as_written, is_valued
from auditor.analyses.measures import interval, measures
from auditor.analyses.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analyses.thresholds import FEWEST_IN_A_STEP, Flagged, flagged_at, thresholds_of
from auditor.record.record import Record
from auditor.record.rows import MODEL, Curve, Finding
from auditor.record.sections.decisions import EVERYBODY, AtCapacity, Operation
from auditor.stats.cases import Cases
from auditor.stats.metric import ANY, POSITIVE, UNIT, Bounds
from auditor.stats.metrics import binary
from auditor.stats.policies import cut_for_top
from auditor.stats.significance import EVIDENCE
from auditor.stats.sums import Sums
from auditor.study.baselines import baselines_of
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

AT_THE_THRESHOLD = ("recall", "precision", "selection_rate", "net_benefit")
BAND_REPLICATES = 300


@analysis("Thresholds and capacity")
def operation(study: Study) -> Evidence[Operation]:
    needs.task(study, "binary")
    needs.cases(study, "actual")
    cases, capacity = study.test.example.cases, study.card.decision.capacity
    metrics = study.task.measurable(cases, AT_THE_THRESHOLD)
    sums = study.test.tally(metrics)
    flagged = sums.measure(binary.selection_rate) if cases.has("predicted") else None
    found = Operation(
        flagged=interval(flagged) if flagged else None,
        p_at_capacity=flagged.p_value(capacity)[0] if flagged and capacity else None,
        capacity=_at_capacity(study, capacity) if capacity and cases.has("score") else None,
    )
    return Evidence(found, measures(sums, metrics, paired=metrics), _curves(study) if cases.has("score") else ())


def _thresholds(study: Study) -> np.ndarray:
    """Rising, from one that flags everybody. Each leaves enough cases above it, and the one in use is among them."""
    cases = study.test.sample(SEARCH_ROWS).cases
    steps, fewest = thresholds_of(cases), max(FEWEST_IN_A_STEP, fewest_rows(study.test))
    steps = steps[steps <= np.sort(cases.score)[-min(fewest, len(cases))]]
    in_use = study.task.threshold
    return steps if in_use is None else np.union1d(steps, [as_written(study) * in_use])


def _curve(sums: Sums, name: str, x: np.ndarray, y: np.ndarray, bounds: Bounds, **labels: Any) -> Curve:
    line = sums.estimate(y[: 1 + BAND_REPLICATES], pooled=True)
    ends = {"low": line.low.clip(*bounds).tolist(), "high": line.high.clip(*bounds).tolist()}
    return Curve.model_validate({"name": name, "x": x.tolist(), "y": line.value.tolist()} | ends | labels)


def _curves(study: Study) -> list[Curve]:
    thresholds = _thresholds(study)
    flagged = flagged_at(study.test, thresholds)
    if len(thresholds) < 2 or not (flagged.events[0].all() and flagged.others[0].all()):
        return []
    everyone, chosen = flagged.events + flagged.others, flagged.tp + flagged.fp
    recall, precision, share = flagged.tp / flagged.events, flagged.tp / chosen, chosen / everyone
    by_threshold = [("recall", "Recall", recall, UNIT), ("precision", "Precision", precision, UNIT)]
    by_threshold.append(("share", "Share flagged", share, UNIT))
    if is_valued(study):
        by_threshold.append(("value", "Value over acting on nobody", _gain(study, thresholds) / everyone, ANY))
    by_share = [("gains", "Gains", "Recall", recall, UNIT), ("lift", "Lift", "Lift", recall / share, POSITIVE)]
    x = as_written(study) * thresholds[1:]
    curves = [
        _curve(flagged.sums, f"threshold_{name}", x, y[:, 1:], bounds, title=label, x_label="Threshold", y_label=label)
        for name, label, y, bounds in by_threshold
    ]
    curves += [
        _curve(flagged.sums, name, share[0, ::-1], y[:, ::-1], bounds, title=title, x_label="Share flagged", y_label=of)
        for name, title, of, y, bounds in by_share
    ]
    return curves + (
        _decision_curves(study, thresholds, flagged) if study.test.example.cases.has("probability") else []
    )


def _gain(study: Study, thresholds: np.ndarray) -> np.ndarray:
    steps = study.test.tally([ADVANTAGE], banded(thresholds, lambda rows: rows.cases.score))[ADVANTAGE]
    return np.cumsum(steps[:, ::-1], axis=1)[:, ::-1][:, 1:]


def _decision_curves(study: Study, thresholds: np.ndarray, model: Flagged) -> list[Curve]:
    """Net benefit (Vickers and Elkin 2006). A baseline without probabilities keeps its decisions throughout."""
    inside = (thresholds > 0) & (thresholds < 1)
    x, everyone = thresholds[inside], model.events + model.others
    counts = {MODEL: (model.tp[:, inside], model.fp[:, inside]), EVERYBODY: (model.events, model.others)}
    for rival in (each for each in baselines_of(study) if not each.built_in):
        if (cases := rival.view(study.test.example)).has("probability"):
            counts[rival.name] = flagged_at(study.test, x, rival.view)[:2]
        elif cases.has("predicted"):
            sums = study.test.tally([binary.TP, binary.FP], view=rival.view)
            counts[rival.name] = sums[binary.TP], sums[binary.FP]
    axes = {"title": "Decision curve", "x_label": "Threshold", "y_label": "Net benefit"}
    return [
        _curve(model.sums, "decision_curve", x, (tp - fp * x / (1 - x)) / everyone, ANY, label=label, **axes)
        for label, (tp, fp) in counts.items()
    ]


def _at_capacity(study: Study, share: float) -> AtCapacity:
    """Cases that tie at the cut are each acted on in part."""
    (scores,) = study.test.cases_fold().distributions([binary.AUC.over])
    cut, of_ties = cut_for_top(scores, share * scores.weight.sum())

    def filled(rows: Rows) -> Cases:
        return rows.cases.replace(predicted=(rows.cases.score > cut) + of_ties * (rows.cases.score == cut))

    valued = [VALUE] if is_valued(study) else []
    sums = study.test.tally([binary.recall, binary.precision, binary.prevalence, *valued], view=filled)
    return AtCapacity(
        share=share,
        threshold=float(f"{as_written(study) * cut:.4g}"),
        recall=interval(sums.measure(binary.recall)),
        precision=interval(sums.measure(binary.precision)),
        lift=interval(sums.estimate(binary.precision(sums) / binary.prevalence(sums), POSITIVE)),
        value=interval(sums.measure(VALUE)) if valued else None,
    )


@check("over-capacity", "Can all the flagged cases be acted on?", reads=operation, limit=0.1)
def over_capacity(found: Operation, record: Record, limit: float) -> list[Finding]:
    """Compares the share of cases that is flagged with `decision.capacity`.

    The finding is medium when that share exceeds the capacity by more than the limit (by default, a tenth of it),
    and chance does not explain it. It is low where the threshold was assumed.
    """
    if (capacity := record.card.decision.capacity) is None:
        raise NotAssessed("No capacity is declared. Give `decision.capacity`.")
    if found.flagged is None:
        raise NotAssessed(needs.remedy("predicted"))
    if (found.flagged.value or 0) <= capacity * (1 + limit):
        return []
    if found.p_at_capacity is None or found.p_at_capacity >= EVIDENCE / 2:
        raise Inconclusive(f"More {record.terms.cases} are flagged than there is capacity for, but within chance.")
    fitting, cases = found.capacity, record.terms.cases
    return [
        Finding(
            severity="low" if record.study.threshold_assumed else "medium",
            title=f"The model flags {wording.percent(found.flagged.value)} of {cases}, and there is capacity for "
            f"{wording.percent(capacity)}",
            message=f"Of every 1,000 {cases}, {1000 * ((found.flagged.value or 0) - capacity):,.0f} are flagged and "
            "cannot be acted on. The recall and the value at this threshold will not be reached.",
            advice=f"Move the threshold to {wording.exact(fitting.threshold or 0)}, where recall is "
            f"{wording.estimate(fitting.recall)}, or add capacity."
            if fitting
            else "Add capacity, or say which of the flagged cases come first.",
        )
    ]
