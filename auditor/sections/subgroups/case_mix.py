"""Whether a group's case mix explains its gap from the rest, so that a well-calibrated model would show it too."""

import numpy as np
from scipy.special import logit, ndtri

from auditor.probes.score_bands import expected_loss
from auditor.sections.subgroups.calibration_statistics import calibration_statistics, calibration_sums
from auditor.sections.subgroups.effect_sizes import RATES, class_totals, effect_size
from auditor.sections.subgroups.groupings import pooled_sums, pooled_tally
from auditor.sections.subgroups.subgroup_miscalibration import (
    calibration_hits,
    has_calibration,
    is_level,
    reported_calibration_hits,
)
from auditor.sections.subgroups.thresholds import CLASS_MIX_GAP, MAX_AMPLIFICATION, MAX_UNEXPLAINED
from auditor.stats.estimates import difference
from auditor.stats.metric import ROWS, Metric, Total
from auditor.stats.metrics import binary
from auditor.stats.significance import ALPHA
from auditor.stats.sums import ResampledSums
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.study import Study


@memoize
def explained_by_case_mix(study: Study, grouping: Grouping, metric: Metric, limit: float) -> np.ndarray:
    """Return a mask of the groups whose gap in this metric follows from their case mix."""
    sums = pooled_sums(study, grouping)
    gap = sums.measure(metric).value - sums.rest().measure(metric).value
    if study.traits.has_positive_class and metric.name in RATES:
        return _by_calibration(study, grouping, gap) if is_thresholded(study) else _by_base_rates(metric, sums)
    if metric.name == "roc_auc":
        return _by_range_of_risks(study, grouping)
    if study.traits.has_output_per_class and metric.name == "accuracy":
        expected_gaps = (_gap_from_classes(study, sums), _gap_from_confidence(study, grouping))
        return np.logical_or(*(_is_mostly_explained(study, metric, sums, gap - each, limit) for each in expected_gaps))
    if metric.name == "balanced_accuracy":
        return _by_class_shares(study, sums)
    if metric.name in ("mae", "mase"):
        return _by_size_of_predictions(study, grouping, metric, sums, limit)
    return np.zeros(grouping.size, bool)


def is_thresholded(study: Study) -> bool:
    """Return whether the decisions come from one threshold on scores whose calibration can be tested."""
    return study.task.threshold is not None and has_calibration(study)


def _by_calibration(study: Study, grouping: Grouping, gap: np.ndarray) -> np.ndarray:
    """Explain every gap in a rate, unless the group is miscalibrated in the direction that causes it.

    A common threshold on calibrated scores gives each group the rates that its distribution of risk implies.
    """
    explained = np.ones(grouping.size, bool)
    reported = {hit.index for hit in reported_calibration_hits(study).hits if hit.grouping is grouping}
    for hit in calibration_hits(study).hits:
        if hit.grouping is grouping and hit.index in reported and is_level(hit):
            explained[hit.index] = hit.sign * gap[hit.index] > 0
    return explained


def _by_base_rates(metric: Metric, sums: ResampledSums) -> np.ndarray:
    """Explain a gap if the group's base rate, at the far end of its interval, differs enough in the same direction."""
    rest = sums.rest()
    gap = logit(sums.measure(metric).value) - logit(rest.measure(metric).value)
    usual = rest.measure(binary.prevalence)
    base_rates = difference(sums.measure(binary.prevalence), usual)
    furthest = (usual.value + np.where(gap > 0, base_rates.high, base_rates.low)).clip(0, 1)
    return np.abs(gap) <= MAX_AMPLIFICATION * np.sign(gap) * (logit(furthest) - logit(usual.value))


def _by_range_of_risks(study: Study, grouping: Grouping) -> np.ndarray:
    """Explain a lower ROC AUC by a narrower range of risk, unless the group's calibration slope is too low."""
    statistics, sums = calibration_statistics(study), calibration_sums(study, grouping)
    explained = np.ones(grouping.size, bool)
    for each in (statistics.slope, statistics.level) if study.traits.has_output_per_class else (statistics.slope,):
        explained &= (sums.measure(each.own).high >= 0) | (each.between(sums, sums.rest()).gap.high >= 0)
    return explained


def _by_class_shares(study: Study, sums: ResampledSums) -> np.ndarray:
    """Explain a gap in balanced accuracy if the group has a significantly different class balance."""
    own, others = (_events(study, each) / each[ROWS] for each in (sums, sums.rest()))
    gap = own - others
    return (np.abs(gap[:, 0]) >= np.maximum(CLASS_MIX_GAP, -ndtri(ALPHA / 2) * gap[:, 1:].std(axis=1))).any(axis=0)


def _events(study: Study, sums: ResampledSums) -> np.ndarray:
    """Return the counts of true labels, with shape (classes, replicates, groups)."""
    return sums[binary.EVENTS][None] if study.traits.has_positive_class else class_totals(study, sums, binary.EVENTS)


def _gap_from_classes(study: Study, sums: ResampledSums) -> np.ndarray:
    """Return the gap in accuracy expected if each class had the same recall in every group."""
    events, right = (class_totals(study, sums, term)[:, 0] for term in (binary.EVENTS, binary.TP))
    expected, rows = np.nan_to_num(right.sum(axis=1) / events.sum(axis=1)) @ events, sums[ROWS][0]
    return expected / rows - (expected.sum() - expected) / (rows.sum() - rows)


def _gap_from_confidence(study: Study, grouping: Grouping) -> np.ndarray:
    """Return the gap in accuracy expected if the model's confidence were calibrated in every group."""
    term, sums = calibration_statistics(study).predicted, calibration_sums(study, grouping)
    return sums.mean(term) - sums.rest().mean(term)


def _by_size_of_predictions(
    study: Study, grouping: Grouping, metric: Metric, sums: ResampledSums, limit: float
) -> np.ndarray:
    """Explain a gap in absolute error by heteroscedasticity: errors that grow with the prediction in all groups."""
    term = Total(expected_loss(study).of)
    expected = pooled_tally(study, grouping, [term])
    adjusted = sums.measure(metric).value * expected.rest().mean(term) / expected.mean(term)
    return _is_mostly_explained(study, metric, sums, adjusted - sums.rest().measure(metric).value, limit)


def _is_mostly_explained(
    study: Study, metric: Metric, sums: ResampledSums, left: np.ndarray, limit: float
) -> np.ndarray:
    """Return where an adjustment shrinks the gap enough, and what is `left` is immaterial or not significant."""
    rest = sums.rest().measure(metric)
    gap = difference(sums.measure(metric), rest)
    worse = left.clip(min=0) if metric.better == "lower" else left.clip(max=0)
    size = effect_size(study, metric, worse, rest.value)
    is_slight = (size < limit) | (np.abs(worse) < -ndtri(ALPHA / 2) * gap.error)
    return is_slight & (np.abs(worse) < MAX_UNEXPLAINED * np.abs(gap.value))
