"""Whether a gap from the rest follows from a group's mix of cases, so that a sound model would show it too."""

import numpy as np
from scipy.special import logit, ndtri

from auditor.probes.expectation import expected_loss
from auditor.sections.subgroups.breakdowns import safe_sums, safe_tally
from auditor.sections.subgroups.misfit import has_calibration, is_level, misfits, reported_misfits
from auditor.sections.subgroups.residuals import departure_sums, departures
from auditor.sections.subgroups.sizes import RATES, class_totals, gap_limit, size_of
from auditor.stats.estimates import difference
from auditor.stats.metric import ROWS, Metric, Total
from auditor.stats.metrics import binary
from auditor.stats.significance import ALPHA
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.study import Study

OTHER_MIX = 0.05  # the gap in a class's share from which a group has another mix of classes
MOST_LEFT = 0.75  # of a gap, by something that is said to explain it
# With binormal scores d apart, a shift in the outcome's log odds shifts those of a rate about 1.7 / d times as far.
# This allows for a model as weak as d = 0.43, a ROC AUC of 0.62.
MOST_AMPLIFIED = 4


@memoize
def risks_explain(study: Study, grouping: Grouping, metric: Metric) -> np.ndarray:
    """Mark the groups whose gap in this metric is no fault of the model there."""
    sums = safe_sums(study, grouping)
    gap = sums.measure(metric).value - sums.rest().measure(metric).value
    if study.traits.has_positive_class and metric.name in RATES:
        return _by_calibration(study, grouping, gap) if follows_scores(study) else _by_base_rates(metric, sums)
    if metric.name == "roc_auc":
        return _by_range_of_risks(study, grouping)
    if study.traits.has_output_per_class and metric.name == "accuracy":
        foreseen = (_gap_from_classes(study, sums), _gap_from_confidence(study, grouping))
        return np.logical_or(*(_leaves_little(study, metric, sums, gap - each) for each in foreseen))
    if metric.name == "balanced_accuracy":
        return _by_class_shares(study, sums)
    if metric.name in ("mae", "mase"):
        return _by_size_of_predictions(study, grouping, metric, sums)
    return np.zeros(grouping.size, bool)


def follows_scores(study: Study) -> bool:
    """Whether the decisions are one threshold on scores whose calibration can be tested."""
    return study.task.threshold is not None and has_calibration(study)


def _by_calibration(study: Study, grouping: Grouping, gap: np.ndarray) -> np.ndarray:
    """One threshold on right scores gives the rates that the risks imply, so only a group's own bias is a fault."""
    explained = np.ones(grouping.size, bool)
    reported = {hit.index for hit in reported_misfits(study)[0] if hit.grouping is grouping}
    for hit in misfits(study)[0]:
        if hit.grouping is grouping and hit.index in reported and is_level(hit):
            explained[hit.index] = hit.sign * gap[hit.index] > 0
    return explained


def _by_base_rates(metric: Metric, sums: Sums) -> np.ndarray:
    """The group's outcomes may differ in the direction of the gap by enough to bring it about."""
    rest = sums.rest()
    gap = logit(sums.measure(metric).value) - logit(rest.measure(metric).value)
    usual = rest.measure(binary.prevalence)
    base_rates = difference(sums.measure(binary.prevalence), usual)
    furthest = (usual.value + np.where(gap > 0, base_rates.high, base_rates.low)).clip(0, 1)
    return np.abs(gap) <= MOST_AMPLIFIED * np.sign(gap) * (logit(furthest) - logit(usual.value))


def _by_range_of_risks(study: Study, grouping: Grouping) -> np.ndarray:
    """Cases of like risk are harder to tell apart. That is the cause unless outcomes follow the predictions less."""
    found, sums = departures(study), departure_sums(study, grouping)
    follows = np.ones(grouping.size, bool)
    for each in (found.slope, found.level) if study.traits.has_output_per_class else (found.slope,):
        follows &= (sums.measure(each.own).high >= 0) | (each.between(sums, sums.rest()).gap.high >= 0)
    return follows


def _by_class_shares(study: Study, sums: Sums) -> np.ndarray:
    """Where one class prevails, a sound model says it more often, and its balanced accuracy falls."""
    own, others = (_events(study, each) / each[ROWS] for each in (sums, sums.rest()))
    gap = own - others
    return (np.abs(gap[:, 0]) >= np.maximum(OTHER_MIX, -ndtri(ALPHA / 2) * gap[:, 1:].std(axis=1))).any(axis=0)


def _events(study: Study, sums: Sums) -> np.ndarray:
    """By class, replicate and group."""
    return sums[binary.EVENTS][None] if study.traits.has_positive_class else class_totals(study, sums, binary.EVENTS)


def _gap_from_classes(study: Study, sums: Sums) -> np.ndarray:
    """The gap in accuracy if each class were recognised equally well in every group."""
    events, right = (class_totals(study, sums, term)[:, 0] for term in (binary.EVENTS, binary.TP))
    expected, rows = np.nan_to_num(right.sum(axis=1) / events.sum(axis=1)) @ events, sums[ROWS][0]
    return expected / rows - (expected.sum() - expected) / (rows.sum() - rows)


def _gap_from_confidence(study: Study, grouping: Grouping) -> np.ndarray:
    """The gap in accuracy if the model's confidence meant the same in every group."""
    term, sums = departures(study).predicted, departure_sums(study, grouping)
    return sums.mean(term) - sums.rest().mean(term)


def _by_size_of_predictions(study: Study, grouping: Grouping, metric: Metric, sums: Sums) -> np.ndarray:
    """Errors often grow with the prediction, in every group alike."""
    term = Total(expected_loss(study).of)
    expected = safe_tally(study, grouping, [term])
    like_for_like = sums.measure(metric).value * expected.rest().mean(term) / expected.mean(term)
    return _leaves_little(study, metric, sums, like_for_like - sums.rest().measure(metric).value)


def _leaves_little(study: Study, metric: Metric, sums: Sums, left: np.ndarray) -> np.ndarray:
    """Whether a good part of a gap is accounted for, and what is left is within the limit or within chance."""
    rest = sums.rest().measure(metric)
    gap = difference(sums.measure(metric), rest)
    worse = left.clip(min=0) if metric.better == "lower" else left.clip(max=0)
    size = size_of(study, metric, worse, rest.value)
    is_slight = (size < gap_limit(study)) | (np.abs(worse) < -ndtri(ALPHA / 2) * gap.error)
    return is_slight & (np.abs(worse) < MOST_LEFT * np.abs(gap.value))
