"""Paired comparisons of the model with its baselines, and the check that it beats them all."""

from typing import Literal, NamedTuple

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import are_independent, describe_size_needed, measures
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analysis.scored_sets import overall_sums
from auditor.record.record import Record
from auditor.record.rows import MODEL, Basis, Comparison, Finding, Measure
from auditor.record.tags import Tag
from auditor.sections.performance.results import BaselineFacts, Baselines
from auditor.stats.estimates import difference
from auditor.stats.metric import Metric
from auditor.stats.significance import delong, mcnemar, rows_for_half_width
from auditor.stats.sums import ResampledSums
from auditor.study.baselines import BaselinePredictor, baselines_of
from auditor.study.rows import Rows
from auditor.study.study import Study


@analysis("performance.baselines", "Comparison with baselines")
def baselines(study: Study) -> Evidence[Baselines]:
    """Measure each baseline, and its paired difference from the model on every metric that they share."""
    if not (rivals := baselines_of(study)):
        raise NotAssessed(needs.remedy("actual"))
    facts: list[BaselineFacts] = []
    rows: list[Measure] = []
    comparisons: list[Comparison] = []
    for rival in rivals:
        metrics = study.task.measurable(rival.view(study.test.example))
        sums = study.test.tally(metrics, view=rival.view)
        rows += measures(sums, metrics, paired=study.key_metrics, subject=rival.name)
        shared = [metric for metric in metrics if metric.better and not metric.lacks(study.test.example.cases)]
        comparisons += [_compare(study, rival, sums, metric) for metric in shared]
        # Where either has no deviance, since it predicts zero somewhere, the next metric judges.
        names = [name for name in study.task.headlines if study.task.metric(name) in shared]
        both = (sums, overall_sums(study))
        defined = [each.name for each in shared if not np.isnan([own.measure(each).value[0] for own in both]).any()]
        judged_by = min(names, key=lambda name: name not in defined, default=None)
        described = {"name": rival.name, "label": rival.label, "description": rival.description}
        facts.append(BaselineFacts(**described, built_in=rival.built_in, judged_by=judged_by))
    return Evidence(Baselines(baselines=facts), rows, comparisons=comparisons)


def _compare(study: Study, rival: BaselinePredictor, sums: ResampledSums, metric: Metric) -> Comparison:
    """Test the difference by DeLong or McNemar where cases are independent and unweighted, else by the bootstrap."""
    gap = difference(overall_sums(study).measure(metric), sums.measure(metric))
    test: Literal["delong", "mcnemar", "bootstrap"] = "bootstrap"
    p_value = gap.p_value()[0]
    independent = are_independent(study)
    if independent and metric.name == "roc_auc" and study.traits.has_positive_class:
        both = study.test.map_reduce(view=lambda rows: rows.cases.with_extra(rival=rival.view(rows).score))
        gap = delong(both, study.card.evaluation.confidence)
        test, p_value = "delong", gap.p_value()[0]
    elif independent and metric.name == "accuracy":
        only_model, only_rival, split_ties = study.test.fold(lambda rows: _discordant_counts(rows, rival))
        if not split_ties:
            test, p_value = "mcnemar", mcnemar(only_model, only_rival)
    ends = {"difference": gap.value[0], "low": gap.low[0], "high": gap.high[0], "p_value": p_value}
    return Comparison(against=rival.name, metric=metric.name, at=metric.at, test=test, **ends)


def _discordant_counts(rows: Rows, rival: BaselinePredictor) -> tuple[int, int, int]:
    """Count the cases that only the model gets right, only the baseline does, and the baseline flags in part."""
    theirs = rival.view(rows).predicted
    model_right, rival_right = rows.cases.predicted == rows.cases.actual, theirs == rows.cases.actual
    only_model, only_rival = model_right & ~rival_right, rival_right & ~model_right
    return int(only_model.sum()), int(only_rival.sum()), int((theirs != np.round(theirs)).sum())


class BaselineGain(NamedTuple):
    """The model's gain over one baseline, with its confidence bounds. It is positive where the model is better."""

    baseline: BaselineFacts
    ours: Measure
    theirs: Measure
    value: float
    low: float
    high: float


@check(
    "no-better-than-baseline",
    "Does the model beat its baselines?",
    reads=baselines,
    tags=[Tag.BASELINE, Tag.POOR_FIT],
    enforces="baselines",
)
def no_better_than_baseline(found: Baselines, record: Record, limit: None) -> list[Finding]:
    """Compares the model with each baseline on the task's headline metric, on the same cases.

    The burden is on the model. The finding is medium when the interval of its gain over the best baseline includes
    zero, and high when the whole interval says that it is worse. Accuracy is never the headline: predicting the
    commoner outcome already scores well on it.
    """
    needs.outcomes(record)
    gains = [gain for baseline in found.baselines if (gain := _gain_over(record, baseline))]
    if not gains:
        raise Inconclusive("No difference could be estimated. The test set needs more cases of every outcome.")
    if not (unbeaten := [gain for gain in gains if gain.low <= 0]):
        return []
    best = min(unbeaten, key=lambda gain: (gain.high >= 0, gain.value))
    is_binary = record.traits.has_positive_class
    chance = next((each for each in unbeaten if each.baseline.built_in and each.high < 0), None)
    if chance and (chance.baseline.name == "random" or (is_binary and chance.ours.metric == "roc_auc")):
        best, finding = chance, _inverted_finding(record, chance)
    else:
        finding = _finding(record, best)
    return [finding.model_copy(update={"basis": [Basis(metric=best.ours.metric, at=best.ours.at)]})]


def _gain_over(record: Record, baseline: BaselineFacts) -> BaselineGain | None:
    """Return the gain on the metric that this baseline is judged by, or None if it could not be estimated."""
    for row in record.comparisons:
        if (row.against, row.metric) == (baseline.name, baseline.judged_by):
            ours, theirs = (record.measure(row.metric, at=row.at, subject=name) for name in (MODEL, baseline.name))
            if ours and theirs and row.difference is not None and row.low is not None and row.high is not None:
                sign = record.metrics[row.metric].sign
                low, high = sorted((sign * row.low, sign * row.high))
                return BaselineGain(baseline, ours, theirs, sign * row.difference, low, high)
    return None


def _finding(record: Record, gain: BaselineGain) -> Finding:
    rival, ours = gain.baseline.label, gain.ours
    seen = (
        f"On {record.cases(ours.n)} its {record.label(ours.metric, ours.at)} is {wording.estimate(ours)}, against "
        f"{wording.estimate(gain.theirs)} for {rival}."
    )
    if gain.high < 0:
        return Finding(
            severity="high",
            title=f"The model does worse than {rival}",
            message=f"{seen} The difference is more than chance explains.",
            advice=f"Prefer {rival} until a model beats it.",
        )
    needed = rows_for_half_width(ours.n, gain.value - gain.low, gain.value)
    more = f" About {describe_size_needed(record, needed)} would show the gain, if it is real." if needed else ""
    return Finding(
        severity="medium",
        title=f"The model is not shown to beat {rival}",
        message=f"{seen} A difference of this size can arise by chance.",
        advice=f"Do not count on a gain over {rival}.{more}",
    )


def _inverted_finding(record: Record, chance: BaselineGain) -> Finding:
    """Return the finding for a model that ranks worse than chance, which suggests an inverted score."""
    ours, is_binary = chance.ours, record.traits.has_positive_class
    return Finding(
        severity="high",
        title=f"The model ranks {record.terms.cases} backwards",
        message=f"Its {record.label(ours.metric, ours.at)} is {wording.estimate(ours)}, below the "
        f"{wording.point(chance.theirs)} of chance. The scores were taken as they are.",
        advice="If a low score should come first, as with a credit score or a rank, name it under `columns.score` and "
        "set `columns.score_direction: lower`." + " Otherwise check `columns.positive`." * is_binary,
        about="direction",
    )
