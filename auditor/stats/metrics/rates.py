"""Metrics of counts and other amounts that are never negative, which may be totals over `extra["exposure"]`."""

from functools import cache

import numpy as np
from scipy.special import xlogy

from auditor.stats import fitted
from auditor.stats.cases import Cases
from auditor.stats.distribution import Distribution
from auditor.stats.metric import POSITIVE, ROWS, SIGNED_UNIT, FittedTerm, Metric, TermValues, Total, metric
from auditor.stats.metrics.regression import ABOVE_ZERO, BELOW_ZERO, NEEDS_PREDICTION, OUTCOME, PREDICTION

POISSON, TWEEDIE, GAMMA = 1.0, 1.5, 2.0  # powers of the variance function; 1.5 is the usual one for costs of claims
FAMILIES = {POISSON: "Poisson", GAMMA: "gamma"}


def exposure_of(cases: Cases) -> np.ndarray:
    """Return each row's exposure, which is 1 where the study has none."""
    return cases.extra["exposure"] if cases.has("exposure") else np.ones(len(cases))


def rate_of(cases: Cases) -> np.ndarray:
    return cases.predicted / exposure_of(cases)


def ranked_rate(cases: Cases) -> np.ndarray:
    """Return the predicted rate in single precision, so that the rounding of a division breaks no tie."""
    return rate_of(cases).astype(np.float32).astype(float)


def per_exposure(cases: Cases) -> Cases:
    """Return the cases as rates, weighted by their exposure. The totals of outcomes and predictions stay the same."""
    if not cases.has("exposure"):
        return cases
    exposure = exposure_of(cases)
    return cases.replace(
        actual=cases.actual / exposure if cases.has("actual") else None,
        predicted=ranked_rate(cases) if cases.has("predicted") else None,
        weight=cases.weights * exposure,
    ).with_extra(exposure=np.ones(len(cases)))


def unit_deviance(actual: np.ndarray, predicted: np.ndarray, power: float) -> np.ndarray:
    """Return each row's Tweedie deviance, for a power from 1 to 2."""
    if power == POISSON:
        half = xlogy(actual, actual / predicted) - actual + predicted
    elif power == GAMMA:
        half = np.log(predicted / actual) + actual / predicted - 1
    else:
        first, second = 1 - power, 2 - power
        half = actual**second / (first * second) - actual * predicted**first / first + predicted**second / second
    return 2 * half.clip(min=0)  # rounding may take a perfect prediction below zero


def rate_deviance(cases: Cases, predicted: np.ndarray, power: float) -> np.ndarray:
    """Return each row's deviance of the rate, times its exposure. For Poisson, that is the deviance of its total."""
    return unit_deviance(cases.actual, predicted, power) * exposure_of(cases) ** (power - 1)


def impossible_outcomes(power: float) -> str:
    return "zero or less" if power == GAMMA else "negative"


@cache
def deviance_at(power: float) -> Metric:
    """Return the mean over rows of `rate_deviance`."""

    def is_outside(cases: Cases) -> np.ndarray:
        return (cases.predicted <= 0) | (cases.actual <= 0 if power == GAMMA else cases.actual < 0)

    outside = Total(is_outside, NEEDS_PREDICTION)
    deviance = Total(lambda c: np.where(is_outside(c), 0, rate_deviance(c, c.predicted, power)), NEEDS_PREDICTION)
    family = FAMILIES.get(power, "Tweedie")
    amounts = {"Poisson": "counts", "gamma": "amounts above zero"}.get(family, f"amounts with zeros (power {power:g})")
    return Metric(
        f"{family.lower()}_deviance",
        f"{family} deviance",
        f"How far the outcomes are from the predictions, allowing for the ordinary spread of {amounts}.",
        lambda s: np.where(s[outside] > 0, np.nan, s[deviance] / s[ROWS]),
        better="lower",
        bounds=POSITIVE,
        skewed=(deviance,),
        undefined=f"some predictions are zero or less, or some outcomes are {impossible_outcomes(power)}",
    )


def _lorenz_masses(cases: Cases) -> tuple[np.ndarray, np.ndarray]:
    return ranked_rate(cases), np.array([cases.actual.clip(min=0), exposure_of(cases)])


def _unit(d: Distribution) -> fitted.Solution:
    return fitted.Solution(np.ones(d.groups), np.zeros(len(d.value)), np.zeros(len(d.value)))


EXPOSURE = Total(exposure_of)
# The chance that a unit of the outcome has a higher predicted rate than a unit of exposure: the area over the Lorenz
# curve. Its replicates also move with the resampled masses, as those of a constant do, so it is divided by one.
LORENZ_AREA = FittedTerm(fitted.roc_auc, _lorenz_masses, NEEDS_PREDICTION)
LORENZ_MASS = FittedTerm(_unit, _lorenz_masses, NEEDS_PREDICTION)


@metric(
    "Gini index",
    better="higher",
    bounds=SIGNED_UNIT,
    base=(ABOVE_ZERO,),
    skewed=(OUTCOME,),
    undefined="some outcomes are negative, or all are zero",
)
def gini(s: TermValues) -> np.ndarray:
    """How well the predicted rate sorts low outcomes from high ones, by the Lorenz curve. 0 is no sorting at all."""
    return np.where(s[BELOW_ZERO] > 0, np.nan, 2 * s[LORENZ_AREA] / s[LORENZ_MASS] - 1)


@metric("observed rate", in_outcome_units=True, skewed=(Total(lambda c: np.abs(c.actual), ("actual",)),))
def observed_rate(s: TermValues) -> np.ndarray:
    """The total of the outcomes, for each unit of exposure."""
    return s[OUTCOME] / s[EXPOSURE]


@metric("predicted rate", in_outcome_units=True)
def predicted_rate(s: TermValues) -> np.ndarray:
    """The total of the predictions, for each unit of exposure."""
    return s[PREDICTION] / s[EXPOSURE]


METRICS = (*map(deviance_at, (POISSON, GAMMA, TWEEDIE)), gini, observed_rate, predicted_rate)
