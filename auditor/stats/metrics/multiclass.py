"""Metrics of several classes. Most are the binary ones, for each class against the rest, and averaged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from auditor.stats.cases import Cases
from auditor.stats.metric import ALL_ROWS, ROWS, UNIT, FittedTerm, Metric, Term, TermValues, Total, share
from auditor.stats.metrics import binary

AVERAGED = (
    *(binary.roc_auc, binary.average_precision, binary.brier, binary.recall, binary.specificity, binary.precision),
    *(binary.npv, binary.fpr, binary.fnr, binary.f1, binary.observed_expected),
    *(binary.calibration_intercept, binary.calibration_slope, binary.ece),
)
BY_CLASS = (*AVERAGED, binary.selection_rate, binary.prevalence)

SINGLE_CLASS_TOLERANCE = 1e-12  # floating-point error where all cases have one class

CORRECT = Total(lambda c: c.actual == c.predicted, binary.NEEDS_DECISION)


@cache
def _one_vs_rest_reader(read: Callable[[Cases], object], index: int) -> Callable:
    return lambda cases: read(cases.one_against_rest(index))


@cache
def term_of_class(term: Term, index: int) -> Term:
    """Return the one-vs-rest version of a binary term."""
    if term in (ROWS, ALL_ROWS):
        return term
    if isinstance(term, Total):
        return replace(term, of=_one_vs_rest_reader(term.of, index))
    assert isinstance(term, FittedTerm)
    needs = tuple("probability" if name == "score" else name for name in term.needs)
    return replace(term, over=_one_vs_rest_reader(term.over, index), needs=needs)


@dataclass(frozen=True)
class _OneVsRestTerms:
    terms: TermValues
    index: int

    def __getitem__(self, term: Term) -> np.ndarray:
        return self.terms[term_of_class(term, self.index)]


@cache
def of_class(metric: Metric, index: int) -> Metric:
    """Return the one-vs-rest version of a binary metric."""
    base = tuple(each for term in metric.base if isinstance(each := term_of_class(term, index), Total))
    return replace(metric, formula=lambda s: metric(_OneVsRestTerms(s, index)), base=base)


def macro(metric: Metric, classes: int) -> Metric:
    """Return the macro average of a binary metric, over the classes for which it is defined."""

    def mean(s: TermValues) -> np.ndarray:
        values = np.array([metric(_OneVsRestTerms(s, index)) for index in range(classes)])
        known = np.isfinite(values[:, :1])
        return values.sum(axis=0, where=known) / known.sum(axis=0)

    meaning = f"{metric.meaning} Each class is taken against the rest, and all count alike."
    parts = tuple(of_class(metric, index) for index in range(classes)) if metric.bounds == UNIT else ()
    label = f"macro {metric.label}"
    return replace(metric, label=label, meaning=meaning, formula=mean, is_share=False, base=(ROWS,), by_class=parts)


def top_k_accuracy_at(k: int) -> Metric:
    def among_top(cases: Cases) -> np.ndarray:
        """Classes that tie with the outcome share the places that are left."""
        own = cases.probability_of_outcome[:, None]
        return ((k - (cases.probability > own).sum(axis=1)) / (cases.probability == own).sum(axis=1)).clip(0, 1)

    term = Total(among_top, binary.NEEDS_PROBABILITY)

    @share("top-k accuracy", better="higher", at=k)
    def top_k_accuracy(s: TermValues) -> np.ndarray:
        """The share of cases whose class is among the k most probable."""
        return s[term] / s[ROWS]

    return top_k_accuracy


def metrics_of(classes: int) -> tuple[Metric, ...]:
    def chance_agreement(s: TermValues, first: Total, second: Total) -> np.ndarray:
        """Return the probability that independent draws from two class distributions agree."""
        products = [_OneVsRestTerms(s, index)[first] * _OneVsRestTerms(s, index)[second] for index in range(classes)]
        return np.sum(products, axis=0) / s[ROWS] ** 2

    def beyond_chance(s: TermValues) -> np.ndarray:
        return s[CORRECT] / s[ROWS] - chance_agreement(s, binary.EVENTS, binary.FLAGGED)

    def mcc(s: TermValues) -> np.ndarray:
        varied = [1 - chance_agreement(s, term, term) for term in (binary.EVENTS, binary.FLAGGED)]
        return np.where(
            np.minimum(*varied) > SINGLE_CLASS_TOLERANCE, beyond_chance(s) / np.sqrt(varied[0] * varied[1]), np.nan
        )

    def kappa(s: TermValues) -> np.ndarray:
        return beyond_chance(s) / (1 - chance_agreement(s, binary.EVENTS, binary.FLAGGED))

    recall = macro(binary.recall, classes)
    return (
        replace(binary.accuracy, formula=lambda s: s[CORRECT] / s[ROWS]),
        Metric(
            "balanced_accuracy",
            "balanced accuracy",
            "The mean of the classes' recalls, so that rare classes count as much as common ones.",
            recall.formula,
            better="higher",
            bounds=UNIT,
            by_class=recall.by_class,
        ),
        replace(binary.mcc, formula=mcc, base=(ROWS,)),
        replace(binary.kappa, formula=kappa, base=(ROWS,), undefined=binary.mcc.undefined),
        binary.log_loss,
        *(macro(metric, classes) for metric in AVERAGED),
    )
