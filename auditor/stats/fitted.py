"""Statistics that are no function of a few sums.

Each gives its exact value in every group, and its influence: how far it moves for a unit of weight added to
a cell's events or to its other cases. The engine resamples the influence.
"""

from typing import NamedTuple

import numpy as np

from auditor.stats.distribution import Distribution

ECE_BINS = 10
CERTAINTY_MARGIN = 1e-3  # a probability of exactly 0 or 1 has no log odds, and is moved this far inwards
NEWTON_STEPS = 50
SETTLED = 1e-6  # after a Newton step this small, the error is about its square
TOLERANCE = 1e-9  # of a running share
LONGEST_STEP = 4  # in log odds; with rare events, a whole Newton step overshoots
WIDEST_REACH = 0.49  # of the quantiles about a median, which must stay inside 0 to 1


class Solution(NamedTuple):
    value: np.ndarray  # by group
    of_event: np.ndarray  # by cell
    of_other: np.ndarray


def roc_auc(d: Distribution) -> Solution:
    """From DeLong's placements: the share of the other outcome that a case is ranked rightly against."""
    events, others = d.spread(d.total(d.events)), d.spread(d.total(d.others))
    of_event = (d.up_to(d.others) - d.others / 2) / others
    of_other = 1 - (d.up_to(d.events) - d.events / 2) / events
    value = d.total(d.events * of_event / events)
    return Solution(value, (of_event - d.spread(value)) / events, (of_other - d.spread(value)) / others)


def average_precision(d: Distribution) -> Solution:
    events = d.spread(d.total(d.events))
    flagged = np.maximum(d.spread(d.total(d.weight)) - d.up_to(d.weight) + d.weight, d.weight)
    precision = (events - d.up_to(d.events) + d.events) / flagged
    value = d.total(d.events * precision / events)
    # A case also enters the precision at every lower threshold.
    dilution = d.up_to(d.events * precision / flagged)
    of_event = precision - d.spread(value) + d.up_to(d.events / flagged) - dilution
    return Solution(value, of_event / events, -dilution / events)


def kolmogorov_smirnov(d: Distribution) -> Solution:
    of_events, of_others = d.share_up_to(d.events), d.share_up_to(d.others)
    gap = of_others - of_events
    value = d.by_group(np.maximum, np.abs(gap))
    at = d.spread(d.lowest(np.abs(gap) == d.spread(value)))

    def there(values: np.ndarray) -> np.ndarray:
        return d.spread(d.total(values * (d.value == at)))

    sign, below = there(np.sign(gap)), d.value <= at
    of_event = -sign * (below - there(of_events)) / d.spread(d.total(d.events))
    return Solution(value, of_event, sign * (below - there(of_others)) / d.spread(d.total(d.others)))


def calibration_error(d: Distribution) -> Solution:
    """Over bins of equal weight. Equal probabilities stay in one bin."""
    total = d.spread(d.total(d.weight))
    rank = (d.up_to(d.weight) - d.weight / 2) / total
    bin_of = d.group * ECE_BINS + (rank * ECE_BINS).astype(np.intp).clip(0, ECE_BINS - 1)
    excess = np.bincount(bin_of, (d.events - d.weight * d.value) / total, d.groups * ECE_BINS)
    value = np.abs(excess).reshape(d.groups, ECE_BINS).sum(axis=1)
    sign = np.sign(excess)[bin_of]
    of_other = (-sign * d.value - d.spread(value)) / total
    return Solution(value, of_other + sign / total, of_other)


def median(d: Distribution) -> Solution:
    """The density at the median comes from the quantiles that bound its interval (Woodruff)."""
    share = d.share_up_to(d.weight)
    value = (d.lowest(share >= 0.5 - TOLERANCE) + d.lowest(share > 0.5 + TOLERANCE)) / 2
    reach = np.minimum(1 / np.sqrt(d.total(d.rows)), WIDEST_REACH)
    sparsity = (d.lowest(share >= 0.5 + d.spread(reach)) - d.lowest(share >= 0.5 - d.spread(reach))) / (2 * reach)
    side = np.sign(d.value - d.spread(value)) / 2
    total = d.total(d.weight)
    influence = (side - d.spread(d.total(d.weight * side) / total)) * d.spread(sparsity / total)
    return Solution(value, influence, influence)


def log_odds(probability: np.ndarray) -> np.ndarray:
    inner = np.where(probability <= 0, CERTAINTY_MARGIN, np.where(probability >= 1, 1 - CERTAINTY_MARGIN, probability))
    return np.log(inner / (1 - inner))


def calibration_intercept(d: Distribution) -> Solution:
    """Of a logistic regression with the log odds as its offset."""
    offset, events = log_odds(d.value), d.total(d.events)
    intercept = np.where((events > 0) & (d.total(d.others) > 0), 0.0, np.nan)
    for _ in range(NEWTON_STEPS):
        fitted = 1 / (1 + np.exp(-offset - d.spread(intercept)))
        expected = d.weight * fitted
        information = d.total(expected * (1 - fitted))
        step = (events - d.total(expected)) / information
        intercept += step.clip(-1, 1)
        if not (np.abs(step) > SETTLED).any():
            break
    information = d.spread(information)
    return Solution(_if_settled(intercept, step), (1 - fitted) / information, -fitted / information)


def calibration_slope(d: Distribution) -> Solution:
    """Of a logistic regression on the log odds. It has no finite value where these separate the outcomes."""
    has_events, has_others = d.events > 0, d.others > 0
    overlap = (d.lowest(has_events) < d.highest(has_others)) & (d.lowest(has_others) < d.highest(has_events))
    x = log_odds(d.value)
    intercept = np.where(overlap, np.log(d.total(d.events) / d.total(d.others)), np.nan)
    slope = np.zeros(d.groups)
    for _ in range(NEWTON_STEPS):
        fitted = 1 / (1 + np.exp(-d.spread(intercept) - d.spread(slope) * x))
        expected = d.weight * fitted
        residual, variance = d.events - expected, expected * (1 - fitted)
        whole_variance = d.total(variance)
        centre = d.total(variance * x) / whole_variance
        centred = x - d.spread(centre)
        information = d.total(variance * centred**2)
        step = d.total(residual * centred) / information
        shift = d.total(residual) / whole_variance - step * centre
        damping = 1 / np.maximum(1, np.maximum(np.abs(shift), np.abs(step * centre)) / LONGEST_STEP)
        intercept, slope = intercept + damping * shift, slope + damping * step
        if not (np.abs(step) + np.abs(shift) > SETTLED).any():
            break
    leverage = centred / d.spread(information)
    return Solution(_if_settled(slope, step), leverage * (1 - fitted), -leverage * fitted)


def _if_settled(value: np.ndarray, last_step: np.ndarray) -> np.ndarray:
    return np.where(np.abs(last_step) <= SETTLED, value, np.nan)
