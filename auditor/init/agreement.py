"""How well a column of predictions agrees with a column that may be their outcome."""

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, spearmanr

from auditor.init.evidence import ROUNDING, bare, holds_fractions, holds_numbers, holds_probabilities
from auditor.inputs.values import as_labels

ALPHA = 0.001  # many columns are tried
CLEAR_Z = 3.3  # the same, two-sided, in standard errors
UNRELATED = 2  # variances: the mean squared error of predictions that are random draws of the outcome
MOST_GRADES = 30  # master scales have up to about 25
GRADED_SHARE = 0.75  # of the variance of the ranks; three equal bands explain 0.89, and overrides take a little


def follows(predicted: pd.Series, outcome: pd.Series) -> bool:
    """Whether the two are related beyond chance, in either direction."""
    predicted, outcome = _complete(predicted, outcome)
    if min(predicted.nunique(), outcome.nunique()) < 2:
        return False
    if holds_numbers(predicted) and holds_numbers(outcome) and spearmanr(predicted, outcome).pvalue < ALPHA:
        return True
    return bool(chi2_contingency(pd.crosstab(_levels(predicted), _levels(outcome))).pvalue < ALPHA)


def runs_backwards(predicted: pd.Series, is_positive: pd.Series) -> bool:
    """Whether positive cases have clearly lower predictions."""
    predicted, is_positive = _complete(predicted, is_positive)
    if min(predicted.nunique(), is_positive.nunique()) < 2:
        return False
    return bool(spearmanr(predicted, is_positive.astype(float), alternative="less").pvalue < ALPHA)


def has_skill(predicted: pd.Series, outcome: pd.Series) -> bool:
    """Whether the predictions, taken as written, beat a constant: a positive R², Brier skill or Cohen's kappa."""
    predicted, outcome = _complete(predicted, outcome)
    if not holds_numbers(predicted) or (not holds_fractions(predicted) and predicted.nunique() <= MOST_GRADES):
        said, actual = (pd.Series(as_labels(each)).astype(str).map(bare) for each in (predicted, outcome))
        by_chance = said.value_counts(normalize=True).mul(actual.value_counts(normalize=True)).sum()
        if (said == actual).mean() > by_chance:
            return True
    return any((errors**2).mean() < spread for errors, spread in _errors(predicted, outcome))


def bias(predicted: pd.Series, outcome: pd.Series) -> float:
    """How far the mean prediction is from the mean outcome, in standard errors. Infinite on another scale."""
    readings = _errors(*_complete(predicted, outcome))
    on_scale = (errors for errors, spread in readings if (errors**2).mean() < UNRELATED * spread)
    return min((abs(errors.mean()) / max(errors.sem(), ROUNDING) for errors in on_scale), default=np.inf)


def is_graded_from(predicted: pd.Series, values: pd.Series) -> bool:
    """Whether a column holds three or more bands of the prediction on a scale of its own, as a rating grade does."""
    predicted, values = _complete(predicted, values)
    levels = values.nunique()
    if not (holds_numbers(predicted) and 2 < levels <= MOST_GRADES and predicted.nunique() > 2 * levels):
        return False
    ranks = predicted.rank()
    explained = ranks.groupby(as_labels(values)).transform("mean").var() / ranks.var()
    return bool(explained > GRADED_SHARE) and not has_skill(predicted, values)


def _errors(predicted: pd.Series, outcome: pd.Series) -> list[tuple[pd.Series, float]]:
    """The errors and the outcome's variance, for each way in which the outcome can be read as numbers."""
    if not holds_numbers(predicted):
        return []
    if holds_probabilities(predicted) and outcome.nunique() == 2:
        readings = [1.0 * (outcome == label) for label in outcome.unique()]
    else:
        readings = [outcome.astype(float)] if holds_numbers(outcome) else []
    return [(each - predicted, float(each.var(ddof=0))) for each in readings]


def _complete(first: pd.Series, second: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The rows in which both are filled in and finite."""
    known = [np.isfinite(each) if holds_numbers(each) else each.notna() for each in (first, second)]
    return first[known[0] & known[1]], second[known[0] & known[1]]


def _levels(values: pd.Series) -> np.ndarray:
    is_amount = holds_numbers(values) and values.nunique() > MOST_GRADES
    return (
        pd.qcut(values.astype(float), 3, labels=False, duplicates="drop").to_numpy()
        if is_amount
        else pd.factorize(values)[0]
    )
