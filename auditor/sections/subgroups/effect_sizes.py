"""How groups are compared: on which metrics, by what effect size, in which direction, and with what power.

All effect sizes are on the scale of a gap in ROC AUC, so that one limit serves every metric.
"""

import numpy as np

from auditor.analysis.banding import largest_groups
from auditor.analysis.impact import MIN_REFERENCE_SHARE
from auditor.sections.subgroups.groupings import groupings, has_label, is_sensitive, pooled_sums
from auditor.sections.subgroups.results import UnderpoweredGroup
from auditor.sections.subgroups.search import GroupContrast
from auditor.sections.subgroups.thresholds import (
    MAX_HALF_WIDTH,
    MAX_UNSETTLED_SHARE,
    MIN_CASES,
    RATE_SCALE,
    RELATIVE_SCALE,
)
from auditor.stats.contrasts import pool_all
from auditor.stats.metric import POSITIVE, ROWS, Metric, Term
from auditor.stats.metrics import binary, multiclass
from auditor.stats.significance import rows_for_half_width
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.study import Study
from auditor.tasks.traits import Criterion

RATES = ("recall", "fpr", "precision", "selection_rate")
SELECTION = ("selection_rate", "exposure")
# Whether a metric rises (1) or falls (-1) as a group is flagged, or scored, more freely.
LENIENCY = {"recall": 1, "fpr": 1, "selection_rate": 1, "mean_prediction": 1, "predicted_rate": 1, "precision": -1}
MAX_LISTED = 50  # underpowered groups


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
    elif metric.bounds == POSITIVE or metric.name == "predicted_rate":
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


def blocks_pass(study: Study, grouping: Grouping, unsettled: np.ndarray) -> bool:
    """Return whether the `unsettled` groups keep their column from passing.

    They do if fewer than two other groups remain, if they hold most rows, or if one is a sizeable sensitive group.
    """
    shares = grouping.rows / grouping.rows.sum()
    is_sizeable = has_label(grouping) & (shares >= MIN_REFERENCE_SHARE) & is_sensitive(study, grouping)
    return bool(
        (~unsettled).sum() < 2 or shares[unsettled].sum() > MAX_UNSETTLED_SHARE or (unsettled & is_sizeable).any()
    )


def underpowered_groups(study: Study, metric: Metric, limit: float) -> tuple[list[UnderpoweredGroup], int, list[str]]:
    """Return the largest groups whose intervals are too wide, how many there are, and the columns that they block."""
    widest = MAX_HALF_WIDTH * limit

    def half_width(sums: ResampledSums) -> np.ndarray:
        found = sums.measure(metric)
        return effect_size(study, metric, found.reach, found.value)

    listed, count, columns = [], 0, list[str]()
    for grouping in groupings(study):
        sums = pooled_sums(study, grouping)
        whole = half_width(pool_all(sums))[0]
        # A withheld group's own spread must not show, so it is taken to be like the whole set's.
        by_size = whole * np.sqrt(len(study.test) / grouping.rows)
        own = np.where(grouping.disclosure == Disclosure.SHOWN, half_width(sums), by_size)
        too_wide = ~(own <= widest) | grouping.is_too_small
        count += int(too_wide.sum())
        if len(grouping.columns) == 1 and blocks_pass(study, grouping, too_wide):
            columns += grouping.columns
        for index in largest_groups(grouping, MAX_LISTED, too_wide):
            rows = int(grouping.rows[index])
            needed = rows_for_half_width(rows, np.fmax(own[index], by_size[index]), widest)
            if np.isnan(own[index]) and by_size[index] <= widest:  # it lacks outcomes, and not cases
                needed = None
            listed.append(
                UnderpoweredGroup(group=grouping.groups[index], rows=rows, needed=needed and max(needed, rows + 1))
            )
    listed.sort(key=lambda each: (len(each.group), -each.rows))
    return listed[:MAX_LISTED], count, columns
