"""What other thresholds would do for each group: curves across thresholds, and the effects of two remedies.

The remedies are a threshold for each group and a recalibration for each group. Each is fitted on one half of a sample
and evaluated on the other. Nothing is applied to the model.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from auditor.analysis import needs
from auditor.analysis.banding import positions_among
from auditor.analysis.curves import CurveFamily, reliability_curves
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotAssessed, analysis
from auditor.analysis.views import original_score_sign
from auditor.record.base import Group
from auditor.record.rows import Curve
from auditor.sections.subgroups.groupings import grouped_columns, pooled_sums
from auditor.sections.subgroups.results import GroupRemedy, Remedies, RemedyEffect
from auditor.sections.subgroups.subgroup_gap import find_gaps
from auditor.stats.binning import bin_of, crosstab, reverse_cumsum
from auditor.stats.cases import Cases
from auditor.stats.distribution import Distribution
from auditor.stats.estimates import difference
from auditor.stats.fitted import calibration_intercept, log_odds
from auditor.stats.metric import ROWS
from auditor.stats.metrics.binary import EVENTS, NON_EVENTS
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.rows import Grouper, Rows
from auditor.study.study import Study

STEPS = 20
MIN_BAND_ROWS = 30
LABELS = {"recall": "Recall", "fpr": "False-positive rate", "precision": "Precision", "selection_rate": "Share flagged"}
MAX_COLUMNS = 3
MAX_GROUPS = 6
MIN_PER_OUTCOME = 40  # fewer would trace single cases, and leave too few to choose a threshold on
REMEDY_METRICS = ("recall", "fpr", "precision", "selection_rate", "observed_expected", "expected_value")


@analysis("subgroups.group_curves", "Groups across thresholds")
def group_curves(study: Study) -> Evidence[None]:
    grouped_columns(study)
    needs.trait(study, study.traits.has_positive_class)
    needs.cases(study, "actual", "score")
    curves = []
    for grouping, groups in focus_groups(study).items():
        curves += [*_threshold_curves(study, grouping, groups), *_reliability_curves(study, grouping, groups)]
    return Evidence(None, curves=curves)


def rounded_down(scores: np.ndarray, spread: float) -> np.ndarray:
    """Round scores down to about a hundredth of their spread, so that a threshold is not one person's score."""
    decimals = int(-np.floor(np.log10(spread / 30))) if spread > 0 else 9
    return np.round(np.floor(np.round(scores * 10.0**decimals, 6)) / 10.0**decimals, decimals)


@memoize
def _threshold_grid(study: Study) -> np.ndarray:
    """Return quantiles of the scores, alternately of all cases and of the positive ones, which may be rare."""
    cases, shares = study.test.sample(SEARCH_ROWS).cases, np.arange(1, STEPS) / STEPS
    pools = (cases.score, cases.score[cases.actual == 1])
    steps = np.concatenate([np.quantile(pool, shares[turn::2], method="lower") for turn, pool in enumerate(pools)])
    return np.unique(rounded_down(steps, cases.score.std()))


def _threshold_curves(study: Study, grouping: Grouping, groups: list[int]) -> Iterator[Curve]:
    """Yield each group's recall, false-positive rate, precision and selection rate against the threshold."""
    thresholds, place, codes = _threshold_grid(study), positions_among(grouping, groups), grouping.codes
    shape = (len(groups) + 1, 2, len(thresholds) + 1)

    def count(rows: Rows) -> np.ndarray:
        cases = rows.cases
        return crosstab((place[codes(rows)], cases.actual, bin_of(cases.score, thresholds)), shape, cases.weight)

    # The first column holds every case, and the others those at or above each threshold.
    others, events = reverse_cumsum(study.test.fold(count)[:-1]).swapaxes(0, 1)
    flagged = events + others
    values = {
        "recall": events / events[:, :1],
        "fpr": others / others[:, :1],
        "precision": events / flagged,
        "selection_rate": flagged / flagged[:, :1],
    }
    enough = values["selection_rate"] * grouping.rows[groups][:, None] >= study.card.privacy.min_group
    for name, label in LABELS.items():
        plot = CurveFamily(f"group_{name}", f"{label} at other thresholds", "Threshold", label)
        for index, y in zip(groups, np.where(enough, values[name], np.nan)[:, 1:], strict=True):
            yield plot.line(original_score_sign(study) * thresholds, y.round(2), group=grouping.groups[index])


def _reliability_curves(study: Study, grouping: Grouping, groups: list[int]) -> list[Curve]:
    x_label = "Predicted risk" if study.test.example.cases.has("probability") else "Score"
    plot = CurveFamily("group_calibration", "Calibration", x_label, "Share positive")
    min_rows = max(MIN_BAND_ROWS, study.card.privacy.min_group)
    return reliability_curves(study.test, grouping, groups, plot, min_rows, sign=original_score_sign(study))


def focus_groups(study: Study) -> dict[Grouping, list[int]]:
    """Return the groups to study: in the columns with a gap (or the first), those with a gap and then the largest."""
    flagged = [gap.group for gap in find_gaps(study).gaps]
    columns = [column for group in sorted(flagged, key=len) for column in group] or grouped_columns(study)[:1]
    chosen = {}
    for grouping in map(study.grouping, list(dict.fromkeys(columns))[:MAX_COLUMNS]):
        sums = pooled_sums(study, grouping)
        scarcer = np.minimum(sums[EVENTS][0], sums[NON_EVENTS][0]) * sums.rows / sums[ROWS][0]
        usable = np.flatnonzero(grouping.has_results & (scarcer >= MIN_PER_OUTCOME)).tolist()
        usable.sort(key=lambda index: (grouping.groups[index] not in flagged, -grouping.rows[index]))
        if len(usable) > 1:
            chosen[grouping] = sorted(usable[:MAX_GROUPS])
    return chosen


@analysis("subgroups.remedies", "Remedies and their price")
def remedies(study: Study) -> Evidence[Remedies]:
    grouped_columns(study)
    needs.trait(study, study.traits.has_positive_class)
    needs.cases(study, "actual", "score", "predicted")
    if not (focus := focus_groups(study)):
        raise NotAssessed(
            f"No two groups have {MIN_PER_OUTCOME} {study.terms.cases} of each outcome. Give a larger test set."
        )
    rows = study.test.sample(SEARCH_ROWS)
    return Evidence(Remedies(remedies=[each for item in focus.items() for each in _remedies(study, rows, *item)]))


def _remedies(study: Study, rows: Rows, grouping: Grouping, groups: list[int]) -> Iterator[GroupRemedy]:
    """Yield the thresholds that equalise one rate and, for probabilities, an intercept recalibration of each group."""
    member, held_out = positions_among(grouping, groups)[grouping.codes(rows)], rows.folds(2) == 1
    is_fitted, is_evaluated = ((member < len(groups)) & half for half in (~held_out, held_out))
    people = [rows.people(half & (member == each)) for half in (is_fitted, is_evaluated) for each in range(len(groups))]
    if min(people) < study.card.privacy.min_group:
        return
    fitted, before, (column,) = rows.cases.take(is_fitted), rows.cases.take(is_evaluated), grouping.columns
    names = [grouping.groups[index] for index in groups]

    def remedy(after: Cases, **facts: Any) -> GroupRemedy:
        effects = _effects(study, rows, member[is_evaluated], names, before, after)
        return GroupRemedy(column=column, rows=is_evaluated.sum(), effects=effects, **facts)

    target = "selection_rate" if study.card.fairness.criterion == "demographic_parity" else "recall"
    counted = fitted.weights * (fitted.actual if target == "recall" else 1)
    cuts = _equalising_thresholds(fitted, counted, member[is_fitted], len(groups))
    written = dict(zip((name[column] for name in names), original_score_sign(study) * cuts, strict=True))
    cut = cuts[member[is_evaluated]]
    after = before.replace(predicted=np.where(np.isnan(cut), before.predicted, before.score >= cut))
    yield remedy(after, kind="thresholds", equalises=target, thresholds=written)

    if before.has("probability") and study.task.threshold is not None:
        spread = Distribution.of(fitted.probability, fitted.actual, fitted.weights, member[is_fitted], len(groups))
        shift = np.nan_to_num(calibration_intercept(spread).value)
        risk = expit(log_odds(before.probability) + shift[member[is_evaluated]])
        after = before.replace(probability=risk, score=risk, predicted=1.0 * (risk >= study.task.threshold))
        yield remedy(after, kind="recalibration")


def _equalising_thresholds(fitted: Cases, counted: np.ndarray, member: np.ndarray, groups: int) -> np.ndarray:
    """Return each group's threshold that flags the same share of its `counted` cases as is now flagged overall."""
    rate, cuts = counted @ fitted.predicted / counted.sum(), np.full(groups, np.nan)
    for group in range(groups):
        own = (member == group) & (counted > 0)
        if own.any():
            scores, place = np.unique(fitted.score[own], return_inverse=True)
            reached = reverse_cumsum(np.bincount(place, counted[own])) / counted[own].sum()
            cuts[group] = scores[np.abs(reached - rate).argmin()]
    return rounded_down(cuts, fitted.score.std())


def _effects(
    study: Study, rows: Rows, member: np.ndarray, names: list[Group], before: Cases, after: Cases
) -> list[RemedyEffect]:
    """Return each metric before and after a remedy, in each group and then in all of them together."""
    metrics, split = study.task.measurable(before, REMEDY_METRICS), Grouper(len(names), lambda _: member)

    def with_total(cases: Cases) -> ResampledSums:
        sums = rows.tally(metrics, split, lambda _: cases)
        return sums.regrouped(lambda values: np.concatenate([values, values.sum(axis=-1, keepdims=True)], axis=-1))

    old, new, effects = with_total(before), with_total(after), []
    for metric in metrics:
        first, second = old.measure(metric), new.measure(metric)
        change = difference(second, first)
        effects += [
            RemedyEffect(
                group=group,
                metric=metric.name,
                before=first.value[index],
                after=second.value[index],
                change=interval(change, index),
            )
            for index, group in enumerate([*names, Group()])
        ]
    return effects
