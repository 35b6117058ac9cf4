"""Metrics of two classes. docs/metrics.md gives their sources."""

from dataclasses import replace

import numpy as np

from auditor.stats import fitted
from auditor.stats.cases import Cases
from auditor.stats.metric import (
    ALL_ROWS,
    POSITIVE,
    ROWS,
    SIGNED_UNIT,
    UNIT,
    FittedTerm,
    Metric,
    TermValues,
    Total,
    metric,
    share,
)

MIN_PROBABILITY = float(np.finfo(float).eps)  # keeps the log loss of a certain miss finite


def _log_loss(cases: Cases) -> np.ndarray:
    return -np.log(cases.probability_of_outcome.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))


def by_output(cases: Cases) -> tuple[np.ndarray, np.ndarray]:
    """Return the output and the outcome. Rank and calibration terms share this, so that cases are sorted once."""
    return cases.probability if cases.has("probability") else cases.score, cases.actual


NEEDS_DECISION, NEEDS_SCORE, NEEDS_PROBABILITY = ("actual", "predicted"), ("actual", "score"), ("actual", "probability")

EVENTS = Total(lambda c: c.actual, ("actual",))
NON_EVENTS = Total(lambda c: 1 - c.actual, ("actual",))
FLAGGED = Total(lambda c: c.predicted, ("predicted",))
PASSED = Total(lambda c: 1 - c.predicted, ("predicted",))
TP = Total(lambda c: c.actual * c.predicted, NEEDS_DECISION)
FP = Total(lambda c: (1 - c.actual) * c.predicted, NEEDS_DECISION)
FN = Total(lambda c: c.actual * (1 - c.predicted), NEEDS_DECISION)
TN = Total(lambda c: (1 - c.actual) * (1 - c.predicted), NEEDS_DECISION)
ALL_FLAGGED = replace(FLAGGED, with_censored=True)
EXPECTED = Total(lambda c: c.probability * c.extra.get("is_followed", 1), ("probability",), with_censored=True)
SCORE = Total(lambda c: c.score, ("score",))
SQUARED_ERROR = Total(lambda c: (c.actual - c.probability) ** 2, NEEDS_PROBABILITY)
LOG_LOSS = Total(_log_loss, NEEDS_PROBABILITY)
WORTH = Total(
    lambda c: c.predicted * c.extra["if_flagged"] + (1 - c.predicted) * c.extra["if_passed"],
    (*NEEDS_DECISION, "if_flagged"),
)
AUC = FittedTerm(fitted.roc_auc, by_output, NEEDS_SCORE)
AVERAGE_PRECISION = FittedTerm(fitted.average_precision, by_output, NEEDS_SCORE)
KS = FittedTerm(fitted.kolmogorov_smirnov, by_output, NEEDS_SCORE)
ECE = FittedTerm(fitted.calibration_error, by_output, NEEDS_PROBABILITY)
INTERCEPT = FittedTerm(fitted.calibration_intercept, by_output, NEEDS_PROBABILITY)
SLOPE = FittedTerm(fitted.calibration_slope, by_output, NEEDS_PROBABILITY)

NEEDS_BOTH = {"base": (EVENTS, NON_EVENTS), "undefined": "it needs both positive and negative cases"}
NO_EVENTS, NO_NON_EVENTS = "there are no positive cases", "there are no negative cases"


@metric("ROC AUC", better="higher", bounds=UNIT, **NEEDS_BOTH)
def roc_auc(s: TermValues) -> np.ndarray:
    """How often a positive case is ranked above a negative one. 0.5 is chance, and 1 is perfect."""
    return s[AUC]


@metric("Gini coefficient", better="higher", bounds=SIGNED_UNIT, **NEEDS_BOTH)
def gini(s: TermValues) -> np.ndarray:
    """ROC AUC on a scale where chance is 0."""
    return 2 * s[AUC] - 1


@metric("KS statistic", better="higher", bounds=UNIT, upward_bias=1.0, **NEEDS_BOTH)
def ks(s: TermValues) -> np.ndarray:
    """The widest gap, at any threshold, between the shares of positive and of negative cases that are flagged."""
    return s[KS]


@metric("average precision", better="higher", bounds=UNIT, base=(EVENTS,), undefined=NO_EVENTS)
def average_precision(s: TermValues) -> np.ndarray:
    """Precision, averaged over the thresholds that find each positive case. Chance equals the prevalence."""
    return s[AVERAGE_PRECISION]


@metric("Brier score", better="lower", bounds=UNIT)
def brier(s: TermValues) -> np.ndarray:
    """The mean squared gap between the probability and the outcome. 0 is perfect."""
    return s[SQUARED_ERROR] / s[ROWS]


@metric("log loss", better="lower", bounds=POSITIVE)
def log_loss(s: TermValues) -> np.ndarray:
    """How surprising the outcomes were, given the probabilities. Confident mistakes count most."""
    return s[LOG_LOSS] / s[ROWS]


@share("accuracy", better="higher")
def accuracy(s: TermValues) -> np.ndarray:
    """The share of decisions that are right. It flatters a model when one outcome is rare."""
    return (s[TP] + s[TN]) / s[ROWS]


@share("recall", of=EVENTS, better="higher", undefined=NO_EVENTS)
def recall(s: TermValues) -> np.ndarray:
    """Of the positive cases, the share that is flagged. Also called sensitivity."""
    return s[TP] / s[EVENTS]


@share("specificity", of=NON_EVENTS, better="higher", undefined=NO_NON_EVENTS)
def specificity(s: TermValues) -> np.ndarray:
    """Of the negative cases, the share that is left alone."""
    return s[TN] / s[NON_EVENTS]


@metric("balanced accuracy", better="higher", bounds=UNIT, by_class=(recall, specificity), **NEEDS_BOTH)
def balanced_accuracy(s: TermValues) -> np.ndarray:
    """The mean of recall and specificity. 0.5 is chance, however rare an outcome is."""
    return (recall(s) + specificity(s)) / 2


@share("precision", of=FLAGGED, better="higher", undefined="no case is flagged")
def precision(s: TermValues) -> np.ndarray:
    """Of the flagged cases, the share that is positive."""
    return s[TP] / s[FLAGGED]


@share("negative predictive value", of=PASSED, better="higher", undefined="every case is flagged")
def npv(s: TermValues) -> np.ndarray:
    """Of the cases that are left alone, the share that is negative."""
    return s[TN] / s[PASSED]


@share("false-positive rate", of=NON_EVENTS, better="lower", undefined=NO_NON_EVENTS)
def fpr(s: TermValues) -> np.ndarray:
    """Of the negative cases, the share that is wrongly flagged."""
    return s[FP] / s[NON_EVENTS]


@share("false-negative rate", of=EVENTS, better="lower", undefined=NO_EVENTS)
def fnr(s: TermValues) -> np.ndarray:
    """Of the positive cases, the share that is missed."""
    return s[FN] / s[EVENTS]


@metric("F1 score", better="higher", bounds=UNIT, base=(EVENTS,), undefined="no case is positive or flagged")
def f1(s: TermValues) -> np.ndarray:
    """The harmonic mean of precision and recall. It ignores the negative cases that are left alone."""
    return 2 * s[TP] / (s[EVENTS] + s[FLAGGED])


@metric(
    "Matthews correlation",
    better="higher",
    bounds=SIGNED_UNIT,
    base=(EVENTS, NON_EVENTS),
    undefined="the outcomes or the decisions are all alike",
)
def mcc(s: TermValues) -> np.ndarray:
    """The correlation between decisions and outcomes. 0 is chance, and 1 is perfect."""
    return (s[TP] * s[TN] - s[FP] * s[FN]) / np.sqrt(s[EVENTS] * s[NON_EVENTS] * s[FLAGGED] * s[PASSED])


@metric("Cohen's kappa", better="higher", bounds=SIGNED_UNIT, **NEEDS_BOTH)
def kappa(s: TermValues) -> np.ndarray:
    """How far decisions agree with outcomes beyond chance. 0 is chance, and 1 is perfect."""
    return 2 * (s[TP] * s[TN] - s[FP] * s[FN]) / (s[FLAGGED] * s[NON_EVENTS] + s[EVENTS] * s[PASSED])


@share("share flagged", of=ALL_ROWS)
def selection_rate(s: TermValues) -> np.ndarray:
    """The share of cases that is flagged as positive. Also called the selection rate."""
    return s[ALL_FLAGGED] / s[ALL_ROWS]


@share("prevalence")
def prevalence(s: TermValues) -> np.ndarray:
    """The share of cases that is positive."""
    return s[EVENTS] / s[ROWS]


@metric(
    "observed / expected",
    ideal=1,
    bounds=POSITIVE,
    base=(EVENTS,),
    undefined="no positive case was seen, or none was expected",
)
def observed_expected(s: TermValues) -> np.ndarray:
    """Positive cases seen, over those that the probabilities add up to. Above 1, risks are understated."""
    return np.where(s[EVENTS] > 0, s[EVENTS] / s[EXPECTED], np.nan)


@metric("calibration intercept", ideal=0, **NEEDS_BOTH)
def calibration_intercept(s: TermValues) -> np.ndarray:
    """How far the log odds must shift to match the outcomes. Above 0, risks are understated."""
    return s[INTERCEPT]


@metric(
    "calibration slope",
    ideal=1,
    base=(EVENTS, NON_EVENTS),
    undefined="the probabilities of positive and negative cases do not overlap",
)
def calibration_slope(s: TermValues) -> np.ndarray:
    """Below 1, the probabilities are too extreme. Above 1, they are too cautious."""
    return s[SLOPE]


@metric("expected calibration error", better="lower", bounds=UNIT, upward_bias=np.sqrt(2 * fitted.ECE_BINS / np.pi))
def ece(s: TermValues) -> np.ndarray:
    """The mean gap between predicted and observed rates, over ten equal bands. Chance alone keeps it above 0."""
    return s[ECE]


@metric("expected value", better="higher")
def expected_value(s: TermValues) -> np.ndarray:
    """What the decisions are worth for each case, at the card's values."""
    return s[WORTH] / s[ROWS]


def net_benefit_at(threshold: float) -> Metric:
    @metric("net benefit", better="higher")
    def net_benefit(s: TermValues) -> np.ndarray:
        """True positives for each case, less the false ones at the exchange rate that the threshold implies."""
        return (s[TP] - s[FP] * threshold / (1 - threshold)) / s[ROWS]

    return replace(net_benefit, at=threshold)


METRICS = (
    *(roc_auc, gini, ks, average_precision, brier, log_loss),
    *(recall, specificity, precision, npv, fpr, fnr, accuracy, balanced_accuracy, f1, mcc, kappa),
    *(selection_rate, prevalence, observed_expected, calibration_intercept, calibration_slope, ece, expected_value),
)
