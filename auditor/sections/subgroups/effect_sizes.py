"""The metrics on which groups are compared, the effect size of a gap in each, and which direction is worse.

All effect sizes are on the scale of a gap in ROC AUC, so that one limit serves every metric.
"""

import numpy as np

from auditor.sections.subgroups.search import GroupContrast
from auditor.sections.subgroups.thresholds import MIN_CASES, RATE_SCALE, RELATIVE_SCALE
from auditor.stats.metric import POSITIVE, ROWS, Metric, Term
from auditor.stats.metrics import binary, multiclass
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.memoize import memoize
from auditor.study.study import Study
from auditor.tasks.traits import Criterion

RATES = ("recall", "fpr", "precision", "selection_rate")
SELECTION = ("selection_rate", "exposure")
# Whether a metric rises (1) or falls (-1) as a group is flagged, or scored, more freely.
LENIENCY = {"recall": 1, "fpr": 1, "selection_rate": 1, "mean_prediction": 1, "precision": -1}


def criteria_of(study: Study) -> dict[Criterion, list[Metric]]:
    """Return the criteria that the test set has the input for, with their metrics."""
    cases, named = study.test.example.cases, study.traits.group_metrics.criteria
    found = {criterion: study.task.measurable(cases, names) for criterion, names in named.items()}
    return {criterion: metrics for criterion, metrics in found.items() if len(metrics) == len(named[criterion])}


def favourable_side(study: Study) -> str | None:
    """Return `decision.favourable`, for a task whose output has a high and a low end that people can want."""
    return study.card.decision.favourable if study.traits.scores_individuals else None


def worse_sign(study: Study, metric: Metric) -> int:
    """Return the sign of a gap that leaves a group worse off: 1 or -1, and 0 if unknown."""
    favourable = favourable_side(study)
    if favourable and metric.name in LENIENCY:
        return LENIENCY[metric.name] * (1 if favourable == "negative" else -1)
    return -1 if metric.name == "exposure" else -metric.sign


@np.errstate(all="ignore")
def effect_size(study: Study, metric: Metric, gap: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the unsigned effect size, at most 1, of a gap from the value `other`."""

    def relative(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.abs(gap) / np.maximum(np.minimum(first, second), 0) / RELATIVE_SCALE

    if metric.name in SELECTION:  # the four-fifths rule, for whichever decision is the rarer
        size = np.fmax.reduce(
            [np.abs(gap) / RATE_SCALE, relative(other, other + gap), relative(1 - other, 1 - other - gap)]
        )
    elif metric.name in RATES:
        size = np.abs(gap) / RATE_SCALE
    elif metric.bounds == POSITIVE:
        size = relative(other, other + gap)
    elif metric.in_outcome_units:
        size = np.abs(gap) / _prediction_sd(study) / RELATIVE_SCALE
    else:
        size = np.abs(gap)
    return np.minimum(size, 1)


@memoize
def _prediction_sd(study: Study) -> float:
    return float(study.task.signal(study.test.sample(SEARCH_ROWS).cases).std())


def class_terms(study: Study, term: Term) -> tuple[Term, ...]:
    """Return a binary term for each class against the rest."""
    return tuple(multiclass.term_of_class(term, index) for index in range(len(study.task.classes)))


def class_totals(study: Study, sums: ResampledSums, term: Term) -> np.ndarray:
    """Return a binary term's sums by class, replicate and group."""
    return np.array([sums[each] for each in class_terms(study, term)])


def contrast_of(study: Study, metric: Metric, worse: int) -> GroupContrast:
    """Return the contrast for a metric. Shares get the pooled variance of a two-proportion z-test."""
    is_macro = study.traits.has_output_per_class and metric.name != "accuracy"
    # Each class weighs alike in the mean, so the scarcest decides. A class's precision rests on its predictions.
    counted = (binary.EVENTS, binary.FLAGGED) if metric.name == "precision" else (binary.EVENTS,)

    def can_judge(sums: ResampledSums) -> np.ndarray:
        count = sums.count(metric)
        if is_macro:  # a mean over other classes is another metric
            classes = np.concatenate([class_totals(study, sums, term)[:, 0] for term in counted])
            count = classes[classes.any(axis=1)].min(axis=0, initial=np.inf) * sums.rows / sums[ROWS][0]
        return count >= MIN_CASES

    def pooled_variance(sums: ResampledSums, others: ResampledSums) -> np.ndarray:
        common = metric(sums + others)[0]
        return common * (1 - common) * (1 / sums.count(metric) + 1 / others.count(metric))

    return GroupContrast(
        metric,
        worse,
        size=lambda gap, sums, others: effect_size(study, metric, gap, others.measure(metric).value),
        can_judge=can_judge,
        null_variance=pooled_variance if metric.is_share else None,
        also_reads=tuple(each for term in counted for each in class_terms(study, term)) if is_macro else (),
    )


def searched_metrics(study: Study) -> list[Metric]:
    """Return the metrics on which every group is compared with the rest, the measure of performance first."""
    cases = study.test.example.cases
    performance = study.task.measurable(cases, study.traits.group_metrics.performance)
    others = study.task.measurable(cases, study.traits.group_metrics.also_compared)
    return list(dict.fromkeys([*(performance or filter(None, [study.headline])), *others]))
