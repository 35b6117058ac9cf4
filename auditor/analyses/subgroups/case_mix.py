"""Whether a gap follows from a group's mix of cases, so that a sound model would show it too."""

import numpy as np
from scipy.special import logit, ndtri

from auditor.analyses.subgroups.breakdowns import groupings, safe_sums, safe_tally
from auditor.analyses.subgroups.residuals import SHIFT_LIMIT, departure_sums, departures
from auditor.analyses.subgroups.search import SURE
from auditor.analyses.subgroups.sizes import RATES, gap_limit, size_of
from auditor.probes.expectation import expected_loss
from auditor.stats.estimates import difference
from auditor.stats.metric import ROWS, Metric, Term, Total
from auditor.stats.metrics import binary, multiclass
from auditor.stats.significance import EVIDENCE
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.once import once
from auditor.study.study import Study

OTHER_MIX = 0.05  # the gap in a class's share from which a group has another mix of classes
MOST_LEFT = 0.75  # of a gap, by something that is said to explain it
LEAST_SHIFT_IN_RISK = 0.05  # in log odds; groups that are closer than this have no different risks to plead


@once
def risks_explain(study: Study, grouping: Grouping, metric: Metric) -> np.ndarray:
    """For each group. A gap in how well the model ranks is never explained."""
    sums = safe_sums(study, grouping)
    gap = sums.measure(metric).value - sums.rest().measure(metric).value
    if study.task.name == "binary" and metric.name in RATES:
        explain = _by_calibration if study.test.example.cases.has("score") else _by_base_rates
        return explain(study, grouping, np.sign(gap))
    if study.task.name == "multiclass" and metric.name == "accuracy":
        foreseen = (_gap_from_classes(study, sums), _gap_from_confidence(study, grouping))
        return np.logical_or(*(_leaves_little(study, metric, sums, gap - each) for each in foreseen))
    if metric.name == "balanced_accuracy":
        return _by_class_shares(study, sums)
    if metric.name in ("mae", "mase"):
        return _by_size_of_predictions(study, grouping, metric, sums)
    return np.full(grouping.size, metric.name in ("mean_prediction", "exposure"))


def _by_calibration(study: Study, grouping: Grouping, side: np.ndarray) -> np.ndarray:
    """The scores say that the group's risk is lower (or higher), and its outcomes do not contradict them."""
    found, sums = departures(study), departure_sums(study, grouping)
    rest = sums.rest()
    level = found.level(sums, rest)
    groups = sum(each.size for each in groupings(study))  # any of which might seem to, by chance
    contradicted = (level.p_value < SURE / groups) & (-side * level.gap.value >= SHIFT_LIMIT)
    own, others = (logit(each.mean(found.expected)) for each in (sums, rest))
    return (side * (own - others) >= LEAST_SHIFT_IN_RISK) & ~contradicted


def _by_base_rates(study: Study, grouping: Grouping, side: np.ndarray) -> np.ndarray:
    sums = safe_sums(study, grouping)
    gap = difference(sums.measure(binary.prevalence), sums.rest().measure(binary.prevalence))
    return np.where(side > 0, gap.low > 0, gap.high < 0)


def class_terms(study: Study, term: Term) -> tuple[Term, ...]:
    """A binary term, for each class against the rest."""
    if study.task.name == "binary":
        return (term,)
    return tuple(multiclass.term_of_class(term, index) for index in range(len(study.task.classes)))


def class_totals(study: Study, sums: Sums, term: Term) -> np.ndarray:
    """By class, replicate and group."""
    return np.array([sums[each] for each in class_terms(study, term)])


def _by_class_shares(study: Study, sums: Sums) -> np.ndarray:
    """Where one class prevails, a sound model says it more often, and its balanced accuracy falls."""
    own, others = (class_totals(study, each, binary.EVENTS) / each[ROWS] for each in (sums, sums.rest()))
    gap = own - others
    return (np.abs(gap[:, 0]) >= np.maximum(OTHER_MIX, -ndtri(EVIDENCE / 2) * gap[:, 1:].std(axis=1))).any(axis=0)


def _gap_from_classes(study: Study, sums: Sums) -> np.ndarray:
    """The gap in accuracy if each class were recognised equally well in every group."""
    events, right = (class_totals(study, sums, term)[:, 0] for term in (binary.EVENTS, binary.TP))
    expected, rows = np.nan_to_num(right.sum(axis=1) / events.sum(axis=1)) @ events, sums[ROWS][0]
    return expected / rows - (expected.sum() - expected) / (rows.sum() - rows)


def _gap_from_confidence(study: Study, grouping: Grouping) -> np.ndarray:
    """The gap in accuracy if the model's confidence meant the same in every group."""
    term, sums = departures(study).expected, departure_sums(study, grouping)
    return sums.mean(term) - sums.rest().mean(term)


def _by_size_of_predictions(study: Study, grouping: Grouping, metric: Metric, sums: Sums) -> np.ndarray:
    """Errors often grow with the prediction, in every group alike."""
    term = Total(expected_loss(study).of)
    expected = safe_tally(study, grouping, [term])
    like_for_like = sums.measure(metric).value * expected.rest().mean(term) / expected.mean(term)
    return _leaves_little(study, metric, sums, like_for_like - sums.rest().measure(metric).value)


def _leaves_little(study: Study, metric: Metric, sums: Sums, left: np.ndarray) -> np.ndarray:
    """Whether what is left of a gap is within the limit, and not merely because the gap was barely past it."""
    rest = sums.rest().measure(metric).value
    is_worse = left > 0 if metric.better == "lower" else left < 0
    whole = size_of(study, metric, sums.measure(metric).value - rest, rest)
    return is_worse * size_of(study, metric, left, rest) < np.minimum(gap_limit(study), MOST_LEFT * whole)
