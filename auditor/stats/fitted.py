"""Statistics that are not a function of a few sums.

Each returns its exact value per group, and its influence function: the change per unit of weight added to a
cell's events or non-events. The bootstrap resamples the influence values instead of refitting.
"""

from typing import NamedTuple

import numpy as np

from auditor.stats.distribution import Distribution

ECE_BINS = 10
PROBABILITY_MARGIN = 1e-3  # a probability of exactly 0 or 1 has no log odds, and is moved this far inwards
MAX_ITERATIONS = 50
STEP_TOLERANCE = 1e-6  # after a Newton step this small, the error is about its square
SHARE_TOLERANCE = 1e-9  # floating-point error of a cumulative share
MAX_STEP = 4  # in log odds; with rare events, a whole Newton step overshoots
MAX_BANDWIDTH = 0.49  # keeps the quantiles around a median inside 0 to 1


class Solution(NamedTuple):
    value: np.ndarray  # by group
    of_event: np.ndarray  # the influence of an event, by cell
    of_other: np.ndarray  # and that of a non-event


def roc_auc(d: Distribution) -> Solution:
    """Return the ROC AUC, with its influence from DeLong's placement values."""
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

    def at_maximum(values: np.ndarray) -> np.ndarray:
        return d.spread(d.total(values * (d.value == at)))

    sign, below = at_maximum(np.sign(gap)), d.value <= at
    of_event = -sign * (below - at_maximum(of_events)) / d.spread(d.total(d.events))
    return Solution(value, of_event, sign * (below - at_maximum(of_others)) / d.spread(d.total(d.others)))


def calibration_error(d: Distribution) -> Solution:
    """Return the expected calibration error over equal-weight bins. Tied probabilities share a bin."""
    total = d.spread(d.total(d.weight))
    rank = (d.up_to(d.weight) - d.weight / 2) / total
    bin_of = d.group * ECE_BINS + (rank * ECE_BINS).astype(np.intp).clip(0, ECE_BINS - 1)
    excess = np.bincount(bin_of, (d.events - d.weight * d.value) / total, d.groups * ECE_BINS)
    value = np.abs(excess).reshape(d.groups, ECE_BINS).sum(axis=1)
    sign = np.sign(excess)[bin_of]
    of_other = (-sign * d.value - d.spread(value)) / total
    return Solution(value, of_other + sign / total, of_other)


def median(d: Distribution) -> Solution:
    """Return the weighted median. Its influence estimates the density from nearby quantiles (Woodruff's method)."""
    share = d.share_up_to(d.weight)
    value = (d.lowest(share >= 0.5 - SHARE_TOLERANCE) + d.lowest(share > 0.5 + SHARE_TOLERANCE)) / 2
    bandwidth = np.minimum(1 / np.sqrt(d.total(d.rows)), MAX_BANDWIDTH)
    sparsity = (d.lowest(share >= 0.5 + d.spread(bandwidth)) - d.lowest(share >= 0.5 - d.spread(bandwidth))) / (
        2 * bandwidth
    )
    side = np.sign(d.value - d.spread(value)) / 2
    total = d.total(d.weight)
    influence = (side - d.spread(d.total(d.weight * side) / total)) * d.spread(sparsity / total)
    return Solution(value, influence, influence)


def log_odds(probability: np.ndarray) -> np.ndarray:
    inner = np.where(
        probability <= 0, PROBABILITY_MARGIN, np.where(probability >= 1, 1 - PROBABILITY_MARGIN, probability)
    )
    return np.log(inner / (1 - inner))


def calibration_intercept(d: Distribution) -> Solution:
    """Return the intercept of a logistic regression with the predicted log odds as an offset, by Newton's method."""
    offset, events = log_odds(d.value), d.total(d.events)
    intercept = np.where((events > 0) & (d.total(d.others) > 0), 0.0, np.nan)
    for _ in range(MAX_ITERATIONS):
        fitted = 1 / (1 + np.exp(-offset - d.spread(intercept)))
        expected = d.weight * fitted
        information = d.total(expected * (1 - fitted))
        step = (events - d.total(expected)) / information
        intercept += step.clip(-1, 1)
        if not (np.abs(step) > STEP_TOLERANCE).any():
            break
    information = d.spread(information)
    return Solution(_if_converged(intercept, step), (1 - fitted) / information, -fitted / information)


def calibration_slope(d: Distribution) -> Solution:
    """Return the slope of a logistic regression on the predicted log odds; NaN under perfect separation."""
    has_events, has_others = d.events > 0, d.others > 0
    overlap = (d.lowest(has_events) < d.highest(has_others)) & (d.lowest(has_others) < d.highest(has_events))
    x = log_odds(d.value)
    intercept = np.where(overlap, np.log(d.total(d.events) / d.total(d.others)), np.nan)
    slope = np.zeros(d.groups)
    for _ in range(MAX_ITERATIONS):
        fitted = 1 / (1 + np.exp(-d.spread(intercept) - d.spread(slope) * x))
        expected = d.weight * fitted
        residual, variance = d.events - expected, expected * (1 - fitted)
        total_variance = d.total(variance)
        centre = d.total(variance * x) / total_variance
        centred = x - d.spread(centre)
        information = d.total(variance * centred**2)
        step = d.total(residual * centred) / information
        shift = d.total(residual) / total_variance - step * centre
        damping = 1 / np.maximum(1, np.maximum(np.abs(shift), np.abs(step * centre)) / MAX_STEP)
        intercept, slope = intercept + damping * shift, slope + damping * step
        if not (np.abs(step) + np.abs(shift) > STEP_TOLERANCE).any():
            break
    leverage = centred / d.spread(information)
    return Solution(_if_converged(slope, step), leverage * (1 - fitted), -leverage * fitted)


def _if_converged(value: np.ndarray, last_step: np.ndarray) -> np.ndarray:
    return np.where(np.abs(last_step) <= STEP_TOLERANCE, value, np.nan)
